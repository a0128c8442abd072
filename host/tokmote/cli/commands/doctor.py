"""`tokmote doctor`: checks that the programs that tokmote runs are installed."""

import os
import shutil
from typing import Annotated, NamedTuple

import typer

from tokmote.boards import rp2040js
from tokmote.boards.board import Board, board_names, load_board
from tokmote.boards.flashing import flashers_for
from tokmote.cli.common import JsonOption
from tokmote.cli.console import say, say_json, say_table
from tokmote.support import system
from tokmote.support.errors import ProgramError
from tokmote.support.installing import how_to_install
from tokmote.support.programs import VERSION_FLAGS, host_compiler, try_program, zig_compiler


class _Need(NamedTuple):
    program: str
    purpose: str
    required: bool
    path: str | None
    install: str


def _program(name: str, purpose: str, required: bool) -> _Need:
    return _Need(name, purpose, required, shutil.which(name), how_to_install(name))


def _host_compiler() -> _Need:
    """Check the host compiler. $CC may start with a wrapper, so it counts only if it runs."""
    purpose = "builds the host reference"
    try:
        program, *flags = host_compiler()
    except ProgramError:
        return _Need("cc", purpose, True, None, how_to_install("cc"))
    runs = try_program(program, [*flags, *VERSION_FLAGS]) is not None
    command = [program, *flags]
    name = "ziglang" if command == zig_compiler() else system.join_command(command)
    advice = "correct $CC, or unset it" if os.environ.get("CC") else how_to_install("cc")
    return _Need(name, purpose, True, shutil.which(program) if runs else None, advice)


def _needs(boards: list[Board]) -> list[_Need]:
    """List the programs for these boards. A flasher is optional: only a real board needs one."""
    uses: dict[tuple[str, str, bool], list[str]] = {}
    for board in boards:
        uses.setdefault((board.compiler, "builds", True), []).append(board.name)
        if board.is_rp2040:
            # Only those who ask about this board must have Node.js.
            is_asked = len(boards) == 1
            verb = f"rp2040js {rp2040js.VERSION}, to emulate"
            uses.setdefault((board.emulator, f"runs {verb}", is_asked), []).append(board.name)
            if not rp2040js.is_installed():
                uses.setdefault(("npm", f"downloads {verb}", is_asked), []).append(board.name)
        elif board.machine:
            uses.setdefault((board.emulator, "emulates", True), []).append(board.name)
        for flasher in flashers_for(board):
            uses.setdefault((flasher.value, "flashes", False), []).append(board.name)
    needs = [
        _host_compiler(),
        *(
            _program(program, f"{verb} {', '.join(names)}", required)
            for (program, verb, required), names in uses.items()
        ),
        _program("clang", "builds with --compiler clang", False),
    ]
    return sorted(needs, key=lambda need: not need.required)


def doctor(
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", help="Check for this board alone.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the compilers, emulators and flashers, and say how to get what is missing."""
    needs = _needs([load_board(name) for name in ([board] if board else board_names())])
    missing = [need for need in needs if need.path is None]
    if as_json:
        say_json({need.program: need._asdict() for need in needs})
    else:
        absent = {True: "MISSING", False: "absent"}
        rows = [
            [need.program, absent[need.required] if need in missing else "ok", need.purpose]
            for need in needs
        ]
        say_table(["Program", "State", "Use"], rows)
        for need in missing:
            say(f"To get {need.program}, {need.install}")
    if required := [need.program for need in missing if need.required]:
        raise ProgramError(f"Not on the PATH: {', '.join(required)}. Install them as shown.")
