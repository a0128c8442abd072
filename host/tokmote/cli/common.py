"""Options that commands share, and their output: results to stdout, all else to stderr."""

import json
import logging
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from tokmote.sources.samples import SAMPLES

VOCAB_HELP = (
    "A .tkv image, a GGUF, a tokenizer.json, .model or .bin, a model folder, a hub name, "
    f"or a sample: {', '.join(SAMPLES)}."
)

VocabOption = Annotated[str, typer.Option("--vocab", metavar="VOCAB", help=VOCAB_HELP)]
TargetOption = Annotated[
    str,
    typer.Option(
        "--on", metavar="TARGET", help="host, qemu:BOARD, qemu-uart:BOARD, or a serial port or URL."
    ),
]
BaudOption = Annotated[int, typer.Option("--baud", help="The serial port's baud rate.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

# Users' text is never read as markup, and lines are never wrapped.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(*parts: str | tuple[str, str]) -> None:
    """Print a line of results. A part is text, or text and its style."""
    stdout.print(Text.assemble(*parts))


def say_json(result: dict[str, Any]) -> None:
    typer.echo(json.dumps(result, indent=2))


def say_table(header: list[str], rows: list[list[str]]) -> None:
    """Columns of numbers align to the right."""
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        width = max(map(len, [title, *cells]))
        align = str.rjust if all(cell[:1].isdigit() for cell in cells) else str.ljust
        columns.append([align(cell, width) for cell in (title, *cells)])
    for index, line in enumerate(zip(*columns, strict=True)):
        say(("  ".join(line).rstrip(), "" if index else "bold"))


class ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(
            record.getMessage(), style="yellow" if record.levelno > logging.INFO else "dim"
        )
