"""Reduces a schema to a union of shapes, following references and combinations."""

from collections.abc import Collection, Iterable
from typing import Any

from tokmote.grammar.schema.exclusion import OverlapError, exclude
from tokmote.grammar.schema.keywords import Keywords
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.shapes import (
    UNCONSTRAINED,
    Array,
    Constant,
    Object,
    Shape,
    fits_outwardly,
    meet,
)
from tokmote.regex.program import TooComplexError

_MAX_SCHEMAS = 4000
_MAX_SHAPES = 5000
_MAX_MEETINGS = 400_000


class Reader:
    """Its shapes hold only valid values. Those of its `loose` twin hold all the valid values, and
    more where there is a oneOf."""

    def __init__(self, ignore: Collection[str] | None, *, loose: bool = False) -> None:
        self._keywords = Keywords(ignore)
        self._loose = None if loose else Reader(ignore, loose=True)
        self._known: dict[Location, list[Shape]] = {}
        self._reading: set[Location] = set()
        self._meetings = 0

    def shapes(self, parts: Parts) -> list[Shape]:
        shapes = self._read(parts[0]) if parts else list(UNCONSTRAINED)
        for part in parts[1:]:
            shapes = self._meet(shapes, self._read(part), part)
        return shapes

    def to_write(self, parts: Parts) -> list[Shape]:
        """The shapes worth generating."""
        return [
            shape
            for shape in _intended(self.shapes(parts))
            if not isinstance(shape, Constant) or self.holds(shape, shape.value)
        ]

    def admits(self, parts: Parts, value: Any) -> bool:
        return any(self.holds(shape, value) for shape in self.shapes(parts))

    def holds(self, shape: Shape, value: Any) -> bool:
        if not fits_outwardly(shape, value):
            return False
        match shape:
            case Constant(_, checks):
                return all(self.holds(check, value) for check in checks)
            case Array():
                return all(self.admits(shape.item(i), item) for i, item in enumerate(value))
            case Object():
                return all(self.admits(shape.member(name), value[name]) for name in value)
            case _:
                return True

    def _spend(self, left: int, right: int, where: Location) -> None:
        self._meetings += left * right
        if self._meetings > _MAX_MEETINGS or max(left, right) > _MAX_SHAPES:
            raise where.error("there are too many alternatives to combine. Use fewer.")

    def _meet(self, left: list[Shape], right: list[Shape], where: Location) -> list[Shape]:
        self._spend(len(left), len(right), where)
        return _distinct(both for a in left for b in right if (both := meet(a, b)))

    def _read(self, schema: Location) -> list[Shape]:
        if schema not in self._known:
            if schema in self._reading:
                raise schema.error(
                    "this refers to itself with no array or object between. Add one."
                )
            if len(self._known) > _MAX_SCHEMAS:
                raise schema.error(f"there are over {_MAX_SCHEMAS:,} schemas in all. Use fewer.")
            self._reading.add(schema)
            try:
                self._known[schema] = self._combine(schema)
            except TooComplexError as error:
                raise schema.error(str(error)) from None
            finally:
                self._reading.remove(schema)
        return self._known[schema]

    def _combine(self, schema: Location) -> list[Shape]:
        if isinstance(schema.schema(), bool):
            return self._read(Location.of({}, "")) if schema.value else []
        shapes, *unions = self._keywords.unions(schema)
        for keyword, place in schema.members().items():
            if keyword == "$ref":
                unions.append(self._read(place.referent()))
            elif keyword == "allOf":
                unions += map(self._read, place.items())
            elif keyword == "anyOf":
                unions.append([shape for option in place.items() for shape in self._read(option)])
        for union in unions:
            shapes = self._meet(shapes, union, schema)
        return self._one_of(schema, shapes) if schema.get("oneOf") else shapes

    def _one_of(self, schema: Location, base: list[Shape]) -> list[Shape]:
        options = (schema / "oneOf").items()
        unions = [self._meet(base, self._read(option), schema) for option in options]
        if self._loose is not None:
            rivals = [self._loose.shapes((option,)) for option in options]
            self._spend(sum(map(len, unions)), sum(map(len, rivals)), schema)
            try:
                apart = _kept_apart(map(_intended, unions), rivals, self._loose)
                unions = apart if any(apart) else _kept_apart(unions, rivals, self._loose)
            except OverlapError:
                why = "A value could match two of its options; anyOf allows that."
                self._keywords.give_up(schema, "oneOf", why)
        return _distinct(shape for union in unions for shape in union)


def _kept_apart(
    unions: Iterable[list[Shape]], rivals: list[list[Shape]], loose: Reader
) -> list[list[Shape]]:
    return [exclude(union, rivals[:i] + rivals[i + 1 :], loose) for i, union in enumerate(unions)]


def _distinct(shapes: Iterable[Shape]) -> list[Shape]:
    """Of equal shapes, one whose type was named is kept."""
    kept: dict[Shape, Shape] = {}
    for shape in shapes:
        if kept.setdefault(shape, shape).implied:
            kept[shape] = shape
    return list(kept.values())


def _intended(shapes: list[Shape]) -> list[Shape]:
    """A schema with no type, but with keywords for some types, is taken to mean those types."""
    if all(shape in UNCONSTRAINED for shape in shapes if shape.implied):
        return shapes
    return [shape for shape in shapes if not (shape.implied and shape in UNCONSTRAINED)]
