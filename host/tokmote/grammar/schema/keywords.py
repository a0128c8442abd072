"""Reads the keywords that one schema object holds itself, as opposed to through other schemas."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from tokmote.grammar.schema import string_formats
from tokmote.grammar.schema.dependents import MAX_CASES, dependent_cases, needed_keys
from tokmote.grammar.schema.key_rules import (
    item_schemas,
    unevaluated,
    with_key_names,
    with_patterns,
)
from tokmote.grammar.schema.location import Location, parts_of
from tokmote.grammar.schema.numerals import numerals_of
from tokmote.grammar.schema.obstacles import Obstacles
from tokmote.grammar.schema.patterns import PatternError, strings_matching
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
    as_written,
    intersect,
)
from tokmote.grammar.schema.spellcheck import TYPES, meant_keyword, type_names
from tokmote.regex.program import TooComplexError

_ENFORCED = (
    *("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "format", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("items", "prefixItems", "additionalItems", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties"),
    *("multipleOf", "not", "if", "then", "else", "$dynamicRef", "$recursiveRef"),
    *("patternProperties", "propertyNames", "dependentSchemas"),
    *("unevaluatedItems", "unevaluatedProperties"),
    *("uniqueItems", "minProperties", "maxProperties", "dependentRequired", "dependencies"),
)
_NOT_ENFORCED = ("contains",)

_ONLY_IN_DRAFT_3 = ("divisibleBy", "disallow", "extends")
_LAST_WITH_DEPENDENCIES = 7  # later drafts call that keyword dependentRequired
_ANNOTATIONS = ("title", "description", "default", "examples", "$defs", "definitions")
_INTEGER_FORMATS = {"int32": 32, "int64": 64}  # signed, in so many bits


ASSERTIONS = frozenset(_ENFORCED + _NOT_ENFORCED)  # the keywords that can make a value invalid


def is_assertion(name: str) -> bool:
    return name in ASSERTIONS


def is_keyword(name: str) -> bool:
    return is_assertion(name) or name in _ANNOTATIONS


class Keywords:
    """Turns one schema object's own keywords into shapes.

    Where validators disagree, the shapes hold what all accept or, if `wide`, what any might.
    """

    def __init__(
        self, obstacles: Obstacles, read: Callable[[Location], list[Shape]], *, wide: bool
    ) -> None:
        self._obstacles, self._read, self._wide = obstacles, read, wide

    def _refuse_unenforced(self, schema: Location) -> None:
        """Give up on each keyword that is not enforced, or that looks like a misspelt one."""
        give_up = self._obstacles.give_up
        for keyword in filter(schema.has, schema.members()):
            value = schema.value[keyword]
            if keyword in _NOT_ENFORCED:
                give_up(schema, keyword)
            elif keyword == "required" and value is True:
                give_up(schema, keyword, "List the key in its object's own 'required'.")
            elif keyword in _ONLY_IN_DRAFT_3 and schema.document.draft == 3:
                give_up(schema, keyword)
            elif not is_keyword(keyword) and (meant := meant_keyword(schema, keyword)):
                give_up(schema, keyword, f"Did you mean '{meant}'?")

    def unions(self, schema: Location) -> Iterator[list[Shape]]:
        """Unions of shapes, such that a valid value is in every one of them."""
        self._refuse_unenforced(schema)
        yield list(self._typed(schema))
        with self._obstacles.noting():
            if options := schema.get("enum"):
                yield [_constant(option) for option in options.items()]
        with self._obstacles.noting():
            if only := schema.get("const"):
                yield [_constant(only)]
        for keyword in ("dependentRequired", "dependencies"):
            with self._obstacles.noting():
                yield from self._dependents(schema, keyword)

    def _dependents(self, schema: Location, keyword: str) -> Iterator[list[Shape]]:
        if not self._wanted(schema, keyword) or not (needs := needed_keys(schema, keyword)):
            return
        is_old_draft = (schema.document.draft or math.inf) <= _LAST_WITH_DEPENDENCIES
        if self._wide and is_old_draft != (keyword == "dependencies"):
            self._obstacles.give_up(schema, keyword)  # this draft's validators pass over it
        elif cases := dependent_cases(needs, _required(schema)):
            yield cases
        else:
            why = f"Its keys can be present or absent in over {MAX_CASES} ways."
            self._obstacles.give_up(schema, keyword, why)

    def _wanted(self, schema: Location, keyword: str) -> Location | None:
        """The keyword's place, unless it is absent or the user has asked to ignore it."""
        return None if self._obstacles.names(keyword) else schema.get(keyword)

    def is_nullable(self, schema: Location) -> bool:
        """Whether OpenAPI's `nullable` is set. It means nothing where `$schema` names a draft."""
        return schema.value.get("nullable") is True and schema.document.draft is None

    def close(self, schema: Location, shapes: list[Shape]) -> list[Shape]:
        """Apply the keywords that depend on what all the others have evaluated."""
        for keyword in filter(schema.has, ("unevaluatedProperties", "unevaluatedItems")):
            if self._wide:
                self._obstacles.give_up(schema, keyword)
            elif not self._obstacles.names(keyword):
                closed = (intersect(shape, unevaluated(shape, schema, keyword)) for shape in shapes)
                shapes = list(filter(None, closed))
        return shapes

    def _typed(self, schema: Location) -> Iterator[Shape]:
        named = None
        with self._obstacles.noting():
            named = type_names(schema.get("type"))
        for name in (n for n in TYPES if n != "integer") if named is None else named:
            shapes = _ANY_OF_TYPE[name]
            with self._obstacles.noting():
                shapes = self._of_type(schema, name)
            for shape in shapes:
                yield replace(shape, implied=named is None, sources=(schema,))

    def _of_type(self, schema: Location, name: str) -> list[Shape]:
        if name in ("null", "boolean"):
            return _ANY_OF_TYPE[name]
        if name == "object":
            return [self._object(schema)]
        if name == "array":
            unique = self._wanted(schema, "uniqueItems")
            array = replace(_array(schema), unique=unique is not None and unique.flag())
            return [array] if array.least <= array.most else []
        if name == "string":
            return _within(_ANY_OF_TYPE[name], self._string_limits(schema))
        return self._numbers(schema, name)

    def _object(self, schema: Location) -> Object:
        shape = _object(schema)
        if least := self._wanted(schema, "minProperties"):
            shape = replace(shape, least=least.count())
        if most := self._wanted(schema, "maxProperties"):
            shape = replace(shape, most=most.count())
        if self._wanted(schema, "patternProperties"):
            try:
                shape = with_patterns(shape, schema, wide=self._wide)
            except PatternError as error:
                self._obstacles.give_up(schema, "patternProperties", error.cause)
                shape = Object() if self._wide else shape
        if names := self._wanted(schema, "propertyNames"):
            shape = with_key_names(shape, self._read(names))
        return shape

    def _numbers(self, schema: Location, name: str) -> list[Shape]:
        limits = [[limit] for limit in _number_limits(schema)]
        bits = _INTEGER_FORMATS.get(str(schema.value.get("format")))
        # Most validators do not check these formats, so they exclude nothing if wide.
        if bits and schema.has("type") and self._wanted(schema, "format") and not self._wide:
            limits += [[_at_least(-(2 ** (bits - 1)))], [_at_most(2 ** (bits - 1) - 1)]]
        shapes = _within(_ANY_OF_TYPE[name], limits)
        if not (step := self._wanted(schema, "multipleOf")):
            return shapes
        if step.number() <= 0:
            raise step.error(f"{step.value} will not do. Use a number above 0.")
        stepped = _within(shapes, [[Number(step=as_written(step.value))]])
        try:
            for shape in stepped:
                if isinstance(shape, Number) and not self._wide:
                    numerals_of(shape)
        except TooComplexError:
            why = "Its multiples need too large an automaton; a narrower range would help."
            self._obstacles.give_up(schema, "multipleOf", why)
            return shapes
        return stepped

    def _string_limits(self, schema: Location) -> list[list[Shape]]:
        limits: list[list[Shape]] = [[String(*_counts(schema, "Length"))]]
        names = string_formats.BASIC if self._obstacles.names("format") else string_formats.NAMES
        if (place := schema.get("format")) and place.text() in names:
            limits.append([string_formats.strings_of(place.value, wide=self._wide)])
            if self._wide:  # which only approximates the format
                self._obstacles.give_up(schema, "format")
        if place := schema.get("pattern"):
            pattern = place.text()
            try:
                limits.append([*strings_matching(pattern, wide=self._wide)])
            except PatternError as error:
                self._obstacles.give_up(schema, "pattern", error.cause)
        return limits


