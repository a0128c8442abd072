"""What `chat` and `record` share for an assistant: the option, and how a result is typed."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from tokmote.support.errors import InputError

AssistantOption = Annotated[
    Path | None,
    typer.Option(
        "--assistant",
        metavar="FILE",
        help="An assistant's TOML file, in place of a model and its options. After a call, "
        "the message '/result TEXT' gives the model what the tool returned.",
    ),
]

_RESULT = re.compile(r"\s*/result(?:\s+|\Z)")


class Input(NamedTuple):
    text: str
    is_result: bool  # of the last turn's call; or else it is a user's sentence


def read_input(message: str) -> Input:
    prefix = _RESULT.match(message)
    return Input(message[prefix.end() :], True) if prefix else Input(message, False)


def refuse_other_options(context: typer.Context, allowed: Collection[str]) -> None:
    """Refuse all that was typed beside --assistant, but for the parameters named in `allowed`."""
    for parameter in context.command.params:
        name = parameter.name or ""
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE" and name not in ("assistant", *allowed):
            typed = "A model's name" if name == "model" else parameter.opts[0]
            raise InputError(
                f"{typed} cannot go with --assistant, whose file alone decides how the model is "
                "run. Leave it out, and change the file if need be."
            )
