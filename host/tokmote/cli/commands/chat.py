"""`tokmote chat`: talks to a model, with a device doing all but its arithmetic."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from tokmote.assistant.image import load_assistant
from tokmote.assistant.script import Exchange
from tokmote.assistant.session import Session, open_session
from tokmote.chat.conversation import Conversation
from tokmote.chat.setup import Setup
from tokmote.cli import chat_output, constraints
from tokmote.cli.assistant_options import AssistantOption, read_input, refuse_other_options
from tokmote.cli.common import BaudOption, JsonOption, KeepDtrRtsOption, TargetOption
from tokmote.cli.console import note, say_json, standard_input
from tokmote.device.connect import connect
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.session import RefusedError
from tokmote.device.target import Target
from tokmote.models.chat_template import Message
from tokmote.models.deferred import DeferredModel
from tokmote.models.model import DEFAULT_MODEL, load_model
from tokmote.sources.vocabularies import load_vocab, pack
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab

_ALLOWED_WITH_ASSISTANT = (
    "prompt",
    "on",
    "baud",
    "keep_dtr_rts",
    "forget",
    "show_prompt",
    "explain",
    "as_json",
)
_PLACEHOLDER = "(your message)"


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


def _show_prompts(
    setup: Setup, vocab: Vocab, opening: list[Message], questions: Sequence[str], *, as_json: bool
) -> None:
    with connect("host", vocab) as device:
        for question in questions or [_PLACEHOLDER]:
            text = setup.prompter.text([*opening, {"role": "user", "content": question}])
            chat_output.say_prompt(text, setup.prompter.ids(text, device), as_json=as_json)


def _show_assistant_prompts(path: Path, sentences: Sequence[str], *, as_json: bool) -> None:
    if any(read_input(sentence).is_result for sentence in sentences):
        raise InputError("--show-prompt runs no turn, so there can be no /result. Leave it out.")
    compiled = load_assistant(path)
    unused = DeferredModel(compiled.script.assistant.model)
    with open_session("host", compiled, unused) as session:
        for sentence in sentences or [_PLACEHOLDER]:
            text, ids = compiled.script.render([Exchange(sentence)]), session.prompt_ids(sentence)
            chat_output.say_prompt(text, ids, compiled.fixed_tokens, as_json=as_json)


def _talk_to_assistant(
    session: Session, messages: Iterable[str], *, typed: bool, explain: bool, as_json: bool
) -> None:
    """Run a turn for each message. If they are `typed` at a terminal, go on after a refusal."""
    script = session.compiled.script
    if typed:
        note(("Type a sentence. After a call, /result TEXT gives back what it returned.", "dim"))
    for text, is_result in map(read_input, messages):
        try:
            reply = session.tell(text) if is_result else session.ask(text)
        except RefusedError as error:
            if not typed:
                raise
            note((str(error), "red"))
            continue
        if as_json:
            say_json(chat_output.reply_json(reply, explain=explain), indent=None)
        else:
            chat_output.say_reply(reply, script)
            if explain:
                chat_output.note_steps(reply.steps, script.vocab)
        chat_output.note_outcome(reply, script)


def _talk(
    conversation: Conversation, questions: Iterable[str], *, forget: bool, as_json: bool
) -> None:
    opening, explain = conversation.messages, conversation.explains
    for question in questions:
        printer = chat_output.AnswerPrinter()
        answer = conversation.ask(question, (lambda _: None) if as_json else printer.show)
        if as_json:
            say_json(chat_output.answer_json(answer, explain=explain), indent=None)
        printer.end_turn(answer)
        if explain and not as_json:
            chat_output.note_steps(answer.steps, conversation.vocab)
        if forget:
            conversation.messages = opening


def chat(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(help="A GGUF, a model folder, a hub name or a sample.")
    ] = DEFAULT_MODEL,
    prompt: Annotated[
        list[str] | None,
        typer.Option("--prompt", "-p", help="Say this and exit. [default: each line of input]"),
    ] = None,
    assistant: AssistantOption = None,
    on: TargetOption = "host",
    baud: BaudOption = DEFAULT_BAUD,
    keep_dtr_rts: KeepDtrRtsOption = False,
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
    show_prompt: Annotated[
        bool,
        typer.Option("--show-prompt", help="Print the prompt and its length, and run no model."),
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show each step at which the grammar left a choice.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Chat with a model. The device tokenizes, samples, constrains and detokenizes."""
    Target.parse(on, baud)
    prompts = [constraints.valid_text(text) for text in prompt or ()]
    questions = prompts or _typed_questions()
    if show_prompt and explain:
        raise InputError("--show-prompt runs no turn, so there is nothing to --explain. Give one.")
    if assistant:
        refuse_other_options(context, _ALLOWED_WITH_ASSISTANT)
        if show_prompt:
            _show_assistant_prompts(assistant, prompts, as_json=as_json)
            return
        ready = load_assistant(assistant)
        typed = not prompts and sys.stdin is not None and sys.stdin.isatty()
        weights = DeferredModel(ready.script.assistant.model)
        with open_session(on, ready, weights, baud=baud, keep_dtr_rts=keep_dtr_rts) as session:
            _talk_to_assistant(session, questions, typed=typed, explain=explain, as_json=as_json)
        return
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
    if explain and recipe is None:
        raise InputError("--explain is for a grammar, and there is none. Add --tools FILE.")
    opening: list[Message] = [{"role": "system", "content": system}] if system else []
    if show_prompt:
        vocab = load_vocab(model)
        setup = Setup.without_weights(model, vocab, recipe, thinking)
        _show_prompts(setup, vocab, opening, prompts, as_json=as_json)
        return
    loaded = load_model(model)
    vocab = pack(loaded.vocab_source)
    setup = Setup.of(loaded, vocab, recipe, thinking)
    compiled = setup.recipe.compile(vocab) if setup.recipe else None
    with connect(on, vocab, baud=baud, keep_dtr_rts=keep_dtr_rts) as device:
        device.set_sampler(**sampler)
        device.set_grammar(compiled)
        conversation = Conversation(
            loaded, vocab, device, setup, compiled, sampler, opening, logprob, explain
        )
        _talk(conversation, questions, forget=forget, as_json=as_json)
