"""`tokmote boards`: lists the boards, or asks one what it holds."""

import dataclasses
from typing import Annotated, Any

import typer

from tokmote.boards.board import Board, board_names, load_board
from tokmote.boards.flashing import flashers_for
from tokmote.cli.common import BaudOption, JsonOption, KeepDtrRtsOption
from tokmote.cli.console import say, say_json, say_table
from tokmote.device.channel import PortChannel
from tokmote.device.client import vocab_fault
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.session import Session
from tokmote.device.target import Place, Target
from tokmote.formats import protocol
from tokmote.support.errors import InputError


def _board_json(board: Board) -> dict[str, Any]:
    return {
        "core": board.core,
        "has_fpu": board.has_fpu,
        "ram": board.ram.size,
        "images_address": board.images_address,
        "images_size": board.images_size,
        "flash_tools": flashers_for(board),
        "limits": board.limits._asdict(),
    }


def _list(listed: list[Board], as_json: bool) -> None:
    if as_json:
        say_json({board.name: _board_json(board) for board in listed})
        return
    rows = [
        [
            board.name,
            board.core,
            f"{board.ram.size >> 10:,} KiB",
            f"{board.images_size >> 10:,} KiB",
            ", ".join(flashers_for(board)) or ("UF2 file" if board.is_rp2040 else "by hand"),
        ]
        for board in listed
    ]
    sizes = ["RAM", "Room for images"]
    say_table(["Board", "Core", *sizes, "Flashed"], rows, right_aligned=sizes)


def _query_port(target: Target, as_json: bool) -> None:
    if target.place != Place.SERIAL:
        raise InputError(f"{target} holds nothing until it is used. Give --on a serial port.")
    with target.open(b"") as port:
        session = Session(PortChannel(port))
        greeting, stack_used = session.greeting, None
        if not (fault := vocab_fault(greeting)):
            stack_used = session.read_meter().stack_used
    checksum, limits = f"{greeting.vocab_checksum:08x}", greeting.limits._asdict()
    if as_json:
        vocab = {"vocab_status": protocol.status_name(greeting.vocab_status)}
        rest = {"vocab_checksum": checksum, "limits": limits, "stack_used": stack_used}
        say_json(dataclasses.asdict(greeting) | vocab | rest)
        return
    holding = fault or f"the vocabulary {checksum} ({greeting.vocab_size:,} tokens)"
    say(f"{target} is {greeting.board}, and has {holding}.")
    say("Limits: ", ", ".join(f"{name} {value:,}" for name, value in limits.items()))
    if not fault:
        say(f"Longest run: {greeting.max_run:,} bytes. Stack used so far: {stack_used:,} bytes.")


def boards(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BOARD]...", help="Names or folders. [default: every packaged one]"
        ),
    ] = None,
    on: Annotated[
        str | None, typer.Option("--on", metavar="PORT", help="Ask this serial port what it has.")
    ] = None,
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the boards, or ask the one on a serial port what it holds."""
    if on is None:
        _list([load_board(name) for name in names or board_names()], as_json)
    elif names:
        raise InputError("There is both a BOARD and --on. Give one of them.")
    else:
        _query_port(Target.parse(on, baud, keep_dtr_rts=keep_dtr_rts), as_json)
