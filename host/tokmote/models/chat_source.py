"""Finds a model's chat template in its files."""

import json
from pathlib import Path

from tokmote.sources.resolver import resolve
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, read_text, reading
from tokmote.vocab import gguf_file
from tokmote.vocab.model_folder import TEMPLATE_FILES

_PREFERRED = ("tool_use", "default")


def _from_config(path: Path) -> object:
    """Return the `chat_template` of a JSON file. Of several named ones, the preferred wins."""
    try:
        found = json.loads(read_text(path)).get("chat_template")
        if not isinstance(found, list):
            return found
        named = {entry["name"]: entry["template"] for entry in found}
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a tokenizer's JSON ({error}). Download it again."
        ) from None
    return next((named[name] for name in _PREFERRED if name in named), None)


def find_chat_template(path: Path) -> str | None:
    """Return the template in a Jinja file, a GGUF, a JSON configuration or a model's folder."""
    with reading(path):
        if path.is_dir():
            files = [path / name for name in TEMPLATE_FILES if (path / name).is_file()]
            return next(filter(None, map(find_chat_template, files)), None)
    found: object
    if gguf_file.starts_as_gguf(path):
        metadata = gguf_file.read_metadata(path)
        found = metadata.get(
            "tokenizer.chat_template.tool_use", metadata.get("tokenizer.chat_template")
        )
    else:
        found = _from_config(path) if path.suffix == ".json" else read_text(path)
    return found if isinstance(found, str) else None


def read_chat_template(name: StrPath) -> str:
    """Return the chat template of the named model or file, which must have one."""
    if template := find_chat_template(resolve(name).template_path()):
        return template
    raise InputError(f"{name} holds no chat template. Use an instruction-tuned model's files.")
