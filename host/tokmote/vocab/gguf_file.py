"""Reads a GGUF's metadata from a stream, and never touches its tensors.

The `gguf` package's own reader takes half a minute and 1.5 GB on a large vocabulary.
"""

import struct
from pathlib import Path
from typing import Any, BinaryIO

from tokmote.support.errors import InputError
from tokmote.support.files import reading
from tokmote.vocab.gguf_types import GGUFValueType
from tokmote.vocab.inputs import MAX_ITEMS, damaged

MAGIC = b"GGUF"

_SCALARS = {
    GGUFValueType.UINT8: "B",
    GGUFValueType.INT8: "b",
    GGUFValueType.UINT16: "H",
    GGUFValueType.INT16: "h",
    GGUFValueType.UINT32: "I",
    GGUFValueType.INT32: "i",
    GGUFValueType.UINT64: "Q",
    GGUFValueType.INT64: "q",
    GGUFValueType.FLOAT32: "f",
    GGUFValueType.FLOAT64: "d",
    GGUFValueType.BOOL: "?",
}
_LENGTH = struct.Struct("<Q")
_TENSOR_COUNT = slice(8, 16)
_CHUNK_SIZE = 1 << 20
_MAX_SIZE = 96 << 20
_MAX_KEYS = 1 << 16
_ALIGNMENT = 32


class _Reader:
    """Parses values from a stream, and buffers no more of it than they need."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.data = bytearray()
        self.at = 0
        self.items_left = MAX_ITEMS

    def load(self, end: int) -> None:
        """Buffer the stream up to offset `end`."""
        while len(self.data) < end:
            if end > _MAX_SIZE or not (chunk := self.stream.read(_CHUNK_SIZE)):
                raise ValueError("a value runs past the end")
            self.data += chunk

    def unpack(self, layout: str) -> tuple[Any, ...]:
        start, end = self.at, self.at + struct.calcsize(layout)
        self.load(end)
        self.at = end
        return struct.unpack_from(layout, self.data, start)

    def strings(self, count: int) -> list[str]:
        """Read `count` strings. Most of the time goes here, so the length is read inline."""
        data, at, texts = self.data, self.at, []
        for _ in range(count):
            if (start := at + _LENGTH.size) > len(data):
                self.at = at
                self.load(start)
            at = start + _LENGTH.unpack_from(data, at)[0]
            if at > len(data):
                self.at = start
                self.load(at)
            texts.append(data[start:at].decode("utf-8", "surrogateescape"))
        self.at = at
        return texts

    def items(self, kind: int, count: int) -> list[Any]:
        self.items_left -= count
        if self.items_left < 0:
            raise ValueError("an array is implausibly long")
        if kind == GGUFValueType.STRING:
            return self.strings(count)
        return list(self.unpack(f"<{count}{_SCALARS[GGUFValueType(kind)]}"))

    def value(self) -> Any:
        (kind,) = self.unpack("<I")
        if kind == GGUFValueType.ARRAY:
            return self.items(*self.unpack("<IQ"))
        return self.items(kind, 1)[0]

    def metadata(self, origin: Path | str) -> dict[str, Any]:
        try:
            magic, version, _, count = self.unpack("<4sIQQ")
            if magic != MAGIC or version not in (2, 3):
                raise InputError(
                    f"{origin} is not a little-endian GGUF of version 2 or 3. Convert it again."
                )
            if count > _MAX_KEYS:
                raise ValueError("there are implausibly many keys")
            return {self.strings(1)[0]: self.value() for _ in range(count)}
        except (ValueError, KeyError) as error:
            raise damaged(origin, self.at) from error


def starts_as_gguf(path: Path) -> bool:
    """Return whether `path` is a regular file with a GGUF's magic. A pipe is left unread."""
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC


def read_metadata(path: Path) -> dict[str, Any]:
    """Return a GGUF's keys and their values."""
    with reading(path), path.open("rb") as stream:
        return _Reader(stream).metadata(path)


def without_tensors(stream: BinaryIO, origin: str) -> bytes:
    """Return a GGUF that has the stream's metadata and no tensors."""
    reader = _Reader(stream)
    reader.metadata(origin)
    head = reader.data[: reader.at] + bytes(-reader.at % _ALIGNMENT)
    head[_TENSOR_COUNT] = _LENGTH.pack(0)
    return bytes(head)
