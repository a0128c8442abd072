"""Which texts each keyword takes. `jsonschema` says which are valid."""

import itertools
import json
import random

import pytest
import regex

import tokmote
from tests.support.schemas import FLAG, INT, NULL, TEXT, array, judge, number, record, tool
from tests.support.walks import Walker, accepts, calls_in, json_vocab
from tokmote.grammar.schema.location import Location
from tokmote.grammar.schema.reader import Reader
from tokmote.regex.properties import property_named
from tokmote.toolcalls.formats import FORMATS as TOOL_FORMATS

VOCAB = json_vocab()
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
SCALARS = [None, True, False, -1, 0, 2, 3, 1.5, "", "a", "ab", "a\n", "7"]


def compiled(schema, **options):
    return tokmote.Grammar.from_json_schema(schema, VOCAB, **options)


def taken(schema, values, **options):
    grammar = compiled(schema, **options)
    return [v for v in values if accepts(grammar, VOCAB, json.dumps(v, ensure_ascii=False))]


def assert_exact(schema, values, **options):
    is_valid = judge(schema)
    valid = [value for value in values if is_valid(json.dumps(value))]
    assert 0 < len(valid) < len(values)
    assert taken(schema, values, **options) == valid


def objects(keys, values=(1, "a")):
    """Every object whose keys are some of `keys`, in that order."""
    choices = itertools.product([..., *values], repeat=len(keys))
    return [{k: v for k, v in zip(keys, row, strict=True) if v is not ...} for row in choices]


def closed(required=(), **properties):
    return {**record(list(required), **properties), "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        (number(minimum=16, maximum=24, multipleOf=0.5), [15.5, 16, 16.0, 20.3, 20.5, 24, 24.5]),
        (number(multipleOf=0.01), [0.07, 19.99, -4.1, 0.075, 0.1 + 0.2, 1234567.89, 3]),
        (number(multipleOf=0.15, exclusiveMinimum=0), [n / 20 for n in range(-3, 30)]),
        (number(multipleOf=1), [2, 2.0, 2.5]),
        ({**INT, "multipleOf": 2.5}, range(-11, 11)),
        ({**INT, "multipleOf": 60, "minimum": -60}, range(-120, 700, 20)),
        ({**INT, "multipleOf": 10**6}, [0, 10**5, 10**6, 15 * 10**5, 30 * 10**6]),
        ({**INT, "multipleOf": 12345, "minimum": 1, "maximum": 10**5}, [0, 12345, 12346, 98760]),
        ({"enum": [0.07, 0.075, 3], "multipleOf": 0.01}, [0.07, 0.075, 3]),
        ({**INT, "format": "int32"}, [-(2**31) - 1, -(2**31), 2**31 - 1, 2**31, 10**20 - 1]),
        ({**INT, "format": "int64"}, [-(2**63) - 1, -(2**63), 2**63 - 1, 2**63]),
    ],
)
def test_numbers(schema, values):
    assert_exact(schema, list(values))


