"""Bounds for what a schema leaves open, so that every call that a grammar allows fits a struct."""

import math
from dataclasses import dataclass, replace

from tokmote.grammar.schema.finite import distinct_values
from tokmote.grammar.schema.location import Parts
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Number, Shape, String
from tokmote.regex.language import spelled

_STRING_LENGTH = 64  # characters
ARRAY_ITEMS = 8
PARALLEL_CALLS = 4

_INT64_MIN, _INT64_MAX = -(2**63), 2**63 - 1

# The texts that the C reader takes for a value other than a string, where there are no quotes.
_OTHER_VALUE = (
    "[\\[{][\0-\U0010ffff]*"
    r"|true|false|null|True|False|None|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?"
)


class BoundedReader(Reader):
    """A reader that gives each missing bound a default, high enough to leave some value."""

    def unbounded(self, parts: Parts) -> list[Shape]:
        return super().to_write(parts)

    def to_write(self, parts: Parts) -> list[Shape]:
        return list(map(self._bounded, self.unbounded(parts)))

    def _most_items(self, shape: Array) -> int:
        if not (rest := self.unbounded(shape.rest)):
            return max(len(shape.prefix), shape.least)
        values = distinct_values(rest) if shape.unique else None
        return max(len(values) if values else ARRAY_ITEMS, len(shape.prefix), shape.least)

    def _bounded(self, shape: Shape) -> Shape:
        match shape:
            case String(most=math.inf) if not shape.language.is_acyclic:
                shortest = max(shape.least, shape.language.distances()[0])
                most = _STRING_LENGTH if shortest < _STRING_LENGTH else shortest + _STRING_LENGTH
                return replace(shape, most=most)
            case Array(most=math.inf):
                return replace(shape, most=self._most_items(shape))
            case Number(True, lowest_whole=lowest, highest_whole=highest):
                lowest = _INT64_MIN if lowest == -math.inf and highest >= _INT64_MIN else lowest
                highest = _INT64_MAX if highest == math.inf and lowest <= _INT64_MAX else highest
                return replace(shape, lowest_whole=lowest, highest_whole=highest)
            case _:
                return shape


@dataclass(frozen=True)
class Bounds:
    """A tool list that has these is compiled with a `BoundedReader`."""

    calls: int  # in one turn
    untyped: frozenset[Parts]  # the schemas of the arguments that arrive as JSON text

    def raw_shapes(self, parts: Parts, shapes: list[Shape]) -> list[Shape]:
        """The shapes of an argument that a format writes with no quotes.

        Where its member does not say whether `5` is a string or a number, it is the number, so no
        string may look like another value.
        """
        if parts not in self.untyped:
            return shapes
        others, kept = spelled(_OTHER_VALUE), list[Shape]()
        for shape in shapes:
            match shape:
                case String():
                    language = (shape.language & ~others).minimized()
                    kept += [] if language.is_empty else [replace(shape, language=language)]
                case Constant(value=str(text)) if others.matches(text):
                    pass
                case _:
                    kept.append(shape)
        return kept
