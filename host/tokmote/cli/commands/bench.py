"""`tokmote bench`: runs the benchmarks."""

import dataclasses
from typing import Annotated

import typer

from tokmote.bench.emulated import BOARDS
from tokmote.bench.parts import TITLES, Part, as_table, measure
from tokmote.boards.board import load_board
from tokmote.cli.common import JsonOption
from tokmote.cli.console import say, say_json, say_table


def bench(
    parts: Annotated[
        list[Part] | None,
        typer.Argument(
            help="host needs the 'llama' and 'bench' extras, and cycles needs Node.js. "
            "[default: all the others]"
        ),
    ] = None,
    board: Annotated[
        list[str] | None, typer.Option(help=f"Count on this board. [default: {', '.join(BOARDS)}]")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Count instructions and cycles, measure sizes, and time the core beside its peers."""
    for name in board or ():
        load_board(name)
    results = {}
    for part in parts or [part for part in Part if part not in (Part.HOST, Part.CYCLES)]:
        figures = measure(part, board or BOARDS)
        results[str(part)] = list(map(dataclasses.asdict, figures))
        if not as_json:
            say((TITLES[part], "bold"))
            say_table(*as_table(part, figures))
            say()
    if as_json:
        say_json(results)