FORMATS = {
    "uri": [
        *("s3://bucket/key", "mailto:a@b.c", "urn:isbn:0451450523", "file:///etc/hosts"),
        *("HTTP://me:pw@my_host:65535/a%20b?q=/?#f", "git+ssh://[2001:db8::7]/r", "tel:+1-555"),
        *("example.com", "//a/b", "http://a b", "http://a/%zz", "1a://b", "http://[::g]"),
    ],
    "uri-reference": ["", "#top", "../a?b", "//host/a", "a:b", "\\\\share", "a b", ":a"],
    "iri": ["http://küche.example/größe", "küche"],
    "iri-reference": ["größe#ü", "a b"],
    "email": ["o'neil@a.com", "a+b=c@xn--bcher-kva.de", "root@localhost", "a@[10.0.0.1]", "a.com"],
    "idn-email": ["a@b.c", "a"],
    "hostname": [
        *("localhost", "a-1.xn--p1ai", "a" * 63 + ".com", ("a" * 49 + ".") * 5 + "com"),
        *("", "-a", "a-.b", "a..b", "a_b", "a" * 64, ("a" * 49 + ".") * 5 + "info"),
    ],
    "ipv6": [
        *("::", "::1", "fe80::", "1:2:3:4:5:6:7:8", "1::3:4:5:6:7:8", "::ffff:192.168.0.1"),
        *("1:2:3:4:5:6:7", "1::2::3", "12345::", "::1.2.3.256", "1:2:3:4:5:6:7::8", ":1"),
    ],
    "json-pointer": ["", "/a~1b/0", "a", "/~2"],
    "relative-json-pointer": ["0", "12/a", "1#", "01", "/a"],
    "regex": [r"^[a-z0-9_-]{3,16}(\.\d+)?$", "a|b*", "(a", "[a", "*a"],
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    assert_exact({**TEXT, "format": name}, FORMATS[name])


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"^[\p{L}\p{N} _-]+$", ["Küche 2", "台所_٣", "a!", "", "€"]),
        (r"^\p{Uppercase_Letter}\P{L}\pN$", ["É-1", "é-1", "Éé1"]),
        (r"^\p{Han}+$", ["台所", "だ"]),
        (r"\bon\b", ["on", "turn on it", "only", "éon"]),
        (r"^.+(?<!\.git)$", ["a.git", "a.gi", "git"]),
        (r"(?i)^[a-c]x$", ["Ax", "bX", "dx"]),
        (r"^(?!no$)", ["no", "no\n", "not"]),
        (r"^[^\000-\037]$", ["\t", "0", "a"]),
        (r"^[a-z]\w{2,4000}$", ["ab", "abc", "a" * 4001, "a" * 4002, "1bc"]),
        (r"\$\w{1,255}|pull", ["a $b", "$", "pulls"]),
    ],
)
def test_patterns(pattern, texts):
    assert_exact({**TEXT, "pattern": pattern}, texts)


def test_a_unicode_class_is_stored_once_in_a_few_kilobytes():
    schema = record(
        a={**TEXT, "pattern": r"^\p{L}{1,64}$"}, b={**TEXT, "pattern": r"^\p{L}( \p{L}{2,9})*$"}
    )
    assert len(bytes(compiled(schema))) < 8 * 1024


