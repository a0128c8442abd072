"""`tokmote size`: shows the flash, RAM and stack that each part takes."""

from tokmote.boards.board import DEFAULT_BOARD, load_board
from tokmote.cli.common import JsonOption
from tokmote.cli.console import say, say_json, say_table
from tokmote.cli.firmware_options import BoardOption, CompilerOption, LevelOption
from tokmote.toolchain.compilers import Compiler, Level, Toolchain
from tokmote.toolchain.footprint import (
    PARTS,
    part_footprint,
    require_enough_stack,
    server_footprint,
)


def size(
    board: BoardOption = DEFAULT_BOARD,
    compiler: CompilerOption = Compiler.GCC,
    level: LevelOption = Level.SIZE,
    as_json: JsonOption = False,
) -> None:
    """Show flash, RAM and worst-case stack for each part, at a board's limits."""
    described, toolchain = load_board(board), Toolchain(compiler, level)
    server = server_footprint(described, toolchain)
    parts = {part: part_footprint(described, part, toolchain) for part in PARTS}
    parts["server"] = server
    if as_json:
        say_json({part: footprint._asdict() for part, footprint in parts.items()})
    else:
        say(f"{described.name}, {toolchain}, in bytes. RAM is without the stack.")
        rows = [[part, *(f"{n:,}" for n in footprint)] for part, footprint in parts.items()]
        sizes = ["Flash", "RAM", "Stack"]
        say_table(["Part", *sizes], rows, right_aligned=sizes)
        spare = described.ram.size - server.ram - described.stack_size
        say(f"The server has a stack of {described.stack_size:,}, and leaves {spare:,} of RAM.")
    require_enough_stack(described, server.stack)
