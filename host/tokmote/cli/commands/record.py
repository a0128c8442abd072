"""`tokmote record`: records a model's logits, with a suite that replays them."""

import dataclasses
import itertools
import logging
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tokmote.assistant.file import read_assistant
from tokmote.assistant.image import load_assistant
from tokmote.assistant.markers import ESCAPE
from tokmote.chat.setup import Setup
from tokmote.cli import constraints
from tokmote.cli.assistant_options import AssistantOption, read_input, refuse_other_options
from tokmote.cli.common import VOCAB_HELP, JsonOption
from tokmote.cli.console import say, say_json
from tokmote.grammar.recipe import Recipe
from tokmote.models.model import load_model
from tokmote.replay import record as recording
from tokmote.replay.npy_rows import read_rows
from tokmote.replay.play import Transcript
from tokmote.replay.record_assistant import record_assistant
from tokmote.replay.suite import MAX_STEPS, VERSION, CaseSpec, SuiteSpec, TurnSpec
from tokmote.replay.suite_writer import portable_source, write_suite
from tokmote.sources.vocabularies import load_vocab, pack
from tokmote.support.display import printable
from tokmote.support.errors import InputError
from tokmote.support.files import require_distinct, write_bytes
from tokmote.support.system import join_command
from tokmote.support.values import is_valid_unicode
from tokmote.vocab.vocab import Vocab

_log = logging.getLogger(__name__)

_QUESTIONS = ("Explain what a microcontroller is.", "Write a short story about a lighthouse.")
_ABOUT_IMAGE = ("Describe this picture.",)
_STEPS = 32
_SUFFIXES = {"suite": ".toml", "trace": ".tkt", "vocab": ".tkv"}
_ALLOWED_WITH_ASSISTANT = ("output", "prompt", "keep", "force", "as_json")


@dataclasses.dataclass(frozen=True)
class _Inputs:
    """What a recording needs, whether the logits come from a model or from a file of rows."""

    name: str
    vocab: Vocab
    next_logits: recording.NextLogits
    cases: list[dict[str, Any]]
    recipe: Recipe | None


def _from_model(
    name: str, image: Path | None, prompts: list[str], raw: bool, recipe: Recipe | None, steps: int
) -> _Inputs:
    model = load_model(name, image)
    vocab, cases = pack(model.vocab_source), []
    plain = raw or model.chat_template is None
    setup = None if plain else Setup.of(model, vocab, recipe)
    for number, prompt in enumerate(prompts or (_ABOUT_IMAGE if image else _QUESTIONS), start=1):
        content = [{"type": "image"}, {"type": "text", "text": prompt}] if image else prompt
        text = setup.prompter.text([{"role": "user", "content": content}]) if setup else prompt
        if setup and ESCAPE in text:
            _log.warning(
                "Prompt %d or a tool spells one of the model's markers. To keep that as text, the "
                "suite has U+FDD0 inside it, which the model reads too. Reword it to record "
                "exactly what `chat` feeds.",
                number,
            )
        keys = {"text": model.with_image(text), "add_special": plain, "parse_special": True}
        cases.append({"name": f"prompt {number}", **keys, "steps": steps})
    recipe = setup.recipe if setup else recipe
    return _Inputs(model.name, vocab, recording.run_model(model), cases, recipe)


def _from_npy(
    path: Path,
    vocab: str | None,
    prompts: list[str],
    recipe: Recipe | None,
    steps: int,
    **types: Any,
) -> _Inputs:
    if vocab is None or len(prompts) > 1:
        raise InputError(
            f"{path} holds the rows of one run. Give --vocab, and one --prompt at most."
        )
    rows = read_rows(path, **types)
    logits = {"dtype": rows[0].dtype, "scale": rows[0].scale, "zero_point": rows[0].zero_point}
    case = {"name": printable(path.stem), "steps": min(len(rows), steps), "logits": logits}
    case |= {"text": prompts[0], "add_special": True, "parse_special": True} if prompts else {}
    return _Inputs(
        path.name, load_vocab(vocab), lambda _, t: rows[len(t.steps)].logits, [case], recipe
    )


def _with_outcome(case: dict[str, Any], transcript: Transcript, trace: str) -> dict[str, Any]:
    """Return the case with its trace, the steps that it really took, and its ids as expected."""
    tokens = [step.token for step in transcript.steps]
    outcome = {"steps": len(tokens), "logits": {"trace": trace, **case.get("logits", {})}}
    outcome |= {"expect_ids": transcript.ids} if "text" in case else {}
    return {**case, **outcome, "expect_end": None, "expect_tokens": tokens}


def _output_paths(output: Path, *, for_assistant: bool, force: bool) -> dict[str, Path]:
    if output.suffix != ".toml" or not is_valid_unicode(output.name):
        raise InputError(f"The output is {output}. Name a suite, such as my-model.toml.")
    suffixes = _SUFFIXES | ({"assistant": ".tka"} if for_assistant else {})
    paths = {role: output.with_suffix(suffix) for role, suffix in suffixes.items()}
    for path in filter(lambda path: not force and os.path.lexists(path), paths.values()):
        raise InputError(f"{path} exists. Name another --output, or pass --force.")
    return paths


def _suite_of(
    cases: list[dict[str, Any]], name: str, source: str, paths: dict[str, Path]
) -> SuiteSpec:
    """Return the suite of these cases. `name` is the model's, and `source` its vocabulary's."""
    document: dict[str, Any] = {
        "version": VERSION,
        "title": printable(f"Recorded from {name}"),
        "packed_from": portable_source(source, paths["suite"]),
        **{key: paths[key].name for key in ("vocab", "assistant") if key in paths},
    }
    return SuiteSpec.model_validate({**document, "case": cases})


