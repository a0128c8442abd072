"""Writes the files that flashers take: ELF, raw binary and Intel HEX."""

import struct
from pathlib import Path

from tokmote.support.files import read_bytes, write_bytes
from tokmote.toolchain.elf import loaded_bytes

_DATA, _END_OF_FILE, _UPPER_ADDRESS = 0, 1, 4
_RECORD_SIZE = 32


def _record(kind: int, offset: int, data: bytes) -> str:
    body = struct.pack(">BHB", len(data), offset, kind) + data
    return f":{body.hex().upper()}{-sum(body) & 0xFF:02X}\n"


def intel_hex(data: bytes, address: int) -> bytes:
    """Return an Intel HEX file that loads `data` at `address`."""
    records, at = [], 0
    while at < len(data):
        upper, offset = divmod(address + at, 1 << 16)
        if at == 0 or offset == 0:
            records.append(_record(_UPPER_ADDRESS, 0, upper.to_bytes(2, "big")))
        size = _RECORD_SIZE - offset % _RECORD_SIZE  # so that none crosses a 64 KiB boundary
        records.append(_record(_DATA, offset, data[at : at + size]))
        at += size
    return "".join([*records, _record(_END_OF_FILE, 0, b"")]).encode()


def write_raw_files(folder: Path, stem: str, data: bytes, address: int) -> list[Path]:
    """Write `data` as a .bin and a .hex, and return their paths."""
    files = {folder / f"{stem}.bin": data, folder / f"{stem}.hex": intel_hex(data, address)}
    for path, contents in files.items():
        write_bytes(path, contents)
    return list(files)


def write_firmware_files(folder: Path, stem: str, elf: Path) -> list[Path]:
    """Write the firmware as an .elf, a .bin and a .hex, and return their paths."""
    copy = folder / f"{stem}.elf"
    write_bytes(copy, read_bytes(elf))
    address, data = loaded_bytes(elf)
    return [copy, *write_raw_files(folder, stem, data, address)]
