"""`uniqueItems`, `minProperties`, `maxProperties` and keys that need other keys."""

import itertools
import json

import jsonschema
import pytest

import tokmote
from tests.support.matcher import Matcher
from tests.support.objects import VOCAB, compiled, nulls, orders_of, text_of
from tests.support.schemas import FLAG, INT, NULL, TEXT, array, number, record

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DAYS = {"enum": ["mon", "tue", "wed"]}
KEY_ORDERS = ("any", "schema")

OBJECT_RULES = [
    {"minProperties": 1},
    {"minProperties": 3, "required": ["b"]},
    {"maxProperties": 0},
    {"maxProperties": 1},
    {"maxProperties": 2, "required": ["c"]},
    {"minProperties": 2, "maxProperties": 3},
    {"dependentRequired": {"a": ["c"], "d": ["a"]}},
    {"dependentRequired": {"a": ["b"], "b": ["a"]}, "minProperties": 2, "maxProperties": 2},
    {"dependentRequired": {"b": ["unlisted"], "c": ["d"]}, "required": ["c"]},
    {**DRAFT_7, "dependencies": {"d": ["a", "b"], "c": {"required": ["a"]}}},
    {"allOf": [{"minProperties": 2}, {"maxProperties": 2}, {"dependentRequired": {"a": ["d"]}}]},
    {"anyOf": [{"minProperties": 4}, {"maxProperties": 1}]},
    {"oneOf": [{"minProperties": 2}, {"maxProperties": 2}]},
    {"not": {"minProperties": 2, "maxProperties": 3}},
    {"not": {"dependentRequired": {"a": ["b"]}}},
    {"enum": [{}, {"a": None}, {"a": None, "b": None}], "minProperties": 1, "maxProperties": 1},
    {"enum": [{"a": None}, {"a": None, "b": None}], "dependentRequired": {"a": ["b"]}},
]


def is_valid(schema, text):
    return jsonschema.validators.validator_for(schema)(schema).is_valid(json.loads(text))


@pytest.mark.parametrize("key_order", KEY_ORDERS)
@pytest.mark.parametrize("rules", OBJECT_RULES, ids=json.dumps)
def test_objects_are_accepted_exactly_when_the_validator_does(rules, key_order):
    schema = nulls("abcd", additionalProperties=False) | rules
    matcher = Matcher(compiled(schema, key_order), VOCAB)
    for keys in orders_of("abcd"):
        in_order = key_order == "any" or list(keys) == sorted(keys)
        text = text_of(keys)
        assert matcher.accepts(text) == (in_order and is_valid(schema, text)), text
    assert matcher.dead_ends() == []


@pytest.mark.parametrize("key_order", KEY_ORDERS)
@pytest.mark.parametrize(("least", "most"), [(2, 2), (2, 4), (3, 4), (0, 3), (2, 99)])
def test_further_keys_count_once_towards_the_least_and_always_towards_the_most(
    least, most, key_order
):
    schema = nulls("ab", patternProperties={"^x$": NULL}, minProperties=least, maxProperties=most)
    matcher = Matcher(compiled(schema, key_order, whitespace=0), VOCAB)
    for keys in (each for n in range(6) for each in itertools.product("abx", repeat=n)):
        in_order = key_order == "any" or list(keys) == sorted(keys)
        once = keys.count("a") <= 1 and keys.count("b") <= 1
        valid = in_order and once and len(set(keys)) >= least and len(keys) <= most
        assert matcher.accepts(text_of(keys)) == valid, keys
    assert most > 4 or matcher.dead_ends() == []


def test_a_least_that_the_listed_keys_cannot_meet_invites_a_further_key():
    matcher = Matcher(compiled(nulls("a", minProperties=2)), VOCAB)
    assert [matcher.accepts(text_of(keys)) for keys in ("xa", "a", "xx")] == [True, False, False]


def test_a_least_counts_only_keys_whose_values_fit_within_the_nesting_limit():
    inner = nulls("xy", "x")
    grammar = compiled({**record([], a=FLAG, b=FLAG, c=inner), "minProperties": 2}, whitespace=0)
    matchers = [Matcher(grammar, VOCAB, nesting) for nesting in (2, 3)]
    assert [matcher.dead_ends() for matcher in matchers] == [[], []]
    deeper = compiled({**record([], a={"const": 1}, b=inner, c=inner), "minProperties": 2})
    assert Matcher(deeper, VOCAB, nesting=1).status != Matcher(deeper, VOCAB).status