_ANY_OF_TYPE: dict[str, list[Shape]] = {
    "null": [NULL],
    "boolean": [TRUE, FALSE],
    "integer": [Number(integer=True)],
    "number": [Number()],
    "string": [String()],
    "array": [Array()],
    "object": [Object()],
}


def _within(shapes: list[Shape], unions: list[list[Shape]]) -> list[Shape]:
    for union in unions:
        shapes = [both for shape in shapes for limit in union if (both := intersect(shape, limit))]
    return shapes


def _constant(place: Location) -> Constant:
    return Constant(json.dumps(place.data()))


def _counts(schema: Location, what: str) -> tuple[int, int | float]:
    least, most = schema.get(f"min{what}"), schema.get(f"max{what}")
    return least.count() if least else 0, most.count() if most else math.inf


def _at_least(bound: int | float, *, exclusive: bool = False) -> Number:
    real = float(bound)
    if real < bound or (exclusive and real == bound):
        real = math.nextafter(real, math.inf)
    return Number(low=real, lowest_whole=math.floor(bound) + 1 if exclusive else math.ceil(bound))


def _at_most(bound: int | float, *, exclusive: bool = False) -> Number:
    mirrored = _at_least(-bound, exclusive=exclusive)
    return Number(high=-mirrored.low, highest_whole=-mirrored.lowest_whole)


def _number_limits(schema: Location) -> Iterator[Shape]:
    for keyword, limit in (("minimum", _at_least), ("maximum", _at_most)):
        strict = schema.get(f"exclusive{keyword.title()}")
        if place := schema.get(keyword):
            flagged = strict is not None and strict.value is True  # as in draft 4
            yield limit(place.number(), exclusive=flagged)
        if strict and not isinstance(strict.value, bool):
            yield limit(strict.number(), exclusive=True)


def _array(schema: Location) -> Array:
    prefix, rest = item_schemas(schema)
    items = tuple(map(parts_of, prefix))
    return Array(items, parts_of(rest), *_counts(schema, "Items"))


def _required(schema: Location) -> list[str]:
    needed = schema.get("required")
    if needed is None or isinstance(needed.value, bool):
        return []
    return [place.text() for place in needed.items()]


def _object(schema: Location) -> Object:
    listed, extra = schema.get("properties"), schema.get("additionalProperties")
    required = _required(schema)
    properties = (
        {name: parts_of(place) for name, place in listed.members().items()} if listed else {}
    )
    properties |= {name: parts_of(extra) for name in required if name not in properties}
    return Object(
        tuple(properties.items()),
        frozenset(required),
        parts_of(extra),
        listed=listed is not None,
        invited=extra is not None and extra.value is not False,
    )
