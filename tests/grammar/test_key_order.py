"""Keys in any order: each at most once, the required ones all present, and no dead end."""

import itertools
import json
import random

import jsonschema
import pytest

import tokmote
from tests.support.core import lib
from tests.support.matcher import Matcher
from tests.support.objects import VOCAB, compiled, nulls, orders_of, text_of
from tests.support.schemas import FLAG, INT, NULL, TEXT, array, record, tool
from tests.support.walks import accepts, calls_in
from tokmote.grammar.writer import GRAMMAR_IMAGE

NAMES = ["a", "ab", "abc", "b", "", "é"]  # with prefixes of one another


@pytest.mark.parametrize("count", range(1, 7))
def test_exactly_the_valid_objects_are_accepted_over_every_order_subset_and_repeat(count):
    names = NAMES[:count]
    for required in ([], names[1::2], names):
        schema = nulls(names, required, additionalProperties=False)
        matcher = Matcher(compiled(schema), VOCAB)
        for keys in orders_of(names):
            assert matcher.accepts(text_of(keys)) == (set(required) <= set(keys)), keys
            for key in (*keys, "c") if count < 6 or not required else ():
                assert not matcher.accepts(text_of([*keys, key])), (keys, key)
        assert matcher.dead_ends() == []


def test_a_comma_or_a_prefix_is_masked_once_no_unseen_key_can_complete_it():
    matcher = Matcher(compiled(nulls(["level", "lever", "room"])), VOCAB)
    for taken, refused in (
        ('{"level":null,"leve', "l"),
        ('{"lever":null,"level":null,"', "l"),
        ('{"room":null,"lever":null,"level":null', ","),
    ):
        assert matcher.first_refusal(taken + refused) == (len(taken), lib.TKM_ERR_FORBIDDEN)


def test_further_keys_come_anywhere_and_never_stand_for_a_listed_one():
    schema = nulls(["a", "ab"], ["ab"], additionalProperties=NULL)
    matcher = Matcher(compiled(schema), VOCAB)
    for keys in itertools.product(["a", "ab", "abc", "x"], repeat=4):
        valid = keys.count("ab") == 1 and keys.count("a") <= 1
        assert matcher.accepts(text_of(keys)) == valid, keys
    assert not matcher.accepts('{"ab":null,"a":null,"\\u0061":null}')


def test_each_open_object_has_its_own_keys():
    matcher = Matcher(compiled(record(["v"], v=FLAG, w=FLAG, next={"$ref": "#"})), VOCAB)
    assert matcher.accepts('{"w":true,"next":{"next":{"v":true},"w":true,"v":true},"v":true}')
    assert not matcher.accepts('{"w":true,"next":{"v":true},"v":true,"w":true}')
    assert not matcher.accepts('{"v":true,"next":{"w":true}}')
    assert not matcher.accepts('{"next":{"v":true}}')


def test_the_key_that_tells_options_apart_may_come_last():
    options = [record(kind={"const": k}, size=size, on=FLAG) for k, size in enumerate((INT, TEXT))]
    schema = {"anyOf": options}
    matcher, validator = Matcher(compiled(schema), VOCAB), jsonschema.Draft202012Validator(schema)
    for kind, size in itertools.product((0, 1), (5, "s")):
        for members in orders_of([("kind", kind), ("size", size), ("on", True)]):
            assert matcher.accepts(json.dumps(dict(members))) == validator.is_valid(dict(members))


def test_a_constant_object_comes_in_any_order_and_a_constant_array_does_not():
    matcher = Matcher(compiled({"const": {"a": [1, 2], "b": None}}), VOCAB)
    assert matcher.accepts('{"b":null,"a":[1,2]}')
    assert not matcher.accepts('{"b":null,"a":[2,1]}')


@pytest.mark.parametrize("count", [14, 15, 16, 31, 40, 500])
def test_any_number_of_keys_works_within_the_reported_limits(count):
    rng, names = random.Random(count), [f"k{n}" for n in range(count)]
    required = names[::3]
    grammar = compiled(nulls(names, required))
    assert len(bytes(grammar)) < 600 + 50 * count
    matcher = Matcher(grammar, VOCAB)
    for _ in range(5):
        keys = rng.sample(names, count)
        assert matcher.accepts(text_of(keys))
        assert matcher.first_refusal(text_of([*keys, keys[0]]))[0] == len(text_of(keys)) - 1
        for key in rng.sample(keys, 5):
            assert matcher.accepts(text_of(k for k in keys if k != key)) == (key not in required)
            assert not matcher.accepts(text_of([*required, key, key]))


def test_more_keys_than_an_image_can_track_are_refused():
    with pytest.raises(tokmote.Error, match=r"1,901 keys in any order.*at most 1,900"):
        compiled(nulls(map(str, range(1901))))


INNER = nulls("xy", "x")
DEEP = record(["p"], p=INNER, q=NULL)
NESTED = {
    "optional": record([], a=NULL, b=INNER, bb=DEEP),
    "required": record(["b"], a=NULL, b=INNER, bb=DEEP),
    "recursive": record([], a=NULL, next={"$ref": "#"}),
    "in arrays": array(record([], a=array(INNER), b=DEEP)),
    "with cells": record(
        [], a=NULL, b=record(["x"], x=NULL, **dict.fromkeys("ABCDEFGHIJKLMNOP", False))
    ),
}


@pytest.mark.parametrize("name", NESTED)
def test_the_nesting_limit_never_leads_to_a_dead_end(name):
    grammar = compiled(NESTED[name], whitespace=0)
    matchers = [Matcher(grammar, VOCAB, nesting) for nesting in range(1, 7)]
    started = [matcher for matcher in matchers if matcher.status == lib.TKM_OK]
    assert len(started) >= 3
    for matcher in started:
        assert matcher.dead_ends() == []


