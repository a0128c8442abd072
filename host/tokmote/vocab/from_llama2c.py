"""Reads llama2.c's `tokenizer.bin`: the longest token's size, then each token's score and text."""

import struct
from collections.abc import Iterator
from pathlib import Path

from tokmote.formats.vocab_image import MAX_TOKENS, Flag
from tokmote.support.errors import InputError
from tokmote.vocab.inputs import damaged, read_bounded
from tokmote.vocab.source import Attribute, Kind, Source, Spacing
from tokmote.vocab.spelling import META_SPACE

_HEADER = struct.Struct("<I")
_ENTRY = struct.Struct("<fI")

# llama2.c ends a story at BOS, and a chat turn at EOS.
_END = Attribute.CONTROL | Attribute.END
_RESERVED = {"<unk>": Attribute.UNKNOWN, "<s>": _END, "</s>": _END} | {
    f"<0x{byte:02X}>": Attribute.BYTE for byte in range(256)
}
_BOS, _EOS = 1, 2


def is_llama2c(start: bytes) -> bool:
    """Return whether a file starts as this format does. It has no magic, but <unk> is first."""
    return start[8:].startswith(b"\5\0\0\0<unk>")


def _entries(path: Path) -> Iterator[tuple[str, float]]:
    """Yield the text and the score of each token."""
    data, at = read_bounded(path), _HEADER.size
    (longest,) = _HEADER.unpack_from(data)
    for _ in range(MAX_TOKENS):
        if at + _ENTRY.size > len(data):
            break
        score, size = _ENTRY.unpack_from(data, at)
        start = at + _ENTRY.size
        if not 0 < size <= min(longest, len(data) - start):
            break
        at = start + size
        yield data[start:at].decode(errors="surrogateescape").replace(" ", META_SPACE), score
    if at != len(data):
        raise damaged(path, at)


def read_llama2c(path: Path) -> Source:
    """Return the vocabulary in a `tokenizer.bin`."""
    entries = list(_entries(path))
    if [text.strip("\n") for text, _ in entries[: len(_RESERVED)]] != list(_RESERVED):
        raise InputError(
            f"{path} does not start with <unk>, <s>, </s> and <0x00> to <0xFF>. "
            "Export it again with llama2.c's tokenizer.py, or pack the .model that it came from."
        )
    ordinary = entries[len(_RESERVED) :]
    return Source(
        Kind.SPM,
        [*_RESERVED, *(text for text, _ in ordinary)],
        [*_RESERVED.values(), *[Attribute.NORMAL] * len(ordinary)],
        scores=[*[None] * len(_RESERVED), *(score for _, score in ordinary)],
        bos=_BOS,
        eos=_EOS,
        add_bos=True,
        spacing=Spacing.ADD | Spacing.STRIP,
        rules=Flag.STRIP_TEXT,
    )
