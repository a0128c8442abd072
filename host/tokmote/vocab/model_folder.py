"""From the name of a source to a file or folder on this machine."""

import hashlib
from pathlib import Path

from tokmote.sources.hub import HubModel, hub_model
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, cache_folder, reading, write_bytes
from tokmote.vocab import gguf_file
from tokmote.vocab.configs import CONFIG_FILES

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "tokenizer.bin")  # best first


def _no_tokenizer(name: StrPath) -> InputError:
    return InputError(
        f"{name} holds no {', '.join(_TOKENIZER_FILES[:-1])} or {_TOKENIZER_FILES[-1]}. Name the "
        "file to pack, or have transformers save a tokenizer.json with save_pretrained()."
    )


def tokenizer_file(folder: Path) -> Path:
    """The file that holds the vocabulary of a model's folder."""
    with reading(folder):
        for name in _TOKENIZER_FILES:
            if (folder / name).exists():
                return folder / name
    raise _no_tokenizer(folder)


def source_files(path: Path) -> list[Path]:
    """Every file that packing `path` may read."""
    return [path, *(path / name for name in (*_TOKENIZER_FILES, *CONFIG_FILES))]


def _fetch(model: HubModel) -> Path:
    files = model.files()
    if shards := model.gguf_shards(files):
        name = f"{model.repository}/{shards[0]}"
        with model.open(shards[0]) as stream:
            data = gguf_file.without_tensors(stream, name)
        folder = cache_folder() / "downloads" / hashlib.sha256(name.encode()).hexdigest()[:20]
        write_bytes(path := folder / Path(name).name, data)
        return path
    tokenizer = next((name for name in _TOKENIZER_FILES if name in files), None)
    if tokenizer is None:
        raise _no_tokenizer(model.name)
    for config in filter(files.__contains__, CONFIG_FILES):
        model.download(config)
    return model.download(tokenizer).parent


def locate(source: StrPath) -> Path:
    """Of a model on the Hub, this downloads the tokenizer's files and no weights."""
    model = hub_model(source)
    return _fetch(model) if model else Path(source)
