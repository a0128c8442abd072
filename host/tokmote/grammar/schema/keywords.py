"""Reads the keywords that one schema object holds itself, as opposed to through other schemas."""

import difflib
import functools
import json
import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from tokmote.grammar.schema import string_formats
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.shapes import (
    FALSE,
    NULL,
    TRUE,
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
    meet,
)
from tokmote.regex import language, syntax
from tokmote.regex.dialects import SCHEMA
from tokmote.support.errors import InputError, suggest

_ENFORCED = (
    *("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "format", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("items", "prefixItems", "additionalItems", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties"),
)

# Each with the values at which it asks for nothing.
_NOT_ENFORCED: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("not", "if", "contains", "multipleOf", "maxProperties"), ()),
    **dict.fromkeys(("$dynamicRef", "$recursiveRef"), ()),
    **dict.fromkeys(("dependencies", "dependentRequired", "dependentSchemas"), ({},)),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties"), (True, {})),
    "patternProperties": ({},),
    "propertyNames": (True, {}, {"type": "string"}),
    "minProperties": (0,),
    "uniqueItems": (False,),
}

_ANNOTATIONS = ("title", "description", "default", "examples", "$defs", "definitions")
_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")


def is_keyword(name: str) -> bool:
    return name in (*_ENFORCED, *_NOT_ENFORCED, *_ANNOTATIONS)


class Keywords:
    def __init__(self, ignore: Collection[str] | None) -> None:
        """`ignore` names the keywords to pass over where they cannot be enforced; None, all."""
        self._ignore = ignore
        self._format = functools.cache(language.spelled)

    def give_up(self, schema: Location, keyword: str, why: str = "") -> None:
        if self._ignore is not None and keyword not in self._ignore:
            raise (schema / keyword).error(
                f"'{keyword}' cannot be enforced. {why}{' ' if why else ''}Remove it, or ignore it "
                f"(ignore=['{keyword}'], or --ignore {keyword}) and check the result yourself."
            )

    def _refuse_the_rest(self, schema: Location) -> None:
        """An unknown keyword is an annotation, unless it looks like a slip for one that is not."""
        for keyword, place in schema.members().items():
            if keyword in _NOT_ENFORCED:
                if place.value not in _NOT_ENFORCED[keyword]:
                    self.give_up(schema, keyword)
            elif keyword == "required" and place.value is True:
                self.give_up(schema, keyword, "List the key in its object's own 'required'.")
            elif keyword not in _ENFORCED and keyword not in _ANNOTATIONS:
                for meant in difflib.get_close_matches(keyword, _ENFORCED, n=1, cutoff=0.84):
                    self.give_up(schema, keyword, f"Did you mean '{meant}'?")

    def unions(self, schema: Location) -> Iterator[list[Shape]]:
        """A value must be in every one of these."""
        self._refuse_the_rest(schema)
        yield list(self._typed(schema))
        if options := schema.get("enum"):
            yield [_constant(option) for option in options.items()]
        if only := schema.get("const"):
            yield [_constant(only)]

    def _typed(self, schema: Location) -> Iterator[Shape]:
        named = schema.get("type")
        for name in _type_names(named) if named else (n for n in _TYPES if n != "integer"):
            for shape in self._of_type(schema, name):
                yield replace(shape, implied=named is None)

    def _of_type(self, schema: Location, name: str) -> list[Shape]:
        if name in ("null", "boolean"):
            return [NULL] if name == "null" else [TRUE, FALSE]
        if name == "object":
            return [_object(schema)]
        if name == "array":
            array = _array(schema)
            return [array] if array.least <= array.most else []
        shape: Shape | None = String() if name == "string" else Number(integer=name == "integer")
        for limit in self._string_limits(schema) if name == "string" else _number_limits(schema):
            shape = shape and meet(shape, limit)
        return [shape] if shape else []

    def _string_limits(self, schema: Location) -> list[Shape]:
        limits: list[Shape] = [String(*_counts(schema, "Length"))]
        if place := schema.get("format"):
            if pattern := string_formats.PATTERNS.get(place.text()):
                limits.append(String(language=self._format(pattern)))
            elif place.text() in string_formats.NOT_ENFORCED:
                self.give_up(schema, "format")
        if place := schema.get("pattern"):
            pattern = place.text()
            try:
                limits.append(_matching(syntax.parse(pattern, SCHEMA)))
            except InputError as error:
                self.give_up(schema, "pattern", str(error).rpartition(". ")[0] + ".")
        return limits


