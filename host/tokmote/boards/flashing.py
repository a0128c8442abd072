"""Writes a board through the flasher that its users already have: pyOCD, OpenOCD or dfu-util.

Flashers run in the folder of the files, whose fixed names keep users' paths out of OpenOCD's Tcl.
"""

import enum
import shutil
import subprocess
import sys
from pathlib import Path

from tokmote.boards.board import Board
from tokmote.support.errors import InputError, ProgramError
from tokmote.support.programs import find_program

FIRMWARE_STEM = "firmware"
IMAGES_STEM = "images"

Command = list[str]


class Flasher(enum.StrEnum):
    PYOCD = "pyocd"
    OPENOCD = "openocd"
    DFU_UTIL = "dfu-util"


def flashers_for(board: Board) -> list[Flasher]:
    """Return the board's flashers, best first. A board that is loaded by hand has none."""
    return [flasher for flasher in Flasher if getattr(board.flash, flasher.name.lower())]


def choose_flasher(board: Board, wanted: Flasher | None) -> Flasher | None:
    """Return `wanted`, or else the board's best flasher, preferring one that is installed."""
    flashers = flashers_for(board)
    if wanted is None:
        return next(filter(shutil.which, flashers), flashers[0] if flashers else None)
    if wanted not in flashers:
        remedy = f"Use {' or '.join(flashers)}." if flashers else "Leave --tool out."
        raise InputError(f"{board.name} cannot be written with {wanted}. {remedy}")
    return wanted


def _openocd_command(board: Board, stems: list[str]) -> Command:
    """Return the OpenOCD command. A script in the board's folder overrides OpenOCD's own."""
    command = ["openocd"]
    for script in board.flash.openocd:
        own = board.folder / script
        command += ["--file", str(own) if own.is_file() else script]
    steps = [f"program {stem}.hex verify" for stem in stems]
    for step in [*steps, board.flash.openocd_start, "shutdown"]:
        command += ["--command", step]
    return command


def flash_commands(board: Board, flasher: Flasher, *, with_firmware: bool) -> list[Command]:
    """Return the commands that write the images, and the firmware too if asked."""
    addresses = {IMAGES_STEM: board.images_address}
    if with_firmware:
        addresses[FIRMWARE_STEM] = board.code.address
    if flasher == Flasher.OPENOCD:
        return [_openocd_command(board, list(addresses))]
    if flasher == Flasher.PYOCD:
        files = [f"{stem}.hex" for stem in addresses]
        target = f"--target={board.flash.pyocd}"
        return [["pyocd", "load", "--no-wait", "--erase=sector", target, *files]]
    device = ["dfu-util", f"--device={board.flash.dfu_util}", "--alt=0"]
    return [
        [*device, f"--dfuse-address={address:#010x}", f"--download={stem}.bin"]
        for stem, address in addresses.items()
    ]


def run_flash_command(command: Command, folder: Path) -> None:
    """Run a flasher in `folder`, and pass its progress on to standard error."""
    name, *arguments = command
    program = Path(find_program(name)).absolute()
    status = subprocess.call([program, *arguments], cwd=folder, stdout=sys.stderr)
    if status != 0:
        raise ProgramError(
            f"{name} failed with status {status}, so the board may be half written. Check its "
            "cable and your permission to use the probe, and flash it again."
        )
