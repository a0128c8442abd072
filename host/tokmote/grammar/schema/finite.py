"""Lists the values of shapes that have only a few, as the items of a `uniqueItems` array must."""

import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any

from tokmote.grammar.schema.shapes import Constant, Number, Shape, fits_top_level, identity_of

MAX_IN_RANGE = 256


def _numbers(shape: Number) -> list[Any] | None:
    step = shape.step or Fraction(shape.integer)
    if not step or not math.isfinite(shape.high - shape.low):
        return None
    first, last = math.floor(Fraction(shape.low) / step), math.ceil(Fraction(shape.high) / step)
    if last - first > MAX_IN_RANGE + 1:  # the two ends may lie just outside
        return None
    multiples = (count * step for count in range(first, last + 1))
    numbers = (int(exact) if exact.denominator == 1 else float(exact) for exact in multiples)
    return [number for number in numbers if fits_top_level(shape, number)]


def distinct_values(shapes: Iterable[Shape]) -> list[list[Any]] | None:
    """The values, with equal ones such as 1 and 1.0 in one group. None if they cannot be listed."""
    groups: dict[Hashable, list[Any]] = {}
    for shape in shapes:
        values = _numbers(shape) if isinstance(shape, Number) else None
        values = [shape.value] if isinstance(shape, Constant) else values
        if values is None:
            return None
        for value in values:
            groups.setdefault(identity_of(value), []).append(value)
    return list(groups.values())
