"""Reduces a schema to a union of shapes, following references and combinations.

Where shapes cannot say exactly which values are valid, a `Reader` errs towards fewer. To exclude
values safely it needs the opposite error, so it reads what `not`, `if` and `oneOf` exclude with a
wide reader, which in turn has a narrow one for double negations.
"""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator

from tokmote.grammar.schema.complement import complement, is_exact
from tokmote.grammar.schema.exclusion import Exclusion, OverlapError
from tokmote.grammar.schema.location import NOTHING, Location, Parts
from tokmote.grammar.schema.reading import Reading
from tokmote.grammar.schema.shapes import Array, Constant, Object, Shape
from tokmote.grammar.schema.unions import ANY_BUT_OBJECTS, ANYTHING, Index, intended, unlisted
from tokmote.regex.program import TooComplexError

_MAX_COMPLEMENT = 256  # shapes

# Takes from a shape the values of its rivals.
_Way = Callable[[Shape, Iterable[Shape]], list[Shape]]


class Reader(Reading):
    """Its shapes hold only valid values, unless it has noted `obstacles`.

    If `thorough`, options of a oneOf that overlap lose as few values as they can. Otherwise they
    stay as simple as they can.
    """

    def __init__(self, ignore: Collection[str] | None, *, thorough: bool = False) -> None:
        super().__init__(ignore)
        self._thorough = thorough

    @functools.cached_property
    def _wide(self) -> "_WideReader":
        return _WideReader()

    @functools.cached_property
    def _exclusion(self) -> Exclusion:
        return Exclusion(self._wide)

    def to_write(self, parts: Parts) -> list[Shape]:
        """The shapes that a grammar offers: the intended ones, less any invalid constant."""
        return [
            shape
            for shape in intended(self.shapes(parts))
            if not isinstance(shape, Constant) or self.holds(shape, shape.value)
        ]

    def _intersect(self, left: list[Shape], right: list[Shape], where: Location) -> list[Shape]:
        """Alternatives of objects multiply, so those that contradict themselves are dropped."""
        shapes = super()._intersect(left, right, where)
        if min(sum(isinstance(shape, Object) for shape in side) for side in (left, right)) < 2:
            return shapes
        return [shape for shape in shapes if not self._exclusion.is_empty(shape)]

    def _beside_reference(self, schema: Location) -> list[Shape]:
        """Enforce the keywords beside `$ref`, as the author meant, unless no value is left."""
        return self._all_keywords(schema) or self._applied(schema, "$ref")[0]

    def _negation(self, schema: Location) -> list[Shape]:
        shapes = complement(self._wide.read(schema), _MAX_COMPLEMENT)
        if shapes is None:
            raise schema.error("the values that fail this are of too many kinds. Simplify it.")
        return shapes

    def _conditions(self, schema: Location, keyword: str) -> Iterator[list[Shape]]:
        place = schema / keyword
        if keyword != "not" and self.obstacles.names(keyword):
            return
        if keyword.startswith("depend"):
            for name, needs in place.members().items():
                if isinstance(needs.value, dict | bool):
                    yield self._dependent(name, needs)
        elif keyword == "if" and not (schema.has("then") or schema.has("else")):
            return
        elif not self._wide.can_negate(place):
            why = "The values that fail its schema cannot be told exactly."
            self.obstacles.give_up(schema, keyword, why)
        elif keyword == "not":
            yield self.read(~place)
        else:
            then, otherwise = (
                (schema / branch,) if schema.has(branch) else () for branch in ("then", "else")
            )
            yield unlisted(self.shapes((place, *then)) + self.shapes((~place, *otherwise)))

    def _dependent(self, name: str, needs: Location) -> list[Shape]:
        """The values that have no such key, and the objects that have it and satisfy `needs`."""
        absent = Object(((name, NOTHING),), implied=True)
        present = Object(((name, ()),), frozenset({name}), implied=True)
        satisfying = unlisted(self._intersect([present], self.read(needs), needs))
        return [*ANY_BUT_OBJECTS, absent, *satisfying]

    def _one_of(self, schema: Location, unions: list[list[Shape]]) -> list[list[Shape]]:
        options = (schema / "oneOf").items()
        owners = [(n, shape) for n, each in enumerate(options) for shape in self._wide.read(each)]
        index = Index([shape for _, shape in owners])

        def apart(way: _Way, number: int, shape: Shape) -> list[Shape]:
            near = [owners[at] for at in index.near(shape)]
            self._spend(len(near), schema)
            return way(shape, [rival for owner, rival in near if owner != number])

        def all_apart(way: _Way, each: Iterable[list[Shape]]) -> list[list[Shape]]:
            return [[r for s in union for r in apart(way, n, s)] for n, union in enumerate(each)]

        ways: list[_Way] = [self._exclusion.narrow]
        if self._thorough:
            ways.insert(0, self._exclusion.subtract)
        elif self.obstacles.ignore is not None and not self.obstacles.names("oneOf"):
            ways.append(self._exclusion.subtract)
        for way in ways:
            try:
                kept = all_apart(way, map(intended, unions))
                return kept if any(kept) else all_apart(way, unions)
            except (OverlapError, TooComplexError):
                continue
        why = "A value could match two of its options; anyOf allows that."
        self.obstacles.give_up(schema, "oneOf", why)
        return unions