def test_a_recursive_object_takes_one_level_for_each_bracket():
    text = '{"next":' * 5 + '{"a":null}' + "}" * 5
    grammar = compiled(NESTED["recursive"])
    assert [Matcher(grammar, VOCAB, nesting).accepts(text) for nesting in (5, 6)] == [False, True]


@pytest.mark.parametrize(
    "schema", [record(a=INT), {"type": "object"}, array(record([], a=record(b=TEXT))), True]
)
def test_an_image_has_key_sets_only_where_there_is_an_order_to_choose(schema):
    assert bytes(compiled(schema)) == bytes(compiled(schema, "schema"))
    assert "GATE" in GRAMMAR_IMAGE.parse(bytes(compiled(record(x=schema, y=NULL))), "")


@pytest.mark.parametrize("tool_format", ["json", "qwen3-coder"])
def test_a_tool_keeps_an_earlier_optional_argument_that_comes_after_a_later_one(tool_format):
    tools = [tool("light", record([], brightness=INT, color=TEXT))]
    call = {
        "json": '{"name": "light", "arguments": {"color": "red", "brightness": 30}}',
        "qwen3-coder": "<tool_call>\n<function=light>\n<parameter=color>\nred\n</parameter>\n"
        "<parameter=brightness>\n30\n</parameter>\n</function>\n</tool_call>",
    }[tool_format]
    assert accepts(tokmote.Grammar.from_tools(tools, VOCAB, tool_format), VOCAB, call)
    (function,) = calls_in(call.encode(), tool_format, tools)
    assert json.loads(function["arguments"]) == {"color": "red", "brightness": 30}
    in_order = tokmote.Grammar.from_tools(tools, VOCAB, tool_format, key_order="schema")
    assert not accepts(in_order, VOCAB, call)


def test_a_tool_with_40_optional_keys_is_under_8_kib_and_runs_on_the_smallest_board():
    kinds = [FLAG, TEXT, {**INT, "minimum": 0, "maximum": 100}, {"enum": ["low", "high"]}]
    values = [True, "x", 100, "low"]
    names = [f"{word}_{n}" for n in range(10) for word in ("enable", "label", "level", "mode")]
    tools = [tool("set", record([], **dict(zip(names, kinds * 10, strict=True))))]
    grammar = tokmote.Grammar.from_tools(tools, VOCAB)
    assert len(bytes(grammar)) < 8 * 1024
    arguments = dict(random.Random(1).sample(list(zip(names, values * 10, strict=True)), 40))
    call = f"<tool_call>{json.dumps({'name': 'set', 'arguments': arguments})}"
    with tokmote.connect("qemu:hifive1", VOCAB, flashed=[grammar]) as device:
        device.set_grammar(grammar)
        for token in call[:-2].encode():
            device.accept(token)
        assert {ord("}"), ord(",")} & set(device.allowed()) == {ord("}")}
        for token in b"}}</tool_call>":
            device.accept(token)
        assert device.turn.end_reason == "complete"


def test_too_few_frames_for_the_seen_keys_is_a_status_and_not_a_smaller_mask():
    names = [f"k{n}" for n in range(100)]
    grammar = compiled({"anyOf": [nulls(names, names[start::3]) for start in range(3)]})
    tight = Matcher(grammar, VOCAB, alternatives=3)
    assert tight.first_refusal(text_of(names[::-1]))[1] == lib.TKM_ERR_ALTERNATIVES
    assert Matcher(grammar, VOCAB).accepts(text_of(names[::-1]))


@pytest.mark.parametrize(
    ("tag", "offset", "half"),
    [
        ("GATE", 0, 0x3FFF),  # its key set
        ("GATE", 2, 0xFFFE),  # its target
        ("GATE", 6, 0xFFFF),  # its count of keys
        ("KSET", 0, 3),  # more required keys than listed
        ("KSET", 2, 15),  # more keys than the cells hold
        ("KSET", 8, 128),  # cells
        ("KSET", 10, 0xFFFE),  # the cells' state
    ],
)
def test_an_index_out_of_range_is_refused_on_opening(tag, offset, half):
    sections = GRAMMAR_IMAGE.parse(bytes(compiled(nulls("ab"))), "")
    damaged = sections[tag][:offset] + half.to_bytes(2, "little") + sections[tag][offset + 2 :]
    grammar = tokmote.Grammar(GRAMMAR_IMAGE.build(sections | {tag: damaged}))
    with tokmote.connect("host", VOCAB) as device, pytest.raises(tokmote.Error, match="malformed"):
        device.set_grammar(grammar)


def test_firmware_that_lacks_the_sections_refuses_the_image_and_the_host_gives_the_remedy():
    """Renaming them keeps their case, and makes them as unknown here as they are there."""
    sections = GRAMMAR_IMAGE.parse(bytes(compiled(nulls("ab"))), "")
    renamed = {tag.replace("GATE", "GAT2"): data for tag, data in sections.items()}
    with (
        tokmote.connect("host", VOCAB) as device,
        pytest.raises(tokmote.Error, match=r"newer than the firmware.*key_order='schema'"),
    ):
        device.set_grammar(tokmote.Grammar(GRAMMAR_IMAGE.build(renamed)))


def test_an_unknown_key_order_is_refused():
    with pytest.raises(tokmote.Error, match=r"key_order is 'Any'.*any"):
        compiled(INT, "Any")
