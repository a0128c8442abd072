"""The options that most commands share."""

from pathlib import Path
from typing import Annotated

import typer

from tokmote.sources.samples import SAMPLES

VOCAB_HELP = (
    "A .tkv image, a GGUF, a tokenizer.json, .model or .bin, a model folder, a hub name, "
    f"or a sample: {', '.join(SAMPLES)}."
)

VocabOption = Annotated[str, typer.Option("--vocab", metavar="VOCAB", help=VOCAB_HELP)]
TargetOption = Annotated[
    str,
    typer.Option(
        "--on",
        metavar="TARGET",
        help="host, qemu:BOARD, qemu-uart:BOARD, emulator:BOARD, or a serial port or URL.",
    ),
]
BaudOption = Annotated[int, typer.Option("--baud", help="The serial port's baud rate.")]
KeepDtrRtsOption = Annotated[
    bool,
    typer.Option("--keep-dtr-rts", help="Leave DTR and RTS alone, as they reset some boards."),
]
JunitOption = Annotated[Path | None, typer.Option("--junit", help="Write JUnit XML to this file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
