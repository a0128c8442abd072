"""Varied JSON Schemas: written out, and as Pydantic emits them."""

import datetime
import decimal
import enum
import json
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic
import regex
from pydantic import Field

INT, TEXT, FLAG, NULL = ({"type": name} for name in ("integer", "string", "boolean", "null"))


def record(required=None, **properties):
    keys = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": keys}


def number(**bounds):
    return {"type": "number", **bounds}


def array(items, **counts):
    return {"type": "array", "items": items, **counts}


def _is_whole(_checker, value):
    return type(value) in (int, decimal.Decimal) and value == int(value)


def _pattern(_validator, pattern, value, _schema):
    if isinstance(value, str) and not regex.search(pattern, value):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def judge(schema):
    """Says whether `jsonschema` holds a text valid, with formats checked.

    Numbers are exact decimals, and patterns go to a library that knows Unicode classes.
    """
    draft = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    types = draft.TYPE_CHECKER.redefine("integer", _is_whole)
    formats = jsonschema.FormatChecker()
    for bits in (32, 64):
        formats.checks(f"int{bits}")(
            lambda n, half=2 ** (bits - 1): not _is_whole(None, n) or -half <= n < half
        )
    validator = jsonschema.validators.extend(draft, {"pattern": _pattern}, type_checker=types)(
        json.loads(json.dumps(schema), parse_float=decimal.Decimal), format_checker=formats
    )

    def is_valid(text):
        with decimal.localcontext(prec=400):
            return validator.is_valid(json.loads(text, parse_float=decimal.Decimal))

    return is_valid


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, Field(ge=0, le=9)] = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    name: Annotated[str, Field(min_length=1, max_length=12)] | None = None


