"""For oneOf: narrows the shapes of one option until no value of them matches another option."""

import math
from dataclasses import replace
from typing import Any, Protocol

from tokmote.grammar.schema.location import NOTHING, Parts
from tokmote.grammar.schema.shapes import (
    UNCONSTRAINED,
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
    meet,
)
from tokmote.regex.dfa import one_of

_MAX_DEPTH = 4  # of the search for a member that tells two options apart


class Schemas(Protocol):
    """Reads schemas so that no valid value is left out."""

    def shapes(self, parts: Parts) -> list[Shape]: ...

    def holds(self, shape: Shape, value: Any) -> bool: ...


class OverlapError(Exception):
    """No way was found to keep two options apart."""


def exclude(shapes: list[Shape], rivals: list[list[Shape]], schemas: Schemas) -> list[Shape]:
    for rival in (shape for union in rivals for shape in union):
        shapes = [rest for shape in shapes for rest in _without(shape, rival, schemas)]
    return shapes


def _are_apart(left: Shape, right: Shape, schemas: Schemas, depth: int = 0) -> bool:
    """Whether it is certain that no value is in both."""
    both = meet(left, right)
    if isinstance(both, Constant):
        return not schemas.holds(both, both.value)
    if isinstance(both, Object):
        return any(_is_void(both.member(name), schemas, depth) for name in both.required)
    if isinstance(both, Array):
        checked = range(min(both.least, len(both.prefix) + 1))
        return any(_is_void(both.item(index), schemas, depth) for index in checked)
    return both is None


def _is_void(parts: Parts, schemas: Schemas, depth: int = 0) -> bool:
    return depth < _MAX_DEPTH and all(
        _are_apart(shape, shape, schemas, depth + 1) for shape in schemas.shapes(parts)
    )


def _without(shape: Shape, rival: Shape, schemas: Schemas) -> list[Shape]:
    if _are_apart(shape, rival, schemas):
        return [shape]
    if isinstance(shape, Constant) or rival in UNCONSTRAINED or shape == rival:
        return []
    rests = (meet(shape, side) for side in _outside(shape, rival, schemas))
    return [replace(rest, implied=shape.implied) for rest in rests if rest]


def _outside(shape: Shape, rival: Shape, schemas: Schemas) -> list[Shape]:
    """Shapes that have nothing in common with both `shape` and `rival`."""
    match shape, rival:
        case Number() as mine, Number() as other if mine.integer or not other.integer:
            return _numbers_outside(other)
        case Number(), Constant(value=value):
            return _numbers_outside(
                Number(False, value, value, math.ceil(value), math.floor(value))
            )
        case String(), Constant(value=value):
            return [String(language=~one_of([value]))]
        case String(), String() as other if other.language == String().language:
            longer = [String(least=int(other.most) + 1)] if other.most < math.inf else []
            return [String(most=other.least - 1), *longer]
        case Array() as mine, Array() as other if _is_void(mine.item(0) + other.item(0), schemas):
            return [Array(least=1)]
        case Object() as mine, Object() as other:
            return [_object_outside(mine, other, schemas)]
        case _:
            raise OverlapError


def _numbers_outside(other: Number) -> list[Shape]:
    below = Number(high=math.nextafter(other.low, -math.inf), highest_whole=other.lowest_whole - 1)
    above = Number(low=math.nextafter(other.high, math.inf), lowest_whole=other.highest_whole + 1)
    return [
        side for side, bound in ((below, other.low), (above, other.high)) if math.isfinite(bound)
    ]


def _object_outside(mine: Object, other: Object, schemas: Schemas) -> Object:
    """Leave out a key that the other needs, or always write one that it would refuse."""
    optional = [name for name in other.names if name in other.required - mine.required]
    for name in sorted(optional, key=lambda name: name in mine.names)[:1]:
        return Object(((name, NOTHING),))
    for name, parts in mine.properties:
        if not _is_void(parts, schemas) and _is_void(parts + other.member(name), schemas):
            return Object(((name, ()),), frozenset({name}))
    raise OverlapError
