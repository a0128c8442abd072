"""The Granite suite is what it claims to be: a real model's own prompts, marker and tool calls."""

import dataclasses
import functools
import json

import jsonschema
import pytest

import tokmote
from tests.support import vocabs
from tokmote.models.chat_source import read_chat_template
from tokmote.models.chat_template import ChatTemplate
from tokmote.models.llama_sampler import LlamaGrammar, LlamaSampler
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.play import play_on_host

TOOLS = json.loads((BUNDLED / "tools/home.json").read_text())
MARKER = 100_270  # <tool_call>, in the model's tokenizer.json
MESSAGES = {
    "a call": "Set the hall light to level 30.",
    "a sampled call": "Set a 5 minute timer for my tea.",
    "an overruled level": "Set the kitchen light to level 150.",
    "no call": "What is the capital of France?",
    "an overruled room in GBNF": "Set the garage light to level 20.",
}
CALLING = [name for name in MESSAGES if name != "no call"]


@functools.cache
def suite():
    return load_suite(BUNDLED / "granite.toml")


def case_named(name):
    return next(case for case in suite().cases if case.spec.name == name)


@functools.cache
def played(name):
    return play_on_host(suite().vocab, case_named(name))


def parsed(transcript):
    parser = tokmote.Parser("hermes", TOOLS)
    parser.feed(b"".join(transcript.texts))
    parser.finish()
    return parser.message


def validate(call):
    (tool,) = (tool for tool in TOOLS if tool["name"] == call["function"]["name"])
    jsonschema.validate(json.loads(call["function"]["arguments"]), tool["parameters"])


def test_its_logits_are_the_models_own_in_under_1_mb():
    assert suite().vocab.size == 100_352
    assert suite().logits_kind == "logits recorded from ibm-granite/granite-4.0-350m"
    assert (BUNDLED / "traces/granite.tkt").stat().st_size < 1_000_000


def test_each_prompt_is_what_the_models_template_renders():
    source = read_chat_template("granite")
    tools = [{"type": "function", "function": tool} for tool in TOOLS]
    rendered = {
        name: ChatTemplate(source).render(
            [{"role": "user", "content": message}], prompt=True, tools=tools
        )
        for name, message in MESSAGES.items()
    }
    assert {case.spec.name: case.spec.text for case in suite().cases} == rendered
    assert tokmote.detect_format(source).format == "hermes"


@pytest.mark.parametrize("name", CALLING)
def test_the_model_chooses_the_marker_freely_and_that_fires_the_grammar(name):
    assert vocabs.pieces(suite().vocab)[MARKER] == b"<tool_call>"
    assert case_named(name).rows.row(0).logits.argmax() == played(name).steps[0].token == MARKER
    assert {step.channel for step in played(name).steps} == {"call"}
    word = 9906  # Hello
    with tokmote.connect("host", suite().vocab) as device:
        device.set_sampler(temp=0)
        device.set_grammar(case_named(name).grammar)
        device.accept(word)
        device.accept(MARKER)
        with pytest.raises(tokmote.Error, match="grammar"):
            device.accept(word)


@pytest.mark.parametrize("name", CALLING)
def test_each_call_parses_back_and_validates(name):
    (call,) = parsed(played(name))["tool_calls"]
    validate(call)
    assert played(name).turn.end_reason == "complete"


@pytest.mark.parametrize("name", ["an overruled level", "an overruled room in GBNF"])
def test_without_the_grammar_the_call_would_be_invalid(name):
    unconstrained = play_on_host(suite().vocab, dataclasses.replace(case_named(name), grammar=None))
    (call,) = parsed(unconstrained)["tool_calls"]
    with pytest.raises(jsonschema.ValidationError):
        validate(call)


@pytest.mark.parametrize("name", MESSAGES)
def test_llama_cpp_samples_the_same_tokens_under_a_lazy_gbnf_of_the_tools(name):
    case, vocab = case_named(name), vocabs.llama("granite")
    gbnf = (BUNDLED / "grammars/home-hermes.gbnf").read_text()
    theirs = LlamaSampler(vocab, case.sampler, LlamaGrammar(vocab, gbnf, tokens=[MARKER]))
    for number, step in enumerate(played(name).steps):
        assert theirs.sample(case.rows.row(number).logits) == step.token
        theirs.accept(step.token)


def test_one_turn_ends_with_no_call():
    transcript = played("no call")
    assert case_named("no call").grammar is not None
    assert transcript.turn.end_reason == "no_call"
    assert transcript.steps[-1].token in suite().vocab.end_tokens
    assert {step.channel for step in transcript.steps} == {"content"}
    assert parsed(transcript).keys() == {"role", "content"}
