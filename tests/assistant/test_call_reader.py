"""What the C reader puts in a struct, what it refuses, and what the grammar keeps from it."""

import math
import random
import struct
from decimal import Context, Decimal

import pytest

import tokmote
from tests.support import vocabs
from tests.support.schemas import FLAG, INT, NULL, TEXT, array, number, record
from tests.support.typed import CallReader
from tests.support.walks import accepts
from tokmote.formats.protocol import Status
from tokmote.support.errors import Error, InputError
from tokmote.toolcalls.call_writer import write_calls
from tokmote.toolcalls.formats import FORMATS
from tokmote.toolcalls.tool import Tool

BYTES = vocabs.toy()
BYTE = {**INT, "minimum": 0, "maximum": 255}


def reader_of(schema, tool_format="json", **options):
    return CallReader([Tool("f", None, schema)], tool_format, **options)


def call(arguments):
    return f'{{"name": "f", "arguments": {{{arguments}}}}}'


def grammar_of(reader, tool_format="json", **options):
    bounded = reader.typed.bounded
    grammar = tokmote.Grammar.from_tools(bounded, BYTES, tool_format, "required", **options)
    return lambda *calls: accepts(
        grammar, BYTES, write_calls(FORMATS[tool_format], [("f", each) for each in calls])
    )


def numerals():
    rng = random.Random(1)
    yield from ("0", "-0.0", "20.1", "1E+2", "5e-324", "2e-324", "3e-324", "0e999", "1e23")
    yield from ("1.7976931348623157e308", "2.2250738585072011e-308", "9007199254740993")
    yield from ("9007199254740995", "0.00000000000000000001e-289", "0.99999999999999999999")
    for _ in range(1000):
        whole, places = rng.randrange(10 ** rng.randint(1, 19)), rng.randrange(10**20)
        yield f"{whole}.{places:020}e{rng.randint(-289, 289)}"
        value = rng.uniform(1, 2 ** rng.randint(1, 52))
        tie = Context(prec=99).add(Decimal(value), Decimal(math.ulp(value) / 2))
        yield from (f"{tie:f}", f"{tie:f}1" if tie % 1 else f"{tie:f}")


def test_a_decimal_becomes_the_double_that_python_reads():
    reader = reader_of(record(x=number()))
    for text in numerals():
        assert reader.read(call(f'"x": {text}'))[1][8:] == struct.pack("<d", float(text)), text


@pytest.mark.parametrize(
    ("schema", "texts"),
    [
        (number(), ["1e309", "1.8e308", "1e99999", "01", "1.", ".5", "1e", "1e--0", "9" * 999, ""]),
        (BYTE, ["256", "-1", "1.0", "-", '"1"', "null", "[1]"]),
        ({**INT, "minimum": -128, "maximum": 127}, ["128", "-129", "-256"]),
        (FLAG, ["1", "null", '"true"', "truer"]),
        (
            TEXT,
            ["abc", r'"\ud83d"', r'"\udd14\ud83d"', r'"\ud83d\u0041"', r'"\u12"', r'"\q"', "{}"],
        ),
        ({"enum": ["on", "off"]}, ['"o"', '"onn"', "on", f'"{"on" * 129}"']),
        (array(BYTE), ["[1,]", "[,1]", "[1 2]", "[1}", "1"]),
        (record(a=BYTE), ['{"b": 1}', '{"a" 1}', '{"a": 1]', "[]"]),
        ({}, ["nul", "[1, 2"]),
    ],
)
def test_a_value_of_the_wrong_form_is_refused(schema, texts):
    reader = reader_of(record(x=schema))
    for text in texts:
        assert reader.read(call(f'"x": {text}')) == (Status.ERR_CALL, b""), text


@pytest.mark.parametrize("tool_format", FORMATS)
def test_no_call_is_given_unless_all_are_whole(tool_format):
    reader = reader_of(record(a=TEXT, b=array(BYTE)), tool_format, parallel=True)
    calls = [("f", {"a": "é", "b": [1]}), ("f", {"b": [], "a": "z"})]
    text, first = (write_calls(FORMATS[tool_format], calls[:count]) for count in (2, 1))
    assert reader.calls(text) == calls
    start, end = (text.index("é"), text.rindex("z"))
    for cut in range(start, end + 2):
        if not text[:cut].rstrip().startswith(first.removesuffix("\n</tool_call>")):
            assert reader.read(text[:cut]) == (Status.ERR_CALL, b""), text[:cut]
    assert reader.read(text[:end]) == reader.read(text + " and") == (Status.ERR_CALL, b"")


