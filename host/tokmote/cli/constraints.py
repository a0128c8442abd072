"""The options that describe a grammar and a sampler, which several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from tokmote.device.sampler_options import with_token_keys
from tokmote.grammar.recipe import Kind, Recipe
from tokmote.support.errors import InputError
from tokmote.support.values import is_valid_unicode
from tokmote.toolcalls.formats import FORMATS

GrammarOption = Annotated[Path | None, typer.Option("--grammar", help="A GBNF file to follow.")]
SchemaOption = Annotated[Path | None, typer.Option("--schema", help="A JSON Schema to satisfy.")]
ToolsOption = Annotated[Path | None, typer.Option("--tools", help="A JSON list of tools to call.")]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore", metavar="KEYWORD", help="Pass over a keyword that cannot be enforced."
    ),
]
FormatOption = Annotated[
    str | None, typer.Option("--format", help=f"The tool format: {', '.join(FORMATS)}.")
]
ChoiceOption = Annotated[
    str | None, typer.Option("--tool-choice", help="auto, required, none or a tool's name.")
]
ParallelOption = Annotated[bool, typer.Option("--parallel", help="Allow several calls a turn.")]
ReasoningOption = Annotated[
    str | None,
    typer.Option(
        "--reasoning", help="A call inside the reasoning block: keep it there, or close the block."
    ),
]
BudgetOption = Annotated[
    int | None, typer.Option("--reasoning-budget", help="The most tokens of reasoning.")
]
KeyOrderOption = Annotated[
    str | None,
    typer.Option(
        "--key-order",
        help="Of an object's keys: any, or schema. [default: any for tools, else schema]",
    ),
]
SpacingOption = Annotated[
    str | None,
    typer.Option(
        "--spacing", help="Whitespace in a call: free, or fixed as its template's. [default: free]"
    ),
]
SeedOption = Annotated[int | None, typer.Option("--seed", help="The sampler's seed.")]
TempOption = Annotated[float | None, typer.Option("--temp", help="The temperature; 0 is greedy.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any sampler option, as in --set top_k=20."),
]


def given(**options: Any) -> dict[str, Any]:
    """Return the options without those that the user left out."""
    return {name: x for name, x in options.items() if x is not None and x is not False and x != []}


def valid_text(prompt: str) -> str:
    if not prompt or not is_valid_unicode(prompt):
        raise InputError(f"--prompt {prompt!r:.60} is empty or not valid text. Give it UTF-8.")
    return prompt


def one_recipe(
    grammar: Path | None, schema: Path | None, tools: Path | None, options: dict[str, Any]
) -> Recipe | None:
    """Return the recipe for whichever of the three files is given, or None if none is."""
    files: dict[Kind, Path | None] = {"grammar": grammar, "schema": schema, "tools": tools}
    named = [(path, kind) for kind, path in files.items() if path]
    if len(named) > 1:
        raise InputError("There is more than one of --grammar, --schema and --tools. Give one.")
    if options and not named:
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} is for a grammar, and there is none. Add --tools FILE.")
    return Recipe.from_file(*named[0], options) if named else None


def sampler_options(assignments: list[str] | None, **named: Any) -> dict[str, Any]:
    """Return the options from the `named` flags, with each --set NAME=VALUE applied over them."""
    settings = given(**named)
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            settings[name.strip().replace("-", "_")] = tomllib.loads(f"x = {value}")["x"]
        except (ValueError, RecursionError):
            raise InputError(
                f"--set {assignment} has no usable value. Write it as in TOML: top_k=20, "
                "ignore_eos=true or 'logit_bias={17=-2.5}'."
            ) from None
    return with_token_keys(settings)
