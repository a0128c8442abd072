"""For oneOf: narrows the shapes of one option until no value of them matches another option."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

from tokmote.grammar.schema import complement
from tokmote.grammar.schema.location import NOTHING, Parts
from tokmote.grammar.schema.shapes import (
    UNCONSTRAINED,
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
    intersect,
)
from tokmote.regex.dfa import ANY_TEXT, one_of

_MAX_DEPTH = 4  # of the search for a member that tells two options apart
_MAX_PIECES = 64  # that one option may be split into


class Schemas(Protocol):
    """Reads schemas so that no valid value is left out."""

    def shapes(self, parts: Parts) -> list[Shape]: ...

    def holds(self, shape: Shape, value: Any) -> bool: ...


class OverlapError(Exception):
    """No way was found to keep two options apart."""


class Exclusion:
    """Takes from a shape the values of its "rivals", which are the other options' shapes."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._is_void = functools.cache(self._has_no_value)

    def is_empty(self, shape: Shape | None, depth: int = 0) -> bool:
        """Whether it is certain that the shape holds no value."""
        match shape:
            case Constant():
                return not self._schemas.holds(shape, shape.value)
            case Object() if max(shape.least, len(shape.required)) > shape.most:
                return True
            case Object():
                required = (parts for name, parts in shape.properties if name in shape.required)
                return any(self._is_void(parts, depth) for parts in required)
            case Array():
                checked = range(min(shape.least, len(shape.prefix) + 1))
                return any(self._is_void(shape.item(index), depth) for index in checked)
            case _:
                return shape is None

    def _has_no_value(self, parts: Parts, depth: int = 0) -> bool:
        return depth < _MAX_DEPTH and all(
            self.is_empty(shape, depth + 1) for shape in self._schemas.shapes(parts)
        )

    def narrow(self, shape: Shape, rivals: Iterable[Shape]) -> list[Shape]:
        """Avoid each rival in one simple way, which keeps the grammar small."""
        shapes = [shape]
        for rival in rivals:
            shapes = [rest for each in shapes for rest in self._without(each, rival)]
        return shapes

    def subtract(self, shape: Shape, rivals: Iterable[Shape]) -> list[Shape]:
        """Avoid each rival in every way that shapes can express."""
        if isinstance(shape, Constant):
            return self.narrow(shape, rivals)
        shapes: list[Shape] = [shape]
        for rival in complement.merged_strings(list(rivals)):
            rests = (
                [each] if self.is_empty(intersect(each, rival)) else complement.outside(each, rival)
                for each in shapes
            )
            shapes = [each for rest in rests for each in rest if not self.is_empty(each)]
            if len(shapes) > _MAX_PIECES:
                raise OverlapError
        return shapes

    def _without(self, shape: Shape, rival: Shape) -> list[Shape]:
        if self.is_empty(intersect(shape, rival)):
            return [shape]
        if isinstance(shape, Constant) or rival in UNCONSTRAINED or shape == rival:
            return []
        rests = (intersect(shape, side) for side in self._sides(shape, rival))
        return [replace(rest, implied=shape.implied) for rest in rests if rest]

    def _sides(self, shape: Shape, rival: Shape) -> list[Shape]:
        """Shapes that have nothing in common with both `shape` and `rival`."""
        match shape, complement.as_general(rival) if isinstance(shape, Number) else rival:
            case Number() as mine, Number(step=None) as other if not other.off_steps and (
                mine.integer or not other.integer
            ):
                return complement.beyond_bounds(other)
            case String(), Constant(value=value):
                return [String(language=~one_of([value]))]
            case String(), String() as other if other.language == ANY_TEXT:
                longer = [String(least=int(other.most) + 1)] if other.most < math.inf else []
                return [String(most=other.least - 1), *longer]
            case Array() as mine, Array() as other if self._is_void(mine.item(0) + other.item(0)):
                return [Array(least=1)]
            case Object() as mine, Object() as other:
                return [self._object_side(mine, other)]
            case _:
                raise OverlapError

    def _object_side(self, mine: Object, other: Object) -> Object:
        """Leave out a key that the other needs, or always write one that it would refuse."""
        optional = [name for name in other.names if name in other.required - mine.required]
        for name in sorted(optional, key=lambda name: name in mine.names)[:1]:
            return Object(((name, NOTHING),))
        for name, parts in mine.properties:
            if not self._is_void(parts) and self._is_void(parts + other.member(name)):
                return Object(((name, ()),), frozenset({name}))
        raise OverlapError
