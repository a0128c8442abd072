"""Finds a model's chat template in its files."""

import json
from pathlib import Path

from tokmote.sources.resolver import resolve
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, read_text, reading
from tokmote.vocab import gguf_file
from tokmote.vocab.model_folder import TEMPLATE_FILES, TOOL_TEMPLATE_FILE

_GGUF_KEYS = {"default": "tokenizer.chat_template", "tool_use": "tokenizer.chat_template.tool_use"}


def choose_template(templates: object, *, tools: bool) -> str | None:
    """Return a model's only template or, of several by name, the one that transformers would."""
    if isinstance(templates, dict):
        names = ("tool_use", "default") if tools else ("default", "tool_use")
        templates = next(filter(None, map(templates.get, names)), None)
    return templates if isinstance(templates, str) else None


def _from_config(path: Path) -> object:
    """Return the `chat_template` of a JSON file, with a list of named ones as a dict."""
    try:
        found = json.loads(read_text(path)).get("chat_template")
        if not isinstance(found, list):
            return found
        return {entry["name"]: entry["template"] for entry in found}
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a tokenizer's JSON ({error}). Download it again."
        ) from None


def find_chat_template(path: Path, *, tools: bool) -> str | None:
    """Return the template in a Jinja file, a GGUF, a JSON configuration or a model's folder.

    Some models have a second one, for a conversation with `tools`.
    """
    with reading(path):
        if path.is_dir():
            names = (TOOL_TEMPLATE_FILE, *TEMPLATE_FILES) if tools else TEMPLATE_FILES
            files = [path / name for name in names if (path / name).is_file()]
            return next(filter(None, (find_chat_template(f, tools=tools) for f in files)), None)
    found: object
    if gguf_file.starts_as_gguf(path):
        metadata = gguf_file.read_metadata(path)
        found = {name: metadata.get(key) for name, key in _GGUF_KEYS.items()}
    else:
        found = _from_config(path) if path.suffix == ".json" else read_text(path)
    return choose_template(found, tools=tools)


def read_chat_template(name: StrPath, *, tools: bool = True) -> str:
    """Return the named model's or file's chat template. It must have one."""
    if template := find_chat_template(resolve(name).template_path(), tools=tools):
        return template
    raise InputError(f"{name} holds no chat template. Use an instruction-tuned model's files.")
