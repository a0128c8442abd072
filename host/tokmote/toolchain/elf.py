"""Reads sizes, functions and loaded bytes from ELF files, and wraps raw data in one."""

import contextlib
import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_E_MACHINE
from elftools.elf.sections import SymbolTableSection

from tokmote.support.errors import InputError
from tokmote.support.files import read_bytes

_FILE_HEADER = struct.Struct("<16sHHIIIIIHHHHHH")
_SEGMENT_HEADER = struct.Struct("<8I")


@dataclass(frozen=True)
class Sizes:
    text: int
    data: int
    bss: int  # the stack included

    @property
    def ram(self) -> int:
        return self.data + self.bss

    @property
    def flash(self) -> int:
        return self.text + self.data


class Function(NamedTuple):
    name: str
    start: int
    end: int


@contextlib.contextmanager
def open_elf(path: Path) -> Iterator[ELFFile]:
    try:
        yield ELFFile(io.BytesIO(read_bytes(path)))
    except ELFError as error:
        raise InputError(
            f"{path} is not a sound ELF file ({error}). Make one with `tokmote build`."
        ) from error


def measure(path: Path) -> Sizes:
    """Return the sizes that `size` from binutils reports."""
    totals = {"text": 0, "data": 0, "bss": 0}
    with open_elf(path) as elf:
        for section in elf.iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
                writable = section["sh_flags"] & SH_FLAGS.SHF_WRITE
                kind = (
                    "bss" if section["sh_type"] == "SHT_NOBITS" else "data" if writable else "text"
                )
                totals[kind] += section["sh_size"]
    return Sizes(**totals)


def functions(path: Path) -> list[Function]:
    """Return the functions in order of address, without the Thumb bit. A stripped file has none."""
    with open_elf(path) as elf:
        table = elf.get_section_by_name(".symtab")
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
        found = [
            Function(symbol.name, start := symbol["st_value"] & ~1, start + symbol["st_size"])
            for symbol in symbols
            if symbol["st_info"]["type"] == "STT_FUNC"
        ]
    return sorted(found, key=lambda function: (function.start, function.end))


def loaded_bytes(path: Path) -> tuple[int, bytes]:
    """Return the lowest address that the file loads, and the bytes from there. Gaps are 0xFF."""
    with open_elf(path) as elf:
        pieces = [
            (segment["p_paddr"] + section["sh_offset"] - segment["p_offset"], section.data())
            for segment in elf.iter_segments("PT_LOAD")
            for section in elf.iter_sections()
            if section["sh_type"] != "SHT_NOBITS"
            and section["sh_size"]
            and segment.section_in_segment(section)
        ]
    start = min(address for address, _ in pieces)
    image = b""
    for address, data in sorted(pieces):
        image = image.ljust(address - start, b"\xff") + data
    return start, image


def wrap_in_elf(data: bytes, address: int, machine: str) -> bytes:
    """Return a 32-bit executable of one read-only segment, which loads `data` at `address`."""
    size, segment_size = _FILE_HEADER.size, _SEGMENT_HEADER.size
    kind = (b"\x7fELF\x01\x01\x01", 2, ENUM_E_MACHINE[machine], 1)
    header = _FILE_HEADER.pack(*kind, address, size, 0, 0, size, segment_size, 1, 0, 0, 0)
    place = (size + segment_size, address, address, len(data), len(data))
    return header + _SEGMENT_HEADER.pack(1, *place, 4, 4) + data
