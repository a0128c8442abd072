"""Packs the vocabulary in a local file or folder, whatever its format."""

import enum
import json
import logging
import re
import stat
from pathlib import Path
from typing import NamedTuple

from tokmote.formats.image import checksum_of, with_checksum
from tokmote.formats.vocab_image import VOCAB_IMAGE
from tokmote.regex.ranges import union
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, reading
from tokmote.vocab import gguf_file
from tokmote.vocab.compact import shortened_if_small
from tokmote.vocab.configs import apply_configs
from tokmote.vocab.from_gguf import read_gguf
from tokmote.vocab.from_json import read_tokenizer_json
from tokmote.vocab.from_llama2c import is_llama2c, read_llama2c
from tokmote.vocab.from_sentencepiece import read_sentencepiece
from tokmote.vocab.inputs import read_bounded
from tokmote.vocab.model_folder import TOKENIZER_FILES, choose_tokenizer_file
from tokmote.vocab.normalizer import for_version_1
from tokmote.vocab.sampler_defaults import MIROSTAT, pack_defaults
from tokmote.vocab.source import Source
from tokmote.vocab.vocab import Vocab, contents_of
from tokmote.vocab.writer import write_image

_log = logging.getLogger(__name__)


class Format(enum.Enum):
    IMAGE = enum.auto()
    GGUF = enum.auto()
    TOKENIZER_JSON = enum.auto()
    SENTENCEPIECE = enum.auto()
    LLAMA2C = enum.auto()
    FOLDER = enum.auto()


class Packed(NamedTuple):
    vocab: Vocab
    differences: list[str]  # where the device will depart from the source, in sentences


# A .model has no magic, but its first field is a piece, whose first field is its text.
_SENTENCEPIECE_START = re.compile(rb"\n.\n[^\n]", re.DOTALL)
# Files that are often taken for a tokenizer, by their first bytes.
_LOOK_ALIKES = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    b"IQ== 0": "a tiktoken rank file, which has no patterns. Pack the model's tokenizer.json.",
}
_UNKNOWN_FILE = (
    "not a GGUF, a tokenizer.json, a SentencePiece model, a llama2.c tokenizer.bin or a "
    "vocabulary image. Name one of those, or a model's folder."
)


def _format_of(start: bytes) -> Format | None:
    if start.startswith(VOCAB_IMAGE.magic):
        return Format.IMAGE
    if start.startswith(gguf_file.MAGIC):
        return Format.GGUF
    if is_llama2c(start):
        return Format.LLAMA2C
    if start.decode(json.detect_encoding(start), "replace").lstrip().startswith("{"):
        return Format.TOKENIZER_JSON
    return Format.SENTENCEPIECE if _SENTENCEPIECE_START.match(start) else None


def detect_format(source: StrPath) -> Format:
    """Return the format of a file or folder. A file's first bytes decide, and not its name."""
    with reading(source) as path:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return Format.FOLDER
        if not stat.S_ISREG(mode):
            raise InputError(f"{source} is not a regular file. Save it as one first.")
        with path.open("rb") as file:
            start = file.read(256)
    if found := _format_of(start):
        return found
    known = (what for prefix, what in _LOOK_ALIKES.items() if start.startswith(prefix))
    raise InputError(f"{source} is {next(known, _UNKNOWN_FILE)}")


def _read_folder(folder: Path, *, legacy: bool) -> Source:
    with reading(folder):
        present = [name for name in TOKENIZER_FILES if (folder / name).exists()]
    file = folder / choose_tokenizer_file(present, folder)
    if (found := detect_format(file)) in (Format.IMAGE, Format.FOLDER):
        raise InputError(f"{file} is not what its name says. Download it again.")
    with reading(folder):
        return apply_configs(_READERS[found](file), folder, legacy=legacy)


_READERS = {
    Format.GGUF: read_gguf,
    Format.TOKENIZER_JSON: read_tokenizer_json,
    Format.SENTENCEPIECE: read_sentencepiece,
    Format.LLAMA2C: read_llama2c,
}


def read_source(source: StrPath, *, legacy: bool = False) -> Source:
    """Return the vocabulary in a local file or folder, which must not be a packed image.

    apply_configs() says what `legacy` does to a folder.
    """
    if (found := detect_format(source)) == Format.FOLDER:
        return _read_folder(Path(source), legacy=legacy)
    return _READERS[found](Path(source))


def _missing_bytes(vocab: Vocab, source: Source) -> list[str]:
    """Return a warning that lists the bytes with no token, if the device would drop any."""
    missing = union((byte, byte) for byte in contents_of(vocab).bytes_without_token())
    spans = " ".join(f"{low:02x}" + f"-{high:02x}" * (low < high) for low, high in missing)
    sentence = (
        f"These bytes have no token of their own: {spans}. Where no longer token covers one, the "
        "device drops it and counts it, and never merges across the gap."
    )
    return [sentence] if missing and source.unknown is None else []


def _with_checksum_for(vocab: Vocab, defaults: bytes | None) -> Vocab:
    """Give an image the checksum that it would have with this section of sampler defaults.

    Boards, grammars and assistants know a vocabulary by its checksum, and none of them reads the
    defaults from it. So they stay valid when only the defaults change.
    """
    checksum = checksum_of(VOCAB_IMAGE.edited(bytes(vocab), {"dflt": defaults}))
    return Vocab(with_checksum(VOCAB_IMAGE.edited(bytes(vocab), {"same": bytes(4)}), checksum))


def pack_path(path: Path, *, legacy: bool = False) -> Packed:
    """Pack the vocabulary in a local file or folder. A packed image is just loaded.

    With `legacy`, the image is the one that release 0.1 made, which its suites expect.
    """
    if detect_format(path) == Format.IMAGE:
        return Packed(Vocab(read_bounded(path), path), [])
    _log.info("Reading %s", path)
    source = read_source(path, legacy=legacy)
    source = for_version_1(source) if legacy else source
    _log.info("Packing %s tokens", f"{len(source.texts):,}")
    try:
        vocab = Vocab(write_image(source))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if path.is_dir() and source.sampler_defaults:
        vocab = _with_checksum_for(vocab, None)
    elif source.sampler_defaults.get("top_k") == 0:  # which release 0.1 stored as it did mirostat
        vocab = _with_checksum_for(vocab, pack_defaults({**source.sampler_defaults, MIROSTAT: 1}))
    vocab = vocab if legacy else shortened_if_small(vocab)
    return Packed(vocab, [*source.differences, *_missing_bytes(vocab, source)])
