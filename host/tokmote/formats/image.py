"""The container of tagged sections that every binary format uses. See docs/formats.md."""

import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, read_bytes, write_bytes

_HEADER = struct.Struct("<4sIIHH")  # magic, checksum, size, version, number of sections
_ENTRY = struct.Struct("<4sII")  # a section's tag, offset and size
_UNCHECKED = 8  # the bytes that the checksum does not cover: the magic and the checksum itself
_CRC_POLYNOMIAL = 0xEDB88320


def words(values: Iterable[int]) -> bytes:
    """Return the values as little-endian 32-bit words."""
    return np.fromiter(values, "<u4").tobytes()


def checksum_of(image: bytes) -> int:
    """Return the checksum that the image's header states, without verifying it."""
    return int.from_bytes(image[4:_UNCHECKED], "little")


def _version_of(image: bytes) -> int:
    return int(_HEADER.unpack_from(image)[3])


def with_checksum(image: bytes, checksum: int) -> bytes:
    """Return the image with `checksum`, and its last word set so that the checksum is right."""
    checked, register = image[_UNCHECKED:-4], checksum ^ 0xFFFFFFFF
    for _ in range(32):  # runs the CRC backwards over the last word
        register = (register ^ _CRC_POLYNOMIAL) << 1 | 1 if register >> 31 else register << 1
    last_word = register ^ zlib.crc32(checked) ^ 0xFFFFFFFF
    return image[:4] + words([checksum]) + checked + words([last_word])


@dataclass(frozen=True)
class ImageKind:
    """One binary format, such as the vocabulary image. It writes and reads that container."""

    name: str
    magic: bytes
    version: int  # the newest
    required: frozenset[str]  # the tags of the sections that every such image has
    remedy: str  # how to make a new one

    def build(self, sections: Mapping[str, bytes], version: int = 1) -> bytes:
        """Return an image of these sections.

        Give the oldest `version` that can hold them, so that old readers accept the image.
        """
        directory, body = bytearray(), bytearray()
        body_offset = _HEADER.size + _ENTRY.size * len(sections)
        for tag, data in sections.items():
            directory += _ENTRY.pack(tag.encode(), body_offset + len(body), len(data))
            body += data + bytes(-len(data) % 4)
        header = _HEADER.pack(self.magic, 0, body_offset + len(body), version, len(sections))
        checked = header[_UNCHECKED:] + directory + body
        return self.magic + words([zlib.crc32(checked)]) + checked

    def parse(self, image: bytes, origin: StrPath) -> dict[str, bytes]:
        """Check the container, and return its sections by tag."""
        if len(image) < _HEADER.size or not image.startswith(self.magic):
            raise InputError(f"{origin} is not a {self.name}. {self.remedy}")
        _, checksum, size, version, count = _HEADER.unpack_from(image)
        if size != len(image) or zlib.crc32(memoryview(image)[_UNCHECKED:]) != checksum:
            raise self.damaged(origin)
        if not 1 <= version <= self.version:
            raise InputError(
                f"{origin} is a {self.name} of version {version}, but this release reads "
                f"up to version {self.version}. Upgrade tokmote."
            )
        directory_end = _HEADER.size + _ENTRY.size * count
        if directory_end > size:
            raise self.damaged(origin)
        entries = list(_ENTRY.iter_unpack(image[_HEADER.size : directory_end]))
        sections = {tag.decode("latin-1"): image[at : at + n] for tag, at, n in entries}
        if any(at + n > size for _, at, n in entries) or not self.required <= sections.keys():
            raise self.damaged(origin)
        return sections

    def edited(self, image: bytes, changes: Mapping[str, bytes | None]) -> bytes:
        """Return the image with some sections replaced or appended, or removed for None."""
        sections = {**self.parse(image, "The image"), **changes}
        kept = {tag: data for tag, data in sections.items() if data is not None}
        return self.build(kept, _version_of(image))

    def damaged(self, origin: StrPath) -> InputError:
        return InputError(f"{origin} is a truncated or damaged {self.name}. {self.remedy}")


class StoredImage:
    """An image that a user can save and load. `origin` names it in messages."""

    def __init__(self, image: bytes, origin: StrPath) -> None:
        if not isinstance(image, bytes):
            raise InputError(f"{origin} is {image!r:.60}, not an image. Use load() for a file.")
        self._image = image

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls(read_bytes(path), path)

    def save(self, path: StrPath) -> None:
        write_bytes(path, self._image)

    def __bytes__(self) -> bytes:
        """The image, as a device reads it."""
        return self._image