def _constant(place: Location) -> Constant:
    return Constant(json.dumps(place.data()))


def _type_names(named: Location) -> list[str]:
    places = [named] if isinstance(named.value, str) else named.items()
    for place in places:
        if place.text() not in _TYPES:
            raise place.error(
                f"there is no type '{place.value:.40}'. {suggest(place.value, _TYPES)}"
            )
    return [place.value for place in places]


def _counts(schema: Location, what: str) -> tuple[int, int | float]:
    least, most = schema.get(f"min{what}"), schema.get(f"max{what}")
    return least.count() if least else 0, most.count() if most else math.inf


def _matching(node: syntax.Node) -> String:
    """A count of one class, as in ^.{1,500}$, becomes a length, which needs no state for each."""
    match node:
        case syntax.Sequence(
            (
                syntax.Anchor(False),
                syntax.Repeat(syntax.Characters() as body, least, most),
                syntax.Anchor(True),
            )
        ):
            any_number = language.matching_whole(syntax.Repeat(body, 0, None))
            return String(least, math.inf if most is None else most, any_number)
        case _:
            return String(language=language.containing(node))


def _lower_bounds(bound: int | float, exclusive: bool) -> tuple[float, int]:
    """The lowest float and the lowest integer that satisfy a minimum."""
    real = float(bound)
    if real < bound or (exclusive and real == bound):
        real = math.nextafter(real, math.inf)
    return real, math.floor(bound) + 1 if exclusive else math.ceil(bound)


def _number_limits(schema: Location) -> list[Shape]:
    limits: list[Shape] = []
    for keyword, sign in (("minimum", 1), ("maximum", -1)):
        strict = schema.get(f"exclusive{keyword.title()}")
        is_flag = strict is not None and isinstance(strict.value, bool)  # as in draft 4
        flagged = strict is not None and strict.value is True
        for place, exclusive in (
            (schema.get(keyword), flagged),
            (None if is_flag else strict, True),
        ):
            if place:
                real, whole = _lower_bounds(sign * place.number(), exclusive)
                upper = Number(high=-real, highest_whole=-whole)
                limits.append(Number(low=real, lowest_whole=whole) if sign > 0 else upper)
    return limits


def _parts(place: Location | None) -> Parts:
    return (place,) if place and place.schema() not in (True, {}) else ()


def _array(schema: Location) -> Array:
    prefix, rest = schema.get("prefixItems"), schema.get("items")
    if rest and isinstance(rest.value, list | tuple):  # a tuple before draft 2020-12
        prefix, rest = rest, schema.get("additionalItems")
    items = tuple(map(_parts, prefix.items())) if prefix else ()
    return Array(items, _parts(rest), *_counts(schema, "Items"))


def _object(schema: Location) -> Object:
    listed, extra = schema.get("properties"), schema.get("additionalProperties")
    needed = schema.get("required")
    required = (
        [place.text() for place in needed.items()]
        if needed and not isinstance(needed.value, bool)
        else []
    )
    properties = {name: _parts(place) for name, place in listed.members().items()} if listed else {}
    properties |= {name: _parts(extra) for name in required if name not in properties}
    return Object(
        tuple(properties.items()),
        frozenset(required),
        _parts(extra),
        listed=listed is not None,
        invited=extra is not None and extra.value is not False,
    )
