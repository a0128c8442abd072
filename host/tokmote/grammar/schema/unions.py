"""Helpers for unions of shapes, which are kept as lists."""

import collections
from collections.abc import Iterable
from dataclasses import replace

from tokmote.grammar.schema.shapes import (
    UNCONSTRAINED,
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
)

ANYTHING: list[Shape] = [replace(shape, implied=True) for shape in UNCONSTRAINED]


class Index:
    """Finds the shapes of a union that might share a value with another shape."""

    def __init__(self, shapes: list[Shape]) -> None:
        self._of_type = collections.defaultdict(list)
        self._of_value = collections.defaultdict(list)
        for number, shape in enumerate(shapes):
            kind, value = _key(shape)
            self._of_type[kind].append(number)
            self._of_value[kind, value].append(number)

    def near(self, shape: Shape) -> list[int]:
        """Their positions, in order."""
        kind, value = _key(shape)
        if value is None:
            return self._of_type[kind]
        return sorted(self._of_value[kind, value] + self._of_value[kind, None])


def _key(shape: Shape) -> tuple[type, object]:
    """The class of shape that holds values of its type, and its value if it is one scalar."""
    if not isinstance(shape, Constant):
        return type(shape), None
    kinds = {str: String, int: Number, float: Number, list: Array, dict: Object}
    value = shape.value
    return kinds.get(type(value), Constant), None if isinstance(value, list | dict) else (value,)


def unlisted(shapes: list[Shape]) -> list[Shape]:
    """The `properties` of a condition do not mean that no other key should be written."""
    return [replace(s, listed=False) if isinstance(s, Object) else s for s in shapes]


def distinct(shapes: Iterable[Shape]) -> list[Shape]:
    """Of equal shapes, one whose type was named is kept."""
    kept: dict[Shape, Shape] = {}
    for shape in shapes:
        if kept.setdefault(shape, shape).implied:
            kept[shape] = shape
    return list(kept.values())


def intended(shapes: list[Shape]) -> list[Shape]:
    """A schema with no type, but with keywords for some types, is taken to mean those types."""
    if all(shape in UNCONSTRAINED for shape in shapes if shape.implied):
        return shapes
    return [shape for shape in shapes if not (shape.implied and shape in UNCONSTRAINED)]
