"""`tokmote grammar`: compiles a grammar, shows the RAM that it needs, and checks texts."""

import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tokmote.cli import constraints
from tokmote.cli.common import JsonOption, VocabOption
from tokmote.cli.console import say, say_json
from tokmote.cli.text_report import TextReport
from tokmote.formats.image import checksum_of
from tokmote.formats.limits import BOUNDS
from tokmote.grammar.lazy.trigger import Trigger
from tokmote.grammar.recipe import Recipe
from tokmote.grammar.sizing import DEFAULT_NESTING, Sizing, sizing_of
from tokmote.models.chat_source import read_chat_template
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.errors import InputError, MismatchError
from tokmote.support.files import read_text, require_distinct
from tokmote.support.values import id_from_text
from tokmote.toolcalls.detect import detect_format

_NESTING = BOUNDS["nesting"]


def _triggers(assignments: list[str]) -> list[Trigger]:
    makers: dict[str, Any] = {
        "word": Trigger.word,
        "pattern": Trigger.pattern,
        "full-pattern": Trigger.full_pattern,
        "token": lambda value: Trigger.token(id_from_text(value)),  # type: ignore[arg-type]
    }
    triggers = []
    for assignment in assignments:
        kind, _, value = assignment.partition("=")
        if kind not in makers:
            raise InputError(f"--trigger {assignment} has no kind. Use {'=, '.join(makers)}=.")
        triggers.append(makers[kind](value))
    return triggers


def _text_to_check(text: str | None, file: Path | None) -> bytes | None:
    if text is not None and file is not None:
        raise InputError("There is both --check and --check-file. Give one of them.")
    if file is not None:
        return read_text(file).removesuffix("\n").encode()
    return None if text is None else os.fsencode(text)


def _describe_needs(needs: Sizing) -> str:
    least = "" if needs.complete else "at least "
    chosen = " (the grammar is recursive; see --nesting)" if needs.recursive else ""
    noun = "alternative" if needs.alternatives == 1 else "alternatives"
    return (
        f"RAM: {least}{needs.ram:,} bytes, for nesting {needs.nesting}{chosen}, "
        f"{least}{needs.alternatives} {noun} and lookback {needs.lookback}"
    )


def grammar(
    source: Annotated[Path, typer.Argument(help="GBNF, a JSON Schema, or a JSON list of tools.")],
    vocab: VocabOption,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the image to this .tkg file.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Exit 1 unless this text is accepted.")
    ] = None,
    check_file: Annotated[
        Path | None, typer.Option(help="The same, for a file without its last newline.")
    ] = None,
    trigger: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND=VALUE", help="Make GBNF lazy: word, token, pattern or full-pattern."
        ),
    ] = None,
    ignore: constraints.IgnoreOption = None,
    whitespace: Annotated[
        int | None, typer.Option(help="The most between a schema's JSON tokens. [default: 1]")
    ] = None,
    tool_format: constraints.FormatOption = None,
    template: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Detect the format from a chat template, or a model's."),
    ] = None,
    tool_choice: constraints.ChoiceOption = None,
    parallel: constraints.ParallelOption = False,
    reasoning: constraints.ReasoningOption = None,
    reasoning_budget: constraints.BudgetOption = None,
    key_order: constraints.KeyOrderOption = None,
    spacing: constraints.SpacingOption = None,
    nesting: Annotated[
        int,
        typer.Option(
            min=_NESTING.low, max=_NESTING.high, help="The depth to allow a recursive grammar."
        ),
    ] = DEFAULT_NESTING,
    as_json: JsonOption = False,
) -> None:
    """Compile a grammar for one vocabulary, and say what it needs."""
    if template and tool_format:
        raise InputError("There is both --template and --format. Give one of them.")
    detected = detect_format(read_chat_template(template)) if template else None
    options = constraints.given(
        triggers=_triggers(trigger or []),
        ignore=ignore,
        whitespace=whitespace,
        format=detected.format if detected else tool_format,
        tool_choice=tool_choice,
        parallel=parallel,
        reasoning=reasoning,
        reasoning_budget=reasoning_budget,
        key_order=key_order,
        spacing=spacing,
    )
    recipe, text = Recipe.from_file(source, None, options), _text_to_check(check, check_file)
    packed = load_vocab(vocab)
    compiled = recipe.compile(packed)
    if output:
        for given in filter(None, (source, vocab, template, check_file)):
            require_distinct(str(given), output)
        compiled.save(output)
    image = bytes(compiled)
    needs, checksum = sizing_of(image, nesting), f"{checksum_of(image):08x}"
    report = None if text is None else TextReport.of(recipe, compiled, packed, text)
    if as_json:
        say_json(
            {
                "output": output and str(output),
                "bytes": len(image),
                "checksum": checksum,
                "ram": {"bytes": needs.ram, **dataclasses.asdict(needs)},
                "template": detected and dataclasses.asdict(detected),
                "check": report and report.as_json(),
            }
        )
    else:
        if detected:
            effect = "changes" if detected.thinking_switch else "has no effect on"
            say(f"{template}: the {detected.format} format; enable_thinking {effect} the prompt")
        say(f"{output or source}: an image of {len(image):,} bytes, checksum {checksum}")
        say(_describe_needs(needs))
        if report:
            say(report.describe())
    if report and not report.verdict.accepted:
        raise typer.Exit(MismatchError.exit_code)