@pytest.mark.parametrize(
    "script",
    [
        *("Latin", "Greek", "Cyrillic", "Armenian", "Hebrew", "Arabic", "Devanagari", "Thai"),
        *("Hangul", "Hiragana", "Katakana", "Han"),
    ],
)
def test_a_script_holds_only_its_own_letters(script):
    ranges = property_named(script).narrow
    letters = "".join(chr(code) for low, high in ranges for code in range(low, high + 1))
    assert regex.fullmatch(rf"\p{{Script={script}}}{{40,}}", letters)


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        (
            {**closed(["xa"], b={}), "patternProperties": {"^x": INT, "b$": TEXT}},
            objects(["b", "xa", "xb", "yb", "z"]),
        ),
        (
            {"patternProperties": {r"^\d+$": INT}, "additionalProperties": TEXT},
            objects(["1", "a"]),
        ),
        (
            {"allOf": [{"patternProperties": {"a": INT}}, {"additionalProperties": {"const": 1}}]},
            objects(["a", "b"], (1, 2, "a")),
        ),
        ({"propertyNames": {"maxLength": 2, "pattern": "^a"}}, objects(["a", "abc", "b"], [1])),
        ({**record([], a=INT, b=INT), "propertyNames": {"enum": ["a", 1]}}, objects("ab")),
        ({"propertyNames": False}, objects("a")),
        (
            {**record([], a={}, b={}, c={}), "dependencies": {"a": record(c=INT)}, **DRAFT_7},
            objects("abc"),
        ),
        (
            {
                **record([], a={}, b={}, c={}),
                "if": record(a=INT),
                "then": {"required": ["b"]},
                "else": {"properties": {"c": TEXT}},
            },
            objects("abc"),
        ),
        (
            {
                "allOf": [record([], a=INT), {"patternProperties": {"b": TEXT}}],
                "unevaluatedProperties": False,
            },
            objects("abc"),
        ),
        ({"prefixItems": [INT], "unevaluatedItems": False}, [[], [1], [1, 2], ["a"]]),
    ],
)
def test_keys(schema, values):
    assert_exact(schema, values)


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"anyOf": [{"not": {}}, {"enum": ["low", "high"]}]}, ["low", "high", "mid", 1, None]),
        ({"not": {"type": ["integer", "null"]}}, [*SCALARS, 2.0, [], {}]),
        ({"not": {"enum": [True, 2, "a", [1], {"a": 1}]}}, [*SCALARS, [1], [1, 1], *objects("a")]),
        ({"not": {"pattern": "^a$"}}, SCALARS),
        ({"not": {"not": {"minLength": 2, "multipleOf": 2}}}, SCALARS),
        ({**record([], a={}, b={}), "not": record(a=INT, b=TEXT)}, objects("ab")),
        ({"not": {"prefixItems": [INT], "maxItems": 2}}, [[], [1], ["a"], [1, 2], [1, 2, 3]]),
        ({"oneOf": [number(), INT]}, SCALARS),
        ({**INT, "oneOf": [{"multipleOf": 3}, {"multipleOf": 5}]}, range(-5, 31)),
        ({"oneOf": [{**TEXT, "pattern": "a"}, {**TEXT, "pattern": "b"}]}, ["a", "b", "ab", "c"]),
        ({"oneOf": [{"const": n} for n in [*range(700), 2]]}, SCALARS),
        ({"oneOf": [closed(a=INT), closed(a=INT, b=INT), closed(a={})]}, objects("ab")),
    ],
)
def test_excluded_values(schema, values):
    assert_exact(schema, list(values))


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [closed(a=INT, b=INT), closed(c=INT)]},
        {**record([], a={}, b={}, c={}), "oneOf": [{"required": ["a"]}, {"required": ["b", "c"]}]},
    ],
)
def test_in_any_order_overlapping_options_lose_no_key(schema):
    assert_exact(schema, objects("abc"), key_order="any")


def test_an_ignored_not_still_empties_its_option():
    schema = {"anyOf": [{"not": {}}, {"enum": ["low", "high"]}]}
    assert taken(schema, ["low", "mid", 1], ignore=["not"]) == ["low"]


@pytest.mark.parametrize(
    ("schema", "keyword", "value"),
    [
        ({"not": array(INT)}, "not", [1]),
        ({**INT, "multipleOf": 2}, "multipleOf", 3),
        ({**TEXT, "format": "hostname"}, "format", "a b"),
        ({"patternProperties": {"a": {"contains": INT}}}, "patternProperties", {"a": []}),
        ({"if": TEXT, "then": {"pattern": r"(a)\1"}}, "if", "b"),
    ],
)
def test_an_ignored_keyword_is_passed_over_with_all_that_it_holds(schema, keyword, value):
    assert taken(schema, [value], ignore=[keyword]) == [value]


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#n", "$defs": {"a": {"$anchor": "n", **INT}}},
        {"$dynamicRef": "#n", "$defs": {"a": {"$dynamicAnchor": "n", **INT}}},
        {"$id": "urn:example:a", "$ref": "urn:example:a#/$defs/n", "$defs": {"n": INT}},
        {
            "$id": "https://example.com/a/root.json",
            "$ref": "b/inner.json",
            "$defs": {
                "n": TEXT,
                "i": {"$id": "b/inner.json", "$ref": "#/$defs/n", "$defs": {"n": INT}},
            },
        },
        {"$ref": "#n", "$defs": {"a": {"const": {"$anchor": "n"}}, "b": {"$anchor": "n", **INT}}},
        {**DRAFT_4, "allOf": [{"$ref": "#n"}], "definitions": {"a": {"id": "#n", **INT}}},
        {**DRAFT_7, "$ref": "#/definitions/n", **TEXT, "definitions": {"n": INT}},
    ],
)
def test_references(schema):
    assert_exact(schema, SCALARS)


