"""Follows a schema's references and combinations, and caches the shapes of each place."""

import abc
import functools
from collections.abc import Collection, Iterator
from typing import Any

from tokmote.grammar.schema.keywords import Keywords
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.obstacles import BudgetError, Obstacles
from tokmote.grammar.schema.references import References
from tokmote.grammar.schema.shapes import (
    NULL,
    UNCONSTRAINED,
    Array,
    Constant,
    Object,
    Shape,
    fits_top_level,
    intersect,
)
from tokmote.grammar.schema.unions import ANYTHING, Index, distinct
from tokmote.regex.program import TooComplexError

_MAX_SCHEMAS = 20_000
_MAX_SHAPES = 20_000
_MAX_OBJECTS = 2000  # among those shapes
_MAX_INTERSECTIONS = 200_000

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def _too_many(where: Location) -> BudgetError:
    return BudgetError(str(where.error("there are too many alternatives to combine. Use fewer.")))


class Reading(abc.ABC):
    """Reads schemas as shapes. Where it cannot be exact, a subclass errs to more or to fewer."""

    _must_be_valid = False  # even where there is an obstacle

    def __init__(self, ignore: Collection[str] | None, *, wide: bool = False) -> None:
        self.obstacles = Obstacles(ignore)
        self._keywords = Keywords(self.obstacles, self.read, wide=wide)
        self._references = functools.cache(References)
        self._known: dict[Location, list[Shape]] = {}
        self._open: set[Location] = set()
        self._inexact: set[Location] = set()
        self._intersections = 0

    def shapes(self, parts: Parts) -> list[Shape]:
        """The shapes of the values that satisfy all of `parts`."""
        shapes = self.read(parts[0]) if parts else list(UNCONSTRAINED)
        for part in parts[1:]:
            try:
                shapes = self._intersect(shapes, self.read(part), part)
            except TooComplexError as error:
                self.obstacles.note(part.error(str(error)))
                shapes = self._instead(shapes)
        return shapes

    def admits(self, parts: Parts, value: Any) -> bool:
        """Whether `value` satisfies all of `parts`."""
        return all(any(self.holds(shape, value) for shape in self.read(part)) for part in parts)

    def holds(self, shape: Shape, value: Any) -> bool:
        """Whether `value` is in `shape`, with all of its items or members."""
        if not fits_top_level(shape, value):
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

    def read(self, schema: Location) -> list[Shape]:
        """The shapes of one schema, which is read only once."""
        if schema in self._open:
            problem = "this refers to itself with no array or object between. Add one."
            self.obstacles.note(schema.error(problem))
            return self._instead(ANYTHING)
        if schema not in self._known:
            if len(self._known) > _MAX_SCHEMAS:
                problem = f"there are over {_MAX_SCHEMAS:,} schemas in all. Use fewer."
                raise BudgetError(str(schema.error(problem)))
            self._known[schema] = self._read_anew(schema)
        if schema in self._inexact:
            self._inexact |= self._open
        return self._known[schema]

    def _read_anew(self, schema: Location) -> list[Shape]:
        shapes, noted = ANYTHING, self.obstacles.count
        self._open.add(schema)
        try:
            with self.obstacles.noting():
                try:
                    shapes = self._negation(~schema) if schema.negated else self._combine(schema)
                except TooComplexError as error:
                    raise schema.error(str(error)) from None
        finally:
            self._open.remove(schema)
        if self.obstacles.count == noted:
            return shapes
        self._inexact.add(schema)
        return self._instead(shapes)

    def _instead(self, shapes: list[Shape]) -> list[Shape]:
        """What to use for shapes that hold too much, because of an obstacle."""
        return [] if self._must_be_valid else shapes

    def is_inexact(self, schema: Location) -> bool:
        """Whether its shapes are known to hold more or fewer values than the valid ones."""
        self.read(schema)
        return schema in self._inexact

    def _spend(self, intersections: int, where: Location) -> None:
        self._intersections += intersections
        if self._intersections > _MAX_INTERSECTIONS:
            raise _too_many(where)

    def _intersect(self, left: list[Shape], right: list[Shape], where: Location) -> list[Shape]:
        index, shapes = Index(right), []
        for shape in left:
            others = index.near(shape)
            self._spend(len(others), where)
            shapes += [both for other in others if (both := intersect(shape, right[other]))]
        objects = sum(isinstance(shape, Object) for shape in shapes)
        if len(shapes) > _MAX_SHAPES or objects > _MAX_OBJECTS:
            raise _too_many(where)
        return distinct(shapes)

    def _combine(self, schema: Location) -> list[Shape]:
        if isinstance(schema.schema(), bool):
            return ANYTHING if schema.value else []
        if schema.get("$ref") and schema.document.ignores_ref_siblings:
            return self._beside_reference(schema)
        return self._all_keywords(schema)

    def _all_keywords(self, schema: Location) -> list[Shape]:
        shapes, *unions = self._keywords.unions(schema)
        for keyword in filter(schema.has, schema.value):
            with self.obstacles.noting():
                unions += self._applied(schema, keyword)
        for union in unions:
            shapes = self._intersect(shapes, union, schema)
        if schema.has("oneOf"):
            options = (schema / "oneOf").items()
            unions = [self._intersect(shapes, self.read(option), schema) for option in options]
            shapes = distinct(shape for union in self._one_of(schema, unions) for shape in union)
        shapes = self._keywords.close(schema, shapes)
        return distinct([*shapes, NULL]) if self._keywords.is_nullable(schema) else shapes

    def _applied(self, schema: Location, keyword: str) -> list[list[Shape]]:
        """The unions that a keyword holding other schemas asks the value to be in."""
        if keyword in _REFERENCES:
            references = self._references(schema.document)
            if keyword == "$ref" or references.is_static(schema / keyword):
                return [self.read(references.target(schema / keyword))]
            self.obstacles.give_up(schema, keyword, "Its target depends on the way here.")
        elif keyword == "allOf":
            return [self.read(part) for part in (schema / keyword).items()]
        elif keyword == "anyOf":
            return [[shape for part in (schema / keyword).items() for shape in self.read(part)]]
        elif keyword in ("not", "if", "dependentSchemas", "dependencies"):
            return list(self._conditions(schema, keyword))
        return []

    @abc.abstractmethod
    def _beside_reference(self, schema: Location) -> list[Shape]:
        """The shapes of a schema with `$ref`, in a draft that ignores the keywords beside it."""

    @abc.abstractmethod
    def _conditions(self, schema: Location, keyword: str) -> Iterator[list[Shape]]:
        """The unions that `not`, `if` or a dependent schema asks the value to be in."""

    @abc.abstractmethod
    def _negation(self, schema: Location) -> list[Shape]:
        """The values that fail a schema."""

    @abc.abstractmethod
    def _one_of(self, schema: Location, unions: list[list[Shape]]) -> list[list[Shape]]:
        """The union of each option of a `oneOf`, less the values of the other options."""
