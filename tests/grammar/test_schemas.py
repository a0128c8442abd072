import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import (
    EXACT_SCHEMAS,
    FLAG,
    INT,
    SCHEMAS,
    TEXT,
    array,
    judge,
    number,
    record,
    ten_tools,
)
from tests.support.walks import (
    Walker,
    accepts,
    assert_same_masks,
    client_with_just_its_needs,
    json_vocab,
)
from tokmote.boards.board import FIRMWARE
from tokmote.device.reference import HOST_LIMITS
from tokmote.grammar.sizing import STRUCTS_SIZE, sizing_of
from tokmote.toolcalls.formats import FORMATS

# A walk leans to these, and would seldom find a required key, or an address's @, by chance.
VOCAB = json_vocab('"a"', '"b"', '"x"', "}@a", "]@a")
WALKED = SCHEMAS + EXACT_SCHEMAS
WALKS_EACH = -(-10_000 // len(WALKED))
Validator = jsonschema.Draft202012Validator


def compiled(schema, **options):
    return tokmote.Grammar.from_json_schema(schema, VOCAB, **options)


@pytest.mark.parametrize("index", range(len(WALKED)))
def test_every_walk_ends_in_a_valid_value(index):
    schema, checked = WALKED[index], Validator.FORMAT_CHECKER.checkers
    assert {"date", "time", "date-time", "uuid", "hostname", "ipv6", "uri"} <= checked.keys()
    validator, is_valid = Validator(schema, format_checker=Validator.FORMAT_CHECKER), judge(schema)
    grammars = [compiled(schema, key_order=order) for order in ("schema", "any")]
    walker = Walker(VOCAB, index)
    with tokmote.connect("host", VOCAB) as device:
        device.set_sampler(temp=0)
        for walk in range(WALKS_EACH):
            text = walker.walk(device, grammars[walk % 2]).decode()
            if index < len(SCHEMAS):
                validator.validate(json.loads(text))
            else:
                assert is_valid(text), text


@pytest.mark.parametrize(
    "schema",
    [
        {**INT, "minimum": -130, "exclusiveMaximum": 107},
        {**INT, "exclusiveMinimum": 9.5},
        number(minimum=-1.25, maximum=10.5),
        number(exclusiveMinimum=0, exclusiveMaximum=0.75),
        number(exclusiveMaximum=-0.5),
    ],
)
def test_a_range_takes_exactly_the_numbers_that_the_validator_does(schema):
    grammar = compiled(schema)
    numbers = [
        *range(-140, 140, 1),
        *([n / 8 for n in range(-99, 99, 2)] if "number" in schema["type"] else []),
    ]
    for value in numbers:
        assert accepts(grammar, VOCAB, json.dumps(value)) == Validator(schema).is_valid(value), (
            value
        )


def test_keys_follow_the_schema_and_whitespace_is_one_space_unless_widened():
    schema = record(["b"], a=INT, b=array(INT))
    texts = ('{"b":[1,2]}', '{ "a" : 1 , "b" : [ ] }', '{"b":[],"a":1}', '{"b":  []}', '{\n"b":[]}')
    assert [accepts(compiled(schema), VOCAB, t) for t in texts] == [True, True, False, False, False]
    assert accepts(compiled(schema, whitespace=3), VOCAB, '{\n  "b":[]}')
    assert not accepts(compiled(schema, whitespace=0), VOCAB, '{"b": []}')


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a={"contains": INT}), "#/properties/a/contains: 'contains' cannot be"),
        (record(**{"a/b": array(INT, uniqueItems=True)}), "#/properties/a~1b/uniqueItems"),
        ({**TEXT, "pattern": r"(a)\1"}, "#/pattern.*back-references"),
        ({**TEXT, "maxLenght": 3}, "Did you mean 'maxLength'"),
        (record(a={**INT, "minimum": 3, "maximum": 2}), "#/properties/a: no value satisfies"),
        ({**INT, "exclusiveMinimum": 1, "exclusiveMaximum": 2}, "no value satisfies"),
        ({**TEXT, "pattern": "^a{5}$", "maxLength": 4}, "no value satisfies"),
        (record(self={"$ref": "#"}), "no value satisfies"),
        (False, "no value satisfies"),
        (array(INT, minItems=3, maxItems=2), "no value satisfies"),
        (record(a={**INT, "required": True}), "#/properties/a/required"),
        ({"$ref": "#"}, "refers to itself"),
        ({"$ref": "other.json"}, "not a pointer into this schema"),
        ({"$ref": "#/$defs/gone"}, "points to nothing"),
        ({"type": "intger"}, "no type 'intger'"),
        ({"name": "n", "schema": INT}, "holds one under 'schema'"),
        ({**TEXT, "pattern": "^[ab]*a[ab]{30}$"}, "too large an automaton"),
    ],
)
def test_refusals_say_where(schema, message):
    with pytest.raises(tokmote.Error, match=message):
        compiled(schema)


