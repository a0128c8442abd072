"""What the RP2040's boot ROM asks for: a checksum, a UF2 file, and a copy to its USB drive."""

import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path

from tokmote.support.errors import InputError, ProgramError
from tokmote.support.files import read_bytes

FLASH_START = 0x1000_0000
SECTOR_SIZE = 4096  # the least that can be erased

_BOOT2_CODE_SIZE = 252
_CRC_POLYNOMIAL = 0x1_04C1_1DB7

_PAGE_SIZE = 256
_BLOCK = struct.Struct("<8I476sI")
_MAGIC_START, _MAGIC_END = (0x0A32_4655, 0x9E5D_5157), 0x0AB1_6F30
_HAS_FAMILY_ID = 0x2000
_FAMILY_ID = 0xE48B_FF56

_INFO_FILE = "INFO_UF2.TXT"
_BOARD_ID = "RPI-RP2"
TO_SHOW_THE_DRIVE = f"Hold BOOTSEL while you plug the board in, and a drive {_BOARD_ID} appears."


def boot2_checksum(flash: bytes) -> int:
    """Return the CRC-32/MPEG-2 of the second-stage boot, which `flash` starts with."""
    crc = 0xFFFF_FFFF
    for byte in flash[:_BOOT2_CODE_SIZE]:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (_CRC_POLYNOMIAL if crc >> 31 else 0)
    return crc


def uf2(contents: Mapping[int, bytes]) -> bytes:
    """Return a UF2 file that writes each of `contents` at its address, the start of a sector.

    Each is padded to whole sectors. The boot ROM erases at every 16th block, whatever its address,
    so after a partial sector it would erase in the wrong places (erratum RP2040-E14).
    """
    pages = []
    for address, data in sorted(contents.items()):
        padded = data + b"\xff" * (-len(data) % SECTOR_SIZE)
        offsets = range(0, len(padded), _PAGE_SIZE)
        pages += [(address + at, padded[at : at + _PAGE_SIZE]) for at in offsets]
    blocks = []
    for number, (address, page) in enumerate(pages):
        header = (_HAS_FAMILY_ID, address, _PAGE_SIZE, number, len(pages), _FAMILY_ID)
        blocks.append(_BLOCK.pack(*_MAGIC_START, *header, page, _MAGIC_END))
    return b"".join(blocks)


def is_uf2_drive(folder: Path) -> bool:
    """Return whether `folder` is the drive of a boot loader, of any chip, that takes UF2 files."""
    return os.path.isfile(folder / _INFO_FILE)  # noqa: PTH113, because it never raises


def require_boot_drive(drive: Path) -> None:
    """Refuse all but an RP2040's drive. Another chip would ignore the file and say nothing."""
    if not is_uf2_drive(drive):
        raise InputError(
            f"{drive} is not an RP2040's boot drive: it has no {_INFO_FILE}. {TO_SHOW_THE_DRIVE} "
            "Give --drive the path at which that is mounted."
        )
    found = re.search(rb"(?m)^Board-ID: *([!-~]{1,60})", read_bytes(drive / _INFO_FILE))
    board_id = found[1].decode() if found else "not given"
    if board_id != _BOARD_ID:
        raise InputError(
            f"{drive} is the boot drive of another chip: its Board-ID is {board_id}, not "
            f"{_BOARD_ID}. This firmware is for the RP2040, and does not run on a Pico 2. Name the "
            "drive of an RP2040."
        )


def copy_to_drive(file: Path, drive: Path) -> None:
    """Copy a UF2 file to the boot drive.

    The board restarts once it has the last block, and the drive vanishes. So the file cannot be
    written under another name first, and an error in closing it need not be a failure.
    """
    data, is_written = read_bytes(file), False
    require_boot_drive(drive)
    try:
        with (drive / file.name).open("wb") as copy:
            copy.write(data)
            copy.flush()
            is_written = True
            os.fsync(copy.fileno())
    except OSError as error:
        if not is_written or is_uf2_drive(drive):
            raise ProgramError(
                f"The copy to {drive} failed ({error.strerror}), so the board may be half written. "
                "Check its cable and your permission to write there, and flash it again."
            ) from error
