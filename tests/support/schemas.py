"""Varied JSON Schemas: written out, and as Pydantic emits them."""

import datetime
import enum
import uuid
from typing import Annotated, Literal

import pydantic
from pydantic import Field

INT, TEXT, FLAG, NULL = ({"type": name} for name in ("integer", "string", "boolean", "null"))


def record(required=None, **properties):
    keys = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": keys}


def number(**bounds):
    return {"type": "number", **bounds}


def array(items, **counts):
    return {"type": "array", "items": items, **counts}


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
