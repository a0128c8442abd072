"""The files of a model's folder that hold its vocabulary and its chat template."""

from collections.abc import Container
from pathlib import Path

from tokmote.support.errors import InputError
from tokmote.support.files import StrPath
from tokmote.vocab.configs import CONFIG_FILES

TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer.bin")  # best first
TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "tokenizer_config.json")  # likewise
TOOL_TEMPLATE_FILE = "additional_chat_templates/tool_use.jinja"


def choose_tokenizer_file(files: Container[str], model: StrPath) -> str:
    """Return the best tokenizer file among `files`. `model` names their owner in the error."""
    for name in TOKENIZER_FILES:
        if name in files:
            return name
    raise InputError(
        f"{model} holds no {', '.join(TOKENIZER_FILES[:-1])} or {TOKENIZER_FILES[-1]}. Name the "
        "file to pack, or have transformers save a tokenizer.json with save_pretrained()."
    )


def source_files(path: Path) -> list[Path]:
    """Return every file that packing `path` may read, whether or not it exists."""
    return [path, *(path / name for name in (*TOKENIZER_FILES, *CONFIG_FILES))]