def test_an_ignored_keyword_leaves_the_others_in_force():
    grammar = compiled(array(FLAG, uniqueItems=True, maxItems=2), ignore=["uniqueItems"])
    assert accepts(grammar, VOCAB, "[true,true]")
    assert not accepts(grammar, VOCAB, "[true,true,true]")


def test_bytes_with_no_token_are_refused_if_needed_and_never_a_dead_end():
    vocab = vocabs.real("smollm2")  # which has no token for F1 or F2
    with pytest.raises(tokmote.Error, match="bytes that the vocabulary has no token for"):
        tokmote.Grammar.from_json_schema({"const": "\U00040000"}, vocab)
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(tokmote.Grammar.from_json_schema({"enum": ["a\U00040000", "b"]}, vocab))
        device.accept(*device.tokenize('"'))
        assert device.allowed() == device.tokenize("b")


def test_a_control_token_is_not_text_inside_a_string():
    vocab = vocabs.toy(specials=("<|endoftext|>", "<|im_start|>"))
    with tokmote.connect("host", vocab) as device:
        device.set_grammar(tokmote.Grammar.from_json_schema(TEXT, vocab))
        device.accept(ord('"'))
        assert ord("<") in device.allowed()
        assert 257 not in device.allowed()


def test_threads_compile_the_same_images():
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda schema: bytes(compiled(schema)), SCHEMAS[:30] * 2))
    assert together == [bytes(compiled(schema)) for schema in SCHEMAS[:30]] * 2


def assert_runs_within_its_needs(grammar, walks):
    """Returns the needs. With just those limits, every mask is that of the host's large ones."""
    limited, walker = client_with_just_its_needs(grammar, VOCAB), Walker(VOCAB, 0)
    with tokmote.connect("host", VOCAB) as device:
        for _ in range(walks):
            walker.walk(device, grammar)
            assert_same_masks(limited, VOCAB, grammar, walker.tokens)
    return sizing_of(bytes(grammar), nesting=HOST_LIMITS.nesting)


def test_the_reported_limits_are_enough():
    for schema in WALKED:
        for key_order in ("schema", "any"):
            assert_runs_within_its_needs(compiled(schema, key_order=key_order), walks=1)


def test_ambiguity_that_grows_is_reported_as_a_lower_bound():
    grammar = tokmote.Grammar.from_gbnf('root ::= ("a" | "aa"){900}', VOCAB)
    assert not sizing_of(bytes(grammar)).complete


def test_the_reported_size_of_the_structs_is_the_compilers():
    source = '#include "tokmote/grammar.h"\nint size = sizeof(tkm_grammar) + sizeof(tkm_matcher);'
    command = [
        "arm-none-eabi-gcc",
        f"-I{FIRMWARE}/include",
        "-ffreestanding",
        "-S",
        "-o-",
        "-xc",
        "-",
    ]
    assembly = subprocess.check_output(command, input=source, text=True)
    assert re.findall(r"\.word\s+(\d+)", assembly) == [str(STRUCTS_SIZE)]


@pytest.mark.parametrize("tool_format", FORMATS)
def test_ten_tools_fit_in_16_kib_of_image_and_2_kib_of_state(tool_format):
    budget = {"reasoning_budget": 0} if FORMATS[tool_format].reasoning else {}
    grammar = tokmote.Grammar.from_tools(ten_tools(), VOCAB, tool_format, "required", **budget)
    needs = assert_runs_within_its_needs(grammar, walks=3)
    assert len(bytes(grammar)) <= 16 * 1024
    assert needs.complete
    assert needs.ram <= 2048