def test_a_pointer_under_a_generated_id_may_start_from_the_root():
    parts = [{"id": "part", "allOf": [{"$ref": "#/definitions/n"}], "minimum": n} for n in (0, 1)]
    assert taken({**DRAFT_4, "allOf": parts, "definitions": {"n": INT}}, SCALARS) == [2, 3]


def test_a_pointer_does_not_count_from_the_end_of_a_list():
    with pytest.raises(tokmote.Error, match="#/anyOf/-1"):
        compiled({"anyOf": [{"$ref": "#/anyOf/-1"}, INT]})


def test_the_alternatives_of_an_object_do_not_each_copy_a_large_value():
    rng = random.Random(0)
    place = record(zone={"enum": ["".join(rng.choices("abcdefgh", k=12)) for _ in range(2000)]})
    plain = record(a=NULL, place=place, **dict.fromkeys("bcdefghi", INT))
    split = {**plain, "anyOf": [{"properties": {key: {"const": 1}}} for key in "bcdefghi"]}
    assert len(bytes(compiled(split))) < 3 * len(bytes(compiled(plain)))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"type": "dict", "properties": {"a": {"type": "float"}}}, record([], a=number())),
        ({"type": "OBJECT", "properties": {"a": {"type": "STRING"}}}, record([], a=TEXT)),
        ({"type": "tuple", "items": {"type": "any"}}, array({})),
        ({**TEXT, "nullable": True}, {"type": ["string", "null"]}),
        ({**TEXT, "nullable": True, **DRAFT_7}, TEXT),
        ({**INT, "_format": "int32", "x-enum": [1], "maxlength": 3, "types": 7}, INT),
        ({"type": "object", "properties": None, "required": None}, {"type": "object"}),
    ],
)
def test_other_libraries_schemas_are_read_as_meant(written, meant):
    values = [*SCALARS, 10**18, [], [1, "a", None], *objects("a", (1.5, "a", None))]
    is_valid = judge(meant)
    assert taken(written, values) == [value for value in values if is_valid(json.dumps(value))]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"level": INT}, "has 'level' where a keyword belongs"),
        ({"title": TEXT, "year": "integer"}, "has 'title' where a keyword belongs"),
        ({"not": array(INT)}, "#/not: 'not' cannot be enforced"),
        ({"if": {"format": "date"}, "then": False}, "#/if: 'if' cannot be enforced"),
        ({**INT, "multipleOf": 0}, "#/multipleOf: 0 will not do"),
        ({**INT, "multipleOf": 123457}, "#/multipleOf.*narrower range"),
        ({**INT, "multipleOf": 5, "minimum": 1, "maximum": 4}, "no value satisfies"),
        ({"patternProperties": {r"(a)\1": INT}}, "#/patternProperties.*back-references"),
        ({"pattern": r"\p{Klingon}"}, "#/pattern.*Klingon"),
        ({"$ref": "#gone"}, "points to nothing"),
        ({"$ref": "#n", "anyOf": [{"$anchor": "n", **INT}, {"$anchor": "n"}]}, "several schemas"),
    ],
)
def test_refusals(schema, message):
    with pytest.raises(tokmote.Error, match=message):
        compiled(schema)


def test_one_refusal_lists_every_obstacle_of_every_tool():
    tools = [
        tool("a", record(x={"contains": INT, "maxLenght": 1}, y=array({"$ref": "#/gone"}))),
        tool("fine", record(x=INT)),
        tool("b", TEXT),
        tool("c", record(x={**INT, "minimum": 2, "maximum": 1})),
        tool("d", record(x={"type": "strng", "not": array(INT)})),
    ]
    with pytest.raises(tokmote.Error, match="There are 7 obstacles") as refusal:
        tokmote.Grammar.from_tools(tools, VOCAB)
    assert sorted(regex.findall(r"'(\w+)', at (\S+):", str(refusal.value))) == [
        ("a", "#/properties/x/contains"),
        ("a", "#/properties/x/maxLenght"),
        ("a", "#/properties/y/items/$ref"),
        ("b", "#"),
        ("c", "#/properties/x"),
        ("d", "#/properties/x/not"),
        ("d", "#/properties/x/type"),
    ]