class Home(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    door: Colour = Colour.RED
    rooms: dict[str, Annotated[float, Field(gt=0, lt=1000)]] = {}


class Booking(pydantic.BaseModel):
    key: uuid.UUID
    day: datetime.date
    start: datetime.datetime | None = None
    place: tuple[int, bool, str]
    code: Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{3}$")]


class Tree(pydantic.BaseModel):
    value: int
    children: list["Tree"] = []


MODELS = (Cat, Dog, Home, Booking, Tree)

SCHEMAS = [
    *(model.model_json_schema() for model in MODELS),
    *(True, {}, INT, TEXT, FLAG, NULL, number()),
    {**INT, "minimum": -37, "maximum": 1205},
    {**INT, "exclusiveMinimum": 0.5, "exclusiveMaximum": 3},
    {**INT, "maximum": -1000},
    {**INT, "minimum": 10**25},
    number(minimum=0, maximum=1),
    number(exclusiveMinimum=0, exclusiveMaximum=0.001),
    number(minimum=-2.5, maximum=-2.25),
    number(exclusiveMinimum=-0.1, exclusiveMaximum=0.1),
    number(minimum=99.99),
    number(minimum=0.3, maximum=0.3),
    {**TEXT, "minLength": 2, "maxLength": 5},
    {**TEXT, "minLength": 30, "maxLength": 1000},
    {**TEXT, "maxLength": 0},
    {**TEXT, "pattern": r"^[a-z]+(-[a-z]+)*$", "maxLength": 20, "minLength": 3},
    {**TEXT, "pattern": r"\d"},
    {**TEXT, "pattern": r'^["\\\n]{2,4}$'},
    {**TEXT, "pattern": r"^\S\W\D.$"},
    {**TEXT, "pattern": r"^(?!0)(?=.*7)\d{3}$"},
    {**TEXT, "pattern": "^(é|🔔|[α-ω]){1,3}$"},
    *({**TEXT, "format": name} for name in ("date", "time", "date-time", "uuid", "ipv4")),
    {"enum": ["a", "ab", 'q"\n', 1, 1.5, None, True, [1, 2], {"k": "v"}]},
    {"const": {"a": [True, "🔔"]}},
    {**INT, "enum": [1, "1", 2.5, 30], "minimum": 2},
    {"type": ["string", "null", "integer"], "maxLength": 2, "minimum": 5},
    array(INT),
    array(FLAG, minItems=2, maxItems=4),
    array(NULL, minItems=20, maxItems=300),
    array(array(array(FLAG, maxItems=2), minItems=1)),
    array(False, prefixItems=[INT, TEXT], minItems=1),
    array(FLAG, prefixItems=[NULL], maxItems=3),
    record(a=INT, b=TEXT),
    record([], a=INT, b=FLAG, c=NULL),
    record(["b"], a=INT, b=FLAG, c=False),
    {**record(["a"], a=NULL, ab=NULL), "additionalProperties": INT},
    {"type": "object", "additionalProperties": array(INT), "required": ["x"]},
    {
        **record(**{'q"uote': INT, "größe": FLAG, "": NULL, "a/b~": INT}),
        "additionalProperties": False,
    },
    {"anyOf": [record(a=INT), record(a=TEXT, b=FLAG), array(TEXT), NULL]},
    {"oneOf": [{**INT, "maximum": 10}, {**INT, "minimum": 5, "maximum": 20}]},
    {"oneOf": [record(a=INT), record(b=INT)]},
    {"oneOf": [{"minimum": 5}, {"maxLength": 2}]},
    record([], **{f"k{n}": NULL for n in range(40)}),
    {"oneOf": [{**INT, "minimum": 1, "maximum": 3}, {"enum": [2, 2.5]}]},
    {"oneOf": [{**TEXT, "maxLength": 3}, {"const": "ab"}, FLAG]},
    {**record([], a=INT, b=INT), "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    {"allOf": [record(a={**INT, "minimum": 3}), record(a={"maximum": 5}, b=FLAG)]},
    {"allOf": [{**TEXT, "pattern": "^a"}, {"pattern": "z$"}, {"maxLength": 6}]},
    record(["v"], v=FLAG, next={"$ref": "#"}),
    {
        "$defs": {"e": {"anyOf": [INT, array({"$ref": "#/$defs/e"}, minItems=2, maxItems=2)]}},
        "$ref": "#/$defs/e",
    },
    {"definitions": {"a b": INT}, **record(x={"$ref": "#/definitions/a%20b", "maximum": -1})},
    {**record(when={**TEXT, "title": "T", "default": 3, "x-order": 1}), "description": "ignored"},
    array({"enum": ["mon", "tue", 1, 12, 1.0, [1], {"a": 1, "b": 2}]}, uniqueItems=True),
    array({**INT, "minimum": 0, "maximum": 23}, uniqueItems=True, minItems=3, maxItems=20),
    {**record(["b"], a=INT, b=FLAG, c=NULL, d=TEXT), "minProperties": 2, "maxProperties": 3},
    {**record([], a=NULL, b=NULL), "additionalProperties": FLAG, "minProperties": 2},
    {**record([], a=NULL), "additionalProperties": FLAG, "minProperties": 2, "maxProperties": 3},
    {**record([], a=INT, b=FLAG, c=NULL), "dependentRequired": {"a": ["c"], "c": ["b"]}},
    {**INT, "multipleOf": 7},
    {**INT, "multipleOf": 1.5, "minimum": -100, "exclusiveMaximum": 300},
    number(minimum=16, maximum=24, multipleOf=0.5),
    number(multipleOf=0.25, maximum=-3),
    {"allOf": [{**INT, "multipleOf": 4}, {"multipleOf": 10}], "not": {"multipleOf": 3}},
    {"oneOf": [number(), INT]},
    {**record([], a=INT), "patternProperties": {"^[a-z]": {"minimum": 5}, "^.?[0-9]": INT}},
    {"patternProperties": {r"^\w+$": FLAG}, "additionalProperties": NULL},
    {"propertyNames": {"pattern": "^[a-c]", "maxLength": 3}, "additionalProperties": FLAG},
    {**TEXT, "maxLength": 2, "not": {"anyOf": [{"enum": ["", "}", ":"]}, {"pattern": "^]$"}]}},
    {**record([], a=INT, b=FLAG, c=NULL), "not": {"required": ["a", "c"]}},
    {
        **record(["on"], on=FLAG, level=INT),
        "if": {"properties": {"on": {"const": True}}},
        "then": {"required": ["level"]},
        "else": {"properties": {"level": {"const": 0}}},
    },
    {**record([], a=NULL, b=INT), "dependentSchemas": {"a": record(b={"maximum": -5})}},
    {"allOf": [record(a=NULL)], "unevaluatedProperties": FLAG},
    {"allOf": [{"type": "array", "prefixItems": [NULL]}], "unevaluatedItems": FLAG},
    {
        "$id": "https://example.com/root",
        "$defs": {"a": {"$anchor": "flag", **FLAG}, "b": {"$id": "count", **INT}},
        **record(x={"$ref": "#flag"}, y={"$ref": "count"}),
    },
    {**TEXT, "pattern": r"^(\b[ab]|(?<!\.)\.|-\B){1,6}$"},
    *(
        {**TEXT, "format": name}
        for name in (
            *("email", "hostname", "idn-hostname", "ipv6", "uri", "uri-reference", "regex"),
            *("uri-template", "json-pointer", "relative-json-pointer"),
            *("duration", "idn-email", "iri", "iri-reference"),
        )
    ),
]

# These need `judge`, which picks the draft, divides decimals and knows more formats and classes.
EXACT_SCHEMAS = [
    number(multipleOf=0.01),
    number(multipleOf=0.15, minimum=-1, maximum=20),
    {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **record([], a=INT, b=FLAG, c=NULL),
        "dependencies": {"a": ["c"], "b": {"required": ["a"]}},
    },
    {**INT, "format": "int32"},
    {**INT, "format": "int64"},
    {**TEXT, "pattern": r"^\p{Lu}[\p{L}\p{N} _-]{1,5}$"},
    {**TEXT, "pattern": r"^[^\p{L}\p{Cc}]\p{Script=Greek}$"},
]


def tool(name, parameters):
    function = {"name": name, "description": f"The tool {name}", "parameters": parameters}
    return {"type": "function", "function": function}


def ten_tools():
    """With 50 parameters, no two of which have one name."""
    kinds = [
        lambda n: {**TEXT, "maxLength": 1000} if n == 0 else TEXT,
        lambda n: {**INT, "minimum": -n, "maximum": 100 + 37 * n},
        lambda n: {"enum": [f"mode_{n}_{word}" for word in ("low", "medium", "high")]},
        lambda n: number(minimum=0, maximum=n + 0.5) if n % 2 else FLAG,
        lambda n: (
            array(TEXT, maxItems=5) if n % 2 else {"anyOf": [{**TEXT, "format": "date"}, NULL]}
        ),
    ]
    words = ("location", "quantity", "setting", "threshold", "details")
    tools = []
    for n in range(10):
        properties = {f"{word}_{n}": kind(n) for word, kind in zip(words, kinds, strict=True)}
        tools.append(tool(f"appliance_{n}_control", record(list(properties)[:2], **properties)))
    return tools
