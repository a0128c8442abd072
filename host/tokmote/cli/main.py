"""The entry point: registers the commands, and turns an Error into a message and an exit status."""

import importlib.metadata
import logging
import sys
from typing import Annotated

import typer

from tokmote.cli.commands import (
    bench,
    boards,
    build,
    chat,
    doctor,
    evaluate,
    flash,
    grammar,
    pack,
    record,
    replay,
    size,
    tokenize,
)
from tokmote.cli.console import ProgressHandler, guard_output, note, say
from tokmote.support.errors import Error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(pack.pack, tokenize.tokenize, grammar.grammar),
    *(build.build, size.size, flash.flash, boards.boards),
    *(replay.replay, record.record, chat.chat, bench.bench, doctor.doctor),
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"tokmote {importlib.metadata.version('tokmote')}")
        raise typer.Exit


@app.callback()
def _tokmote(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """A language model's tokenizer, sampler and grammar on a microcontroller.

    Exit status: 0 passed, 1 a mismatch or too few right, 2 bad input, 3 a link or toolchain fault.
    """


def main() -> None:
    log = logging.getLogger("tokmote")
    log.setLevel(logging.INFO)
    log.addHandler(ProgressHandler())
    try:
        guard_output()
        app(prog_name="tokmote")
    except Error as error:
        note((f"error: {error}", "red"))
        sys.exit(error.exit_code)