@pytest.mark.parametrize("tool_format", ["hermes", "qwen3-coder", "functiongemma", "lfm2"])
def test_calls_under_these_keywords_read_back_valid(tool_format):
    schema = {
        **record(
            step=number(minimum=16, maximum=24, multipleOf=0.5),
            name={**TEXT, "pattern": r"^\p{L}{1,3}$"},
            host={**TEXT, "format": "ipv6"},
            other={"enum": [1, "a", None], "not": NULL},
        ),
        "patternProperties": {"^x[0-9]$": FLAG},
        "maxProperties": 5,
    }
    tools, is_valid, walker = [tool("f", schema)], judge(schema), Walker(VOCAB, 0)
    budget = 0 if TOOL_FORMATS[tool_format].reasoning else None
    grammar = tokmote.Grammar.from_tools(
        tools, VOCAB, tool_format, "required", reasoning_budget=budget, spacing="fixed"
    )
    with tokmote.connect("host", VOCAB) as device:
        for _ in range(5):
            (call,) = calls_in(walker.walk(device, grammar), tool_format, tools)
            assert is_valid(call["arguments"]), call


def random_value(rng, depth=2):
    kind = rng.randrange(4) if depth else 0
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 3:
        return {key: random_value(rng, depth - 1) for key in "abc" if rng.random() < 0.5}
    return rng.choice([*SCALARS, "٣"])


def random_schema(rng, depth):
    def inner():
        return random_schema(rng, depth - 1)

    plain = {
        "type": lambda: rng.choice(["string", "integer", "number", "object", "array"]),
        "enum": lambda: [random_value(rng, 1) for _ in range(3)],
        "pattern": lambda: rng.choice(["^a$", r"^\w+$", r"\d", "^.{1,2}$"]),
        "required": lambda: rng.sample("abc", rng.randint(1, 2)),
        **dict.fromkeys(
            ("minimum", "multipleOf", "maxLength", "minItems", "maxProperties"),
            lambda: rng.randint(1, 3),
        ),
    }
    nested = {
        **dict.fromkeys(("not", "if", "then", "else", "items", "propertyNames"), inner),
        **dict.fromkeys(("additionalProperties", "unevaluatedProperties"), inner),
        **dict.fromkeys(("oneOf", "anyOf", "prefixItems"), lambda: [inner(), inner()]),
        **dict.fromkeys(
            ("properties", "patternProperties", "dependentSchemas"),
            lambda: {key: inner() for key in rng.sample("abc", 2)},
        ),
    }
    makers = {**plain, **nested} if depth else plain
    names = rng.sample(list(makers), rng.randint(1, 2))
    names += [rng.choice(["not", "oneOf"])] if depth and rng.random() < 0.4 else []
    return {name: makers[name]() for name in names}


def test_random_schemas_admit_no_invalid_value():
    rng, admitted = random.Random(1), 0
    for _ in range(200):
        schema, reader = random_schema(rng, rng.randint(1, 3)), Reader((), thorough=True)
        root, is_valid = (Location.of(schema, "It"),), judge(schema)
        values = [v for v in (random_value(rng) for _ in range(30)) if reader.admits(root, v)]
        if not reader.obstacles.count:
            admitted += len(values)
            assert [v for v in values if not is_valid(json.dumps(v))] == [], schema
    assert admitted > 600


def test_a_name_in_ignore_that_is_no_keyword_gives_a_warning(caplog):
    schema = {"type": "string", "maxLenght": 3}
    ignore = ["uniqueItem", "colour", "maxLenght", "contains"]
    tokmote.Grammar.from_json_schema(schema, VOCAB, ignore)
    tokmote.Grammar.from_tools(
        [{"name": "f", "parameters": record(x=schema)}], VOCAB, ignore=ignore
    )
    said = [(message.split("'")[1], message.rpartition(". ")[2]) for message in caplog.messages]
    assert said == [("colour", "Remove it."), ("uniqueItem", "Did you mean 'uniqueItems'?")] * 2