class _NarrowReader(Reader):
    """Its shapes hold only valid values, and none where there is an obstacle."""

    _must_be_valid = True

    def __init__(self, wide: "_WideReader") -> None:
        super().__init__(ignore=())
        self._wide = wide


class _WideReader(Reading):
    """Its shapes hold all the valid values. It never looks inside their items or members."""

    def __init__(self) -> None:
        super().__init__(ignore=(), wide=True)
        self._narrow = _NarrowReader(self)

    def can_negate(self, schema: Location) -> bool:
        """Whether the complement of this schema, and of each inside it, loses no value."""
        pending, seen = [schema], {schema}
        for place in pending:
            shapes = self.read(place)
            if self.is_inexact(place) or not all(map(is_exact, shapes)):
                return False
            inner = dict.fromkeys(part for shape in shapes for part in _parts_inside(shape))
            pending += [part for part in inner if part not in seen]
            seen.update(inner)
        return True

    def _widen(self) -> None:
        self._inexact |= self._open

    def _beside_reference(self, schema: Location) -> list[Shape]:
        return self._applied(schema, "$ref")[0]

    def _negation(self, schema: Location) -> list[Shape]:
        rivals = self._narrow.read(schema)
        shapes = complement(list(filter(is_exact, rivals)), _MAX_COMPLEMENT)
        inexact = self.is_inexact(schema) or self._narrow.is_inexact(schema)
        if shapes is None or inexact or not all(map(is_exact, rivals)):
            self._widen()
        return ANYTHING if shapes is None else shapes

    def _conditions(self, schema: Location, keyword: str) -> Iterator[list[Shape]]:
        if keyword == "not":
            yield self.read(~(schema / keyword))
        elif keyword == "if" or any(
            not isinstance(needs.value, list) for needs in (schema / keyword).members().values()
        ):
            self._widen()

    def _one_of(self, schema: Location, unions: list[list[Shape]]) -> list[list[Shape]]:
        shapes = [shape for union in unions for shape in union]
        index = Index(shapes)
        if any(len(index.near(shape)) > 1 for shape in shapes):
            self._inexact.add(schema)
        return unions


def _parts_inside(shape: Shape) -> Iterator[Location]:
    if isinstance(shape, Array):
        yield from (part for parts in (*shape.prefix, shape.rest) for part in parts)
    elif isinstance(shape, Object):
        yield from (part for _, parts in shape.properties for part in parts)
