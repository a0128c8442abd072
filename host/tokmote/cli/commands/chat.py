"""`tokmote chat`: talks to a model, with a device doing all but its arithmetic."""

import dataclasses
import json
import logging
from collections.abc import Iterator
from typing import Annotated

import typer

from tokmote.chat.conversation import Answer, Conversation
from tokmote.chat.setup import Setup
from tokmote.cli import constraints
from tokmote.cli.common import BaudOption, JsonOption, TargetOption
from tokmote.cli.console import note, say, say_json, standard_input
from tokmote.device.connect import connect
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.target import Target
from tokmote.models.chat_template import Message
from tokmote.models.model import DEFAULT_MODEL, load_model
from tokmote.sources.vocabularies import pack
from tokmote.toolcalls.parser import Part

_log = logging.getLogger(__name__)


def _typed_questions() -> Iterator[str]:
    """Yield each line of standard input that is not blank."""
    with standard_input() as stream:
        while True:
            if stream.isatty():
                note(("> ", "bold"), end="")
            if not (line := stream.readline()):
                return
            if question := line.decode("utf-8-sig", "replace").strip():
                yield question


class _AnswerPrinter:
    """Prints one answer as it arrives: text as it is, and each call as a line of JSON."""

    def __init__(self) -> None:
        self._mid_line = False

    def show(self, part: Part) -> None:
        if part.call:
            self._end_line()
            function = part.call["function"]
            say(
                json.dumps(
                    {**function, "arguments": json.loads(function["arguments"])}, ensure_ascii=False
                )
            )
        elif text := part.text if self._mid_line else part.text.lstrip(" "):
            say((text, "dim" if part.channel == "reasoning" else ""), end="")
            self._mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            say()
        self._mid_line = False

    def end_turn(self, answer: Answer) -> None:
        self._end_line()
        turn = answer.turn
        ending = "ended" if turn.end_reason == "no_call" else turn.end_reason
        logprob = "" if turn.logprob is None else f", log-probability {turn.logprob:.2f}"
        _log.info("[%s after %d tokens, seed %d%s]", ending, turn.tokens, answer.seed, logprob)


def chat(
    model: Annotated[
        str, typer.Argument(help="A GGUF, a model folder, a hub name or a sample.")
    ] = DEFAULT_MODEL,
    prompt: Annotated[
        list[str] | None,
        typer.Option("--prompt", "-p", help="Say this and exit. [default: each line of input]"),
    ] = None,
    on: TargetOption = "host",
    baud: BaudOption = DEFAULT_BAUD,
    system: Annotated[str | None, typer.Option(help="A system message.")] = None,
    tools: constraints.ToolsOption = None,
    schema: constraints.SchemaOption = None,
    grammar: constraints.GrammarOption = None,
    tool_format: constraints.FormatOption = None,
    tool_choice: constraints.ChoiceOption = None,
    parallel: constraints.ParallelOption = False,
    reasoning: constraints.ReasoningOption = None,
    reasoning_budget: constraints.BudgetOption = None,
    key_order: constraints.KeyOrderOption = None,
    spacing: constraints.SpacingOption = None,
    ignore: constraints.IgnoreOption = None,
    thinking: Annotated[
        bool | None, typer.Option("--thinking/--no-thinking", help="Set enable_thinking.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Answer each message without the earlier ones.")
    ] = False,
    seed: constraints.SeedOption = None,
    temp: constraints.TempOption = None,
    max_tokens: Annotated[int, typer.Option(help="The most for a turn; 0 for no limit.")] = 512,
    settings: constraints.SetOption = None,
    logprob: Annotated[
        bool,
        typer.Option("--logprob", help="Report each call's log-probability; sends dense rows."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Chat with a model. The device tokenizes, samples, constrains and detokenizes."""
    options = constraints.given(
        format=tool_format,
        tool_choice=tool_choice,
        parallel=parallel,
        reasoning=reasoning,
        reasoning_budget=reasoning_budget,
        key_order=key_order,
        spacing=spacing,
        ignore=ignore,
    )
    recipe = constraints.one_recipe(grammar, schema, tools, options)
    sampler = constraints.sampler_options(settings, seed=seed, temp=temp, max_tokens=max_tokens)
    Target.parse(on, baud)
    prompts = [constraints.valid_text(text) for text in prompt or ()]
    loaded = load_model(model)
    vocab = pack(loaded.vocab_source)
    setup = Setup.of(loaded, vocab, recipe, thinking)
    compiled = setup.recipe.compile(vocab) if setup.recipe else None
    opening: list[Message] = [{"role": "system", "content": system}] if system else []
    with connect(on, vocab, baud=baud) as device:
        device.set_sampler(**sampler)
        device.set_grammar(compiled)
        conversation = Conversation(loaded, device, setup, compiled, sampler, opening, logprob)
        for question in prompts or _typed_questions():
            printer = _AnswerPrinter()
            answer = conversation.ask(question, (lambda _: None) if as_json else printer.show)
            if as_json:
                say_json(dataclasses.asdict(answer), indent=None)
            printer.end_turn(answer)
            if forget:
                conversation.messages = opening
