import shutil
from typing import Annotated, NamedTuple

import typer

from tokmote.boards.board import Board, board_names, load_board
from tokmote.boards.flashing import flashers_for
from tokmote.cli.common import JsonOption, say, say_json, say_table
from tokmote.support.errors import ProgramError
from tokmote.support.programs import how_to_install
from tokmote.toolchain.build import host_compiler


class _Need(NamedTuple):
    program: str
    purpose: str
    required: bool


def _needs(boards: list[Board]) -> list[_Need]:
    """A flashing tool is optional: it matters only to one who owns that board."""
    uses: dict[tuple[str, str, bool], list[str]] = {}
    for board in boards:
        uses.setdefault((board.compiler, "builds", True), []).append(board.name)
        if board.machine:
            uses.setdefault((board.emulator, "emulates", True), []).append(board.name)
        for tool in flashers_for(board):
            uses.setdefault((tool.value, "flashes", False), []).append(board.name)
    needs = [
        _Need(host_compiler()[0], "builds the host reference", True),
        *(
            _Need(program, f"{verb} {', '.join(names)}", required)
            for (program, verb, required), names in uses.items()
        ),
        _Need("clang", "builds with --compiler clang", False),
    ]
    return sorted(needs, key=lambda need: not need.required)


def doctor(
    board: Annotated[
        str | None, typer.Option("--board", metavar="BOARD", help="Check for this board alone.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the tools, and say how to get what is missing."""
    needs = _needs([load_board(name) for name in ([board] if board else board_names())])
    paths = {need.program: shutil.which(need.program) for need in needs}
    missing = [need for need in needs if paths[need.program] is None]
    if as_json:
        facts = {
            name: {"path": path, "install": how_to_install(name)} for name, path in paths.items()
        }
        say_json({need.program: facts[need.program] | need._asdict() for need in needs})
    else:
        absent = {True: "MISSING", False: "absent"}
        rows = [
            [need.program, absent[need.required] if need in missing else "ok", need.purpose]
            for need in needs
        ]
        say_table(["Program", "State", "Use"], rows)
        for need in missing:
            say(f"To get {need.program}, {how_to_install(need.program)}")
    if required := [need.program for need in missing if need.required]:
        raise ProgramError(f"Not on the PATH: {', '.join(required)}. Install them as shown.")
