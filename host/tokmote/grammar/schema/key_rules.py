"""The keywords that govern keys which an object does not name, and items past a prefix."""

import functools
import math
import operator
from dataclasses import replace

from tokmote.grammar.schema.location import Location, parts_of
from tokmote.grammar.schema.patterns import keys_matching
from tokmote.grammar.schema.shapes import (
    Array,
    Constant,
    Object,
    Shape,
    String,
    intersect_objects,
)
from tokmote.regex.dfa import one_of


def _members(schema: Location, keyword: str) -> dict[str, Location]:
    place = schema.get(keyword)
    return place.members() if place else {}


def _exempting(shape: Object, patterns: list[str], *, wide: bool) -> Object:
    """`shape`, with its `extra` lifted from the keys that match one of `patterns`."""
    if not patterns:
        return shape
    exempt = functools.reduce(operator.or_, (keys_matching(each, wide=wide) for each in patterns))
    return replace(shape, patterns=((exempt.minimized(), ()),))


def with_patterns(shape: Object, schema: Location, *, wide: bool) -> Object:
    """Adds `patternProperties`.

    A key that only some validators match must suit both its pattern and `additionalProperties`
    or, if `wide`, neither.
    """
    patterns, listed = _members(schema, "patternProperties"), _members(schema, "properties")
    shape = _exempting(shape, list(patterns), wide=wide)
    unnamed = replace(shape, properties=())
    members = ((n, parts if n in listed else unnamed.member(n)) for n, parts in shape.properties)
    shape = replace(shape, properties=tuple(members))
    for pattern, values in patterns.items():
        if parts := parts_of(values):
            keys = keys_matching(pattern, wide=not wide)
            shape = intersect_objects(shape, Object(patterns=((keys, parts),)))
    return shape


def with_key_names(shape: Object, names: list[Shape]) -> Object:
    """Adds `propertyNames`, whose schema has the shapes `names`."""
    keys = [each for each in names if isinstance(each, String)]
    texts = [each.value for each in names if isinstance(each, Constant)]
    if texts := [text for text in texts if isinstance(text, str)]:
        keys.append(String(language=one_of(texts)))
    return intersect_objects(shape, Object(keys=tuple(keys)))


def unevaluated(shape: Shape, schema: Location, keyword: str) -> Shape:
    """What `unevaluatedProperties` or `unevaluatedItems` of `schema` asks of one of its shapes."""
    rest = parts_of(schema / keyword)
    value = shape.value if isinstance(shape, Constant) else None
    if not rest or any(each.has(keyword) for each in shape.sources if each != schema):
        return shape
    if keyword == "unevaluatedItems":
        is_array = isinstance(shape, Array) or isinstance(value, list)
        evaluated = max(map(_evaluated_items, shape.sources), default=0)
        return Array(((),) * int(evaluated), rest) if is_array and evaluated < math.inf else shape
    if any(each.has("additionalProperties") for each in shape.sources):
        return shape
    if not isinstance(shape, Object) and not isinstance(value, dict):
        return shape
    names = {name: () for each in shape.sources for name in _members(each, "properties")}
    patterns = [name for each in shape.sources for name in _members(each, "patternProperties")]
    closed = Object(tuple(names.items()), extra=rest, invited=not rest[0].is_false)
    return _exempting(closed, patterns, wide=False)


def _evaluated_items(schema: Location) -> int | float:
    prefix, rest = item_schemas(schema)
    return math.inf if rest else len(prefix)


def item_schemas(schema: Location) -> tuple[list[Location], Location | None]:
    """The schemas of an array's first items, and the schema of the rest."""
    prefix, rest = schema.get("prefixItems"), schema.get("items")
    if rest and isinstance(rest.value, list | tuple):  # a tuple before draft 2020-12
        prefix, rest = rest, schema.get("additionalItems")
    return prefix.items() if prefix else [], rest