@pytest.mark.parametrize("key_order", KEY_ORDERS)
@pytest.mark.parametrize(
    ("schema", "values"),
    [
        (array(DAYS), ["mon", "tue", "wed", "thu"]),
        (array(DAYS, minItems=2, maxItems=2), ["mon", "tue", "wed"]),
        (array({"type": ["boolean", "null"]}, minItems=1), [True, False, None]),
        (array({"enum": [1, 12, 1.0, 1.5, True]}), [1, 12, 1.0, 1.5, True]),
        (array({**INT, "minimum": 0, "exclusiveMaximum": 24}), [0, 1, 2, 23, 24]),
        (array(number(minimum=0, maximum=1, multipleOf=0.5)), [0, 0.5, 1, 0.25]),
        (array({"enum": [[1], [1, 1], {"a": 1}]}), [[1], [1, 1], {"a": 1}]),
        (array({"const": "on"}), ["on"]),
        (array(TEXT, maxItems=1), ["a", "b"]),
        ({"allOf": [array(TEXT), array(DAYS, maxItems=2)]}, ["mon", "tue", "wed"]),
        ({"enum": [[1, 1], [1, 2], [1, 1.0], [1, True]]}, [1, 2, 1.0, True]),
    ],
)
def test_unique_items_are_accepted_exactly_when_the_validator_does(schema, values, key_order):
    schema = {**schema, "uniqueItems": True}
    matcher = Matcher(compiled(schema, key_order), VOCAB)
    for items in (each for n in range(4) for each in itertools.product(values, repeat=n)):
        text = json.dumps(items)
        if "enum" not in schema or text in map(json.dumps, schema["enum"]):
            assert matcher.accepts(text) == is_valid(schema, text), text
    if "maximum" not in json.dumps(schema).lower():  # 24 hours have too many subsets to visit
        assert matcher.dead_ends() == []


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (array(TEXT, uniqueItems=True), "#/uniqueItems.*one finite set"),
        (array({**INT, "minimum": 0, "maximum": 999}, uniqueItems=True), "up to 256 numbers"),
        ({"allOf": [array(DAYS, prefixItems=[FLAG]), {"uniqueItems": True}]}, "#/allOf/1/unique"),
        (array(DAYS, uniqueItems="yes"), "#/uniqueItems.*true or false"),
        (array(DAYS, uniqueItems=True, minItems=4), "no value satisfies"),
        (array(DAYS, **{"not": {"uniqueItems": True}}), "#/not"),
        ({"type": "object", "minProperties": 2}, "#/minProperties.*could repeat"),
        (nulls("ab", minProperties=3, additionalProperties=False), "no value satisfies"),
        (nulls("ab", "ab", maxProperties=1), "no value satisfies"),
        (nulls("ab", minProperties=2, maxProperties=1), "no value satisfies"),
        ({"dependentRequired": {k: [k + "2"] for k in "abcdefg"}}, "over 64 ways"),
        ({"dependentRequired": {"a": {}}}, "#/dependentRequired/a.*an array"),
    ],
)
def test_what_cannot_be_enforced_is_refused_with_its_place(schema, message):
    with pytest.raises(tokmote.Error, match=message):
        compiled(schema)


@pytest.mark.parametrize(
    "rule",
    [
        {"uniqueItems": True},
        {"minProperties": 1},
        {"maxProperties": 1},
        {"dependentRequired": {"a": ["b"]}},
        {"dependencies": {"a": ["b"]}},
    ],
)
def test_an_ignored_keyword_gives_the_image_that_older_firmware_opens(rule):
    schema = {**nulls("ab"), "type": ["object", "array"], "items": DAYS}
    ignoring = compiled(schema | rule, "schema", ignore=list(rule))
    assert bytes(ignoring) == bytes(compiled(schema, "schema"))
    assert bytes(ignoring) != bytes(compiled(schema | rule, "schema"))