def _report(suite: SuiteSpec, texts: list[str], paths: dict[str, Path], *, as_json: bool) -> None:
    if as_json:
        say_json({**{role: str(path) for role, path in paths.items()}, "texts": texts})
        return
    for case, text in zip(suite.cases, texts, strict=True):
        outcomes = "".join(f", {turn.expect_outcome}" for turn in case.turns)
        say(f"{case.name}, {case.steps} steps{outcomes}: {text!r}")
    command = join_command(["tokmote", "replay", str(paths["suite"])])
    say(f"Wrote {', '.join(map(str, paths.values()))}. Next: {command}")


def _conversations(messages: list[str]) -> dict[str, list[TurnSpec]]:
    """Return a case for each sentence, with the results that follow it."""
    cases: list[list[TurnSpec]] = []
    for text, is_result in map(read_input, messages):
        if not is_result:
            cases.append([TurnSpec(text=text)])
        elif cases:
            cases[-1].append(TurnSpec(result=text))
        else:
            raise InputError("The first --prompt is a result, of no call. Start with a sentence.")
    if not cases:
        raise InputError("There is nothing to record. Give each sentence with --prompt.")
    return {f"prompt {number}": turns for number, turns in enumerate(cases, start=1)}


def _record_assistant(
    file: Path, messages: list[str], paths: dict[str, Path], keep: int, *, as_json: bool
) -> None:
    assistant = read_assistant(file)
    for source, output in itertools.product(assistant.files, paths.values()):
        require_distinct(source, output)
    conversations = _conversations(messages or [example.text for example in assistant.examples])
    compiled, model = load_assistant(assistant), load_model(assistant.model)
    made, cases = record_assistant(model.name, compiled, model, conversations, paths["suite"], keep)
    cases = [{**case, "logits": {"trace": paths["trace"].name}} for case in cases]
    suite = _suite_of(cases, model.name, assistant.model, paths)
    compiled.vocab.save(paths["vocab"])
    write_bytes(paths["assistant"], compiled.image)
    made.trace.save(paths["trace"])
    write_suite(paths["suite"], suite)
    texts = ["\n".join(turn.expect_text or "" for turn in case.turns) for case in suite.cases]
    _report(suite, texts, paths, as_json=as_json)


def record(
    context: typer.Context,
    model: Annotated[
        str | None, typer.Argument(help="A GGUF, model folder, hub name or sample; or .npy rows.")
    ] = None,
    assistant: AssistantOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The suite; its other files go beside it.")
    ] = Path("recorded.toml"),
    prompt: Annotated[
        list[str] | None, typer.Option("--prompt", "-p", help="A message; one case for each.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Leave the chat template out.")] = False,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_STEPS, help=f"The most for a case. [default: {_STEPS}, or every row]"
        ),
    ] = None,
    image: Annotated[Path | None, typer.Option(help="A picture, for a vision model.")] = None,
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
    seed: constraints.SeedOption = None,
    temp: constraints.TempOption = None,
    settings: constraints.SetOption = None,
    keep: Annotated[
        int, typer.Option(min=1, help="How many of each row's best logits to store.")
    ] = recording.KEPT_LOGITS,
    vocab: Annotated[str | None, typer.Option(help=f"For .npy rows. {VOCAB_HELP}")] = None,
    scale: Annotated[float | None, typer.Option(help="Of integer .npy rows.")] = None,
    zero_point: Annotated[int | None, typer.Option(help="Of integer .npy rows.")] = None,
    dtype: Annotated[str | None, typer.Option(help="bfloat16, for its bits in .npy rows.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite those files.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Record a model's logits as a trace, with a suite that replays it."""
    paths = _output_paths(output, for_assistant=assistant is not None, force=force)
    prompts = [constraints.valid_text(text) for text in prompt or ()]
    if assistant:
        refuse_other_options(context, _ALLOWED_WITH_ASSISTANT)
        _record_assistant(assistant, prompts, paths, keep, as_json=as_json)
        return
    if model is None:
        raise InputError("There is nothing to record from. Name a model, or give --assistant FILE.")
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
    sampler = constraints.sampler_options(settings, seed=seed, temp=temp)
    types = {"dtype": dtype, "scale": scale, "zero_point": zero_point}
    is_npy = model.lower().endswith(".npy")
    misplaced = (
        constraints.given(image=image) if is_npy else constraints.given(vocab=vocab, **types)
    )
    for name in misplaced:
        raise InputError(f"--{name.replace('_', '-')} does not apply to {model}. Leave it out.")
    if is_npy:
        inputs = _from_npy(Path(model), vocab, prompts, recipe, steps or MAX_STEPS, **types)
    else:
        inputs = _from_model(model, image, prompts, raw, recipe, steps or _STEPS)

    # With any expect_end, a case stops when its turn ends. _with_outcome() removes the key.
    shared: dict[str, Any] = {"sampler": sampler, "expect_end": "truncated"}
    if recipe := inputs.recipe:
        shared |= {recipe.kind: recipe.text, "options": dict(recipe.options)}
    cases = [{**case, **shared} for case in inputs.cases]
    specs = map(CaseSpec.model_validate, cases)
    made = recording.record(inputs.name, inputs.next_logits, inputs.vocab, specs, output, keep)
    trace = paths["trace"].name
    done = [_with_outcome(*pair, trace) for pair in zip(cases, made.transcripts, strict=True)]
    suite = _suite_of(done, inputs.name, vocab or model, paths)
    inputs.vocab.save(paths["vocab"])
    made.trace.save(paths["trace"])
    write_suite(output, suite)
    texts = [b"".join(each.texts).decode(errors="replace") for each in made.transcripts]
    _report(suite, texts, paths, as_json=as_json)