@pytest.mark.parametrize(
    ("tool_format", "text", "count"),
    [
        ("hermes", "", 0),
        ("hermes", "No tool fits.", 0),
        ("hermes", f"Sure: <tool_call>{call('')}</tool_call>", 1),
        ("json", f" \n{call('')}", 1),
        ("json", f"As in {call('')}", 0),
        ("json-array", "[ ]", 0),
        ("needle", "<tool_call>[]</tool_call>", 0),
        ("qwen3-coder", "<function=f>\n</function>", 1),
    ],
)
def test_calls_are_found_where_the_trigger_finds_them(tool_format, text, count):
    assert reader_of({}, tool_format).calls(text) == [("f", {})] * count


def test_a_struct_holds_flags_defaults_and_decoded_text():
    members = {
        "level": {**BYTE, "default": 30},
        "note": {"type": ["string", "null"], "maxLength": 1, "default": "é"},
        "inner": record([], on={**FLAG, "default": True}),
    }
    reader = reader_of(record([], **members))
    for written, held, decoded in [
        ("", "0000 001e 0000 0200c3a900000000 00 0001 00", {}),
        ('"level": 0, "note": null', "0000 0100 0001 0000000000000000 00 0001 00", None),
        (r'"note": "\ud83d\udd14"', "0000 001e 0100 0400f09f94940000 00 0001 00", {"note": "🔔"}),
        ('"inner": {"on": false}', "0000 001e 0000 0200c3a900000000 01 0100 00", None),
    ]:
        assert reader.read(call(written)) == (Status.OK, bytes.fromhex(held)), written
        assert decoded is None or reader.calls(call(written)) == [("f", decoded)]


def test_untyped_values_become_json_in_any_style():
    text = "<|tool_call_start|>[f(x={'it's': [True, None, -1.50, '\\x01\"']})]<|tool_call_end|>"
    _, data = reader_of(record(x={}), "lfm2").read(text)
    assert data[6:].rstrip(b"\0") == rb"""{"it's":[true,null,-1.50,"\u0001\""]}"""


@pytest.mark.parametrize(
    ("schema", "most", "more"),
    [
        (TEXT, "🔔" * 64, "🔔" * 65),
        ({**TEXT, "pattern": "^(ab)+$"}, "ab" * 32, "ab" * 33),
        ({**TEXT, "minLength": 100}, "🔔" * 164, "🔔" * 165),
        (array(FLAG), [True] * 8, [True] * 9),
        (array({**BYTE, "maximum": 11}, uniqueItems=True), [*range(12)], [*range(12), 0]),
        (INT, -(2**63), -(2**63) - 1),
        (INT, 2**63 - 1, 2**63),
    ],
)
def test_the_grammar_and_the_struct_share_a_default_bound(schema, most, more):
    reader = reader_of(record(x=schema))
    allows = grammar_of(reader)
    assert (allows({"x": most}), allows({"x": more})) == (True, False)
    fitting, excess = (write_calls(FORMATS["json"], [("f", {"x": x})]) for x in (most, more))
    assert reader.calls(fitting) == [("f", {"x": most})]
    assert reader.read(excess) in ((Status.ERR_SPACE, b""), (Status.ERR_CALL, b""))


@pytest.mark.parametrize("tool_format", ["hermes", "qwen3-coder", "lfm2"])
def test_they_share_the_bound_on_parallel_calls(tool_format):
    reader = reader_of({}, tool_format, parallel=True)
    allows = grammar_of(reader, tool_format, parallel=True)
    assert [allows(*[{}] * count) for count in (1, 4, 5)] == [True, True, False]
    five = write_calls(FORMATS[tool_format], [("f", {})] * 5)
    assert reader.read(five) == (Status.ERR_SPACE, b"")


