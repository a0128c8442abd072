"""Writes a board through the tool that its users already have.

The tools run in the folder of the files, whose fixed names keep users' paths out of OpenOCD's Tcl.
"""

import enum
import shutil
import subprocess
import sys
from pathlib import Path

from tokmote.boards.board import Board
from tokmote.support.errors import InputError, ToolError
from tokmote.support.programs import find_program

FIRMWARE_STEM = "firmware"
IMAGES_STEM = "images"

Command = list[str]


class Tool(enum.StrEnum):
    PYOCD = "pyocd"
    OPENOCD = "openocd"
    DFU_UTIL = "dfu-util"


def tools_for(board: Board) -> list[Tool]:
    """In order of preference; none for a board that is loaded by hand."""
    return [tool for tool in Tool if getattr(board.flash, tool.name.lower())]


def choose_tool(board: Board, wanted: Tool | None) -> Tool | None:
    tools = tools_for(board)
    if wanted is None:
        return next(filter(shutil.which, tools), tools[0] if tools else None)
    if wanted not in tools:
        remedy = f"Use {' or '.join(tools)}." if tools else "Leave --tool out."
        raise InputError(f"{board.name} cannot be written with {wanted}. {remedy}")
    return wanted


def _openocd_command(board: Board, stems: list[str]) -> Command:
    """A script in the board's own folder comes before one that OpenOCD ships."""
    command = ["openocd"]
    for script in board.flash.openocd:
        own = board.folder / script
        command += ["--file", str(own) if own.is_file() else script]
    steps = [f"program {stem}.hex verify" for stem in stems]
    for step in [*steps, board.flash.openocd_start, "shutdown"]:
        command += ["--command", step]
    return command


def flash_commands(board: Board, tool: Tool, *, with_firmware: bool) -> list[Command]:
    addresses = {IMAGES_STEM: board.images_address}
    if with_firmware:
        addresses[FIRMWARE_STEM] = board.code.address
    if tool == Tool.OPENOCD:
        return [_openocd_command(board, list(addresses))]
    if tool == Tool.PYOCD:
        files = [f"{stem}.hex" for stem in addresses]
        target = f"--target={board.flash.pyocd}"
        return [["pyocd", "load", "--no-wait", "--erase=sector", target, *files]]
    device = ["dfu-util", f"--device={board.flash.dfu_util}", "--alt=0"]
    return [
        [*device, f"--dfuse-address={address:#010x}", f"--download={stem}.bin"]
        for stem, address in addresses.items()
    ]


def run_flash_command(command: Command, folder: Path) -> None:
    """The tool's own progress goes to standard error."""
    name, *arguments = command
    program = Path(find_program(name)).absolute()
    status = subprocess.call([program, *arguments], cwd=folder, stdout=sys.stderr)
    if status != 0:
        raise ToolError(
            f"{name} failed with status {status}, so the board may be half written. Check its "
            "cable and your permission to use the probe, and flash it again."
        )
