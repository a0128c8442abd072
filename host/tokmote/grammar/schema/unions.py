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
ANY_BUT_OBJECTS: list[Shape] = [shape for shape in ANYTHING if not isinstance(shape, Object)]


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
        """The positions in the union of those that might share one with `shape`, in order."""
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
    """The shapes, open to further keys: a condition's `properties` do not list them all."""
    return [replace(s, listed=False) if isinstance(s, Object) else s for s in shapes]


def distinct(shapes: Iterable[Shape]) -> list[Shape]:
    """The shapes without repeats. Of two equal ones, one whose type was named wins."""
    kept: dict[Shape, Shape] = {}
    for shape in shapes:
        if kept.setdefault(shape, shape).implied:
            kept[shape] = shape
    return list(kept.values())


def intended(shapes: list[Shape]) -> list[Shape]:
    """The shapes that the author meant.

    A schema with no `type`, but with keywords for some types, is taken to mean those types.
    """
    if all(shape in UNCONSTRAINED for shape in shapes if shape.implied):
        return shapes
    return [shape for shape in shapes if not (shape.implied and shape in UNCONSTRAINED)]