def test_between_tags_an_untyped_string_never_looks_like_another_value():
    reader = reader_of(record(x={"anyOf": [TEXT, BYTE]}, y=TEXT), "glm4.5")
    allows = grammar_of(reader, "glm4.5")
    assert [allows({"x": x, "y": "999"}) for x in ("999", "[a", "None")] == [False] * 3
    for x in (12, "12 Main St", "007", "2026-01-05", '"quoted"', " 5"):
        arguments = {"x": x, "y": "999"}
        assert allows(arguments)
        assert reader.calls(write_calls(FORMATS["glm4.5"], [("f", arguments)])) == [
            ("f", arguments)
        ]


def test_a_json_text_is_never_cut_short():
    reader = reader_of(record(x={}))
    assert reader.calls(call(f'"x": "{"a" * 1021}"')) == [("f", {"x": "a" * 1021})]
    assert reader.read(call(f'"x": "{"a" * 1022}"')) == (Status.ERR_SPACE, b"")


def test_deep_nesting_is_typed_as_far_as_the_reader_goes():
    schema, value = BYTE, 7
    for _ in range(12):
        schema, value = record(a=schema), {"a": value}
    reader = reader_of(schema)
    assert reader.calls(write_calls(FORMATS["json"], [("f", value)])) == [("f", value)]
    assert [note.path for note in reader.typed.notes] == ["f" + ".a" * 8]


def test_an_enum_may_have_many_values_or_long_ones():
    values = [f"v{number}" for number in range(300)]
    reader = reader_of(record(x={"enum": values}, y={"enum": ["a" * 256]}))
    arguments = {"x": "v299", "y": "a" * 256}
    assert reader.calls(write_calls(FORMATS["json"], [("f", arguments)])) == [("f", arguments)]


@pytest.mark.parametrize(
    ("schema", "fact"),
    [
        (TEXT, "at most 64 characters"),
        (array(FLAG), "at most 8 items"),
        ({"anyOf": [BYTE, FLAG]}, "arrives as JSON text"),
        ({"$ref": "#"}, "contains itself"),
        ({**INT, "minimum": 0, "maximum": 2**64}, "over 64 bits"),
        ({**INT, "minimum": 10**25}, "over 64 bits"),
        ({**BYTE, "default": 300}, "default, 300, that its schema does not allow"),
    ],
)
def test_what_the_schema_did_not_ask_for_is_noted(schema, fact):
    plain = {"y": {**TEXT, "format": "date"}, "z": {"anyOf": [BYTE, NULL], "default": None}}
    [note] = reader_of(record([], x=schema, **plain)).typed.notes
    assert note.path == "f.x"
    assert fact in note.fact


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(x={**TEXT, "maxLength": 20_000}), "'f.x' would take 80,004 bytes.*lower maxLength"),
        (record([], x={**TEXT, "default": "a" * 300}), "#/properties/x/default.*does not fit"),
        (record(**{"k" * 256: FLAG}), "over 255 bytes"),
        (record(x={"enum": [f"v{n}" for n in range(3000)]}), "bytes of descriptors"),
    ],
)
def test_what_cannot_be_typed_is_refused(schema, message):
    with pytest.raises(InputError, match=message):
        reader_of(schema)


@pytest.mark.parametrize("data", [b"\0", b"\x01\0", b"\0\x02"])
def test_bytes_of_another_tool_list_are_refused(data):
    with pytest.raises(Error, match="do not fit these tools"):
        reader_of(record(x={"enum": ["a", "b"]})).typed.calls_in(data)


def test_descriptors_that_lead_out_of_bounds_are_refused():
    reader = reader_of(record([], x={**array(BYTE), "default": [1]}))
    good = reader.typed.descriptors
    member = 2 * (26 + 2 * 10)  # past the header, and the rows of the call and the tool
    assert struct.unpack_from("<H", good, member) == (8,)  # an array
    for at in (0, member - 2 * 21, *range(member, member + 20, 2)):
        assert reader.open(good[:at] + b"\xf0\x7f" + good[at + 2 :]) == Status.ERR_IMAGE, at
    assert {reader.open(good[:size]) for size in range(len(good) - 1)} == {Status.ERR_IMAGE}
