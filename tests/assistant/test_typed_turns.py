"""The structs that the C reader fills hold what Python's parser reads from the same text."""

import json
import random
from dataclasses import replace

import pytest

import tokmote
from tests.support.typed import CallReader, Values, random_tools, same
from tests.support.walks import Walker, calls_in, json_vocab
from tokmote.formats.protocol import Status
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS

LISTS_FOR_A_FORMAT, TURNS_FOR_A_LIST = 4, 175


def parsed(texts, tool_format, tools):
    """Making a parser is slow, so one reads all the turns, unless a call must start its text."""
    joined = texts if FORMATS[tool_format].is_bare else [b" Then: ".join(texts)]
    calls = (call for text in joined for call in calls_in(text, tool_format, tools))
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def count_agreeing(reader, tool_format, texts):
    """The one way for a turn to fail is a JSON text that outgrows its member."""
    read = []
    for text in texts:
        status, data = reader.read(text)
        if status == Status.ERR_SPACE and len(text) > 300:
            assert any("fail the turn" in note.fact for note in reader.typed.notes), text
        else:
            assert (status, bool(data)) == (Status.OK, True), text
            read.append((text, reader.typed.calls_in(data)))
    wanted = parsed([text for text, _ in read], tool_format, reader.typed.bounded)
    got = [(text, call) for text, calls in read for call in calls]
    for (text, call), expected in zip(got, wanted, strict=True):
        assert same(call, expected), text
    return len(read)


@pytest.mark.parametrize(("number", "tool_format"), [*enumerate(FORMATS)])
def test_random_calls(number, tool_format):
    agreed = 0
    for seed in range(number * LISTS_FOR_A_FORMAT, (number + 1) * LISTS_FOR_A_FORMAT):
        reader = CallReader(random_tools(seed), tool_format, parallel=seed % 4 == 0)
        values = Values(random.Random(seed))
        turns = (values.calls(reader.typed, tool_format) for _ in range(TURNS_FOR_A_LIST))
        texts = [write_calls(FORMATS[tool_format], calls).encode() for calls in turns]
        agreed += count_agreeing(reader, tool_format, texts)
    assert agreed * len(FORMATS) > 10_000


@pytest.mark.parametrize(("number", "tool_format"), [*enumerate(FORMATS)])
def test_random_walks_through_the_bounded_grammar(number, tool_format):
    """They find the spellings that no template writes."""
    vocab, layout = json_vocab(), replace(FORMATS[tool_format], reasoning=None)
    options = {"tool_choice": "required", "parallel": number % 3 == 0}
    tools = random_tools(100 + number)[:2]
    # Among keys of its own, a walk would never hit on a required one.
    if "additionalProperties" in repr(tools):
        options["key_order"] = "schema"
    reader = CallReader(tools, tool_format, **options)
    grammar = tokmote.Grammar.from_tools(reader.typed.bounded, vocab, layout, **options)
    walker = Walker(vocab, number)
    with tokmote.connect("host", vocab) as device:
        device.set_sampler(temp=0)
        texts = [walker.walk(device, grammar) for _ in range(4)]
    assert count_agreeing(reader, tool_format, texts)
