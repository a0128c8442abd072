"""The values that a shape does not hold, which `not`, `if` and `oneOf` all need."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.schema.location import NOTHING, Location, Parts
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


def merged_strings(shapes: list[Shape]) -> list[Shape]:
    """The same values, with the constant strings as one shape, which is quicker to subtract."""
    texts = {s: s.value for s in shapes if isinstance(s, Constant) and isinstance(s.value, str)}
    others = [shape for shape in shapes if shape not in texts]
    return [*others, String(language=one_of(texts.values()))] if texts else others


def as_general(shape: Shape) -> Shape:
    """A constant as a shape of its type, except for null, true and false."""
    if not isinstance(shape, Constant):
        return shape
    value = shape.value

    def only(inner: object) -> Parts:
        return (Location.of({"const": inner}, "A constant"),)

    match value:
        case bool() | None:
            return shape
        case str():
            return String(language=one_of([value]))
        case list():
            return Array(tuple(map(only, value)), (), len(value), len(value))
        case dict():
            members = tuple((name, only(inner)) for name, inner in value.items())
            return Object(members, frozenset(value), most=len(value))
        case _:
            return Number(False, value, value, math.ceil(value), math.floor(value))


def is_exact(shape: Shape) -> bool:
    """Whether `outside` misses no value. No shape can say that some item or some key is bad."""
    match shape:
        case Constant():
            return all(check in UNCONSTRAINED for check in shape.checks)
        case String() | Array() | Object() if MAX_ROUNDS <= shape.most < math.inf:
            return False
        case Array(unique=True) if shape.most > 1:
            return False
        case Array():
            return shape.most <= len(shape.prefix) + 1 or not shape.rest
        case Object():
            further = shape.extra or any(parts for _, parts in shape.patterns)
            return not further and shape.keys == Object().keys
        case _:
            return True


def beyond_bounds(number: Number) -> list[Shape]:
    """The numbers below a shape's range, and those above it."""
    below = Number(
        high=math.nextafter(number.low, -math.inf), highest_whole=number.lowest_whole - 1
    )
    above = Number(low=math.nextafter(number.high, math.inf), lowest_whole=number.highest_whole + 1)
    sides = (below, number.low), (above, number.high)
    return [side for side, bound in sides if math.isfinite(bound)]


def _outside_number(number: Number) -> Iterator[Shape]:
    yield from beyond_bounds(number)
    within = replace(number, integer=False, step=None, off_steps=frozenset())
    for step in filter(None, (Fraction(number.integer), number.step)):
        yield replace(within, off_steps=frozenset({step}))
    for step in sorted(number.off_steps):
        yield replace(within, step=step)


def _outside_counts(shape: String | Array | Object) -> Iterator[Shape]:
    if shape.least:
        yield type(shape)(most=shape.least - 1)
    if shape.most < MAX_ROUNDS:
        yield type(shape)(least=int(shape.most) + 1)


def _outside_array(array: Array) -> Iterator[Shape]:
    yield from _outside_counts(array)
    items = [array.item(index) for index in range(int(min(len(array.prefix) + 1, array.most)))]
    for index, parts in enumerate(items):
        for part in parts:
            yield Array((*items[:index], (~part,)), least=index + 1)


def _outside_object(rival: Object, mine: Object) -> Iterator[Shape]:
    """Shapes for the objects that `rival` refuses, as far as `mine` can write them.

    Each breaks one of its rules and keeps those before it, so that few texts match two of them.
    """
    names = dict.fromkeys(rival.names + mine.names)
    if mine.listed and not mine.invited and not mine.patterns:  # it writes no other keys
        if unwritten := [name for name in rival.names if name in rival.required - {*mine.names}]:
            yield Object(((unwritten[0], NOTHING),))
            return
        names = dict.fromkeys(mine.names)
    kept: dict[str, Parts] = {}
    present: frozenset[str] = frozenset()
    for name in (name for name in names if name in rival.required):
        yield Object((*kept.items(), (name, NOTHING)), present)
        kept[name], present = (), present | {name}
    for name in names:
        if parts := rival.member(name):
            for part in (part for part in parts if part not in mine.member(name)):
                yield Object(tuple((kept | {name: (~part,)}).items()), present | {name})
            kept[name] = parts
    yield from _outside_counts(rival)
    if not rival.patterns and not mine.listed:
        for part in rival.extra:  # some key is bad, if all are and there is one
            yield Object(tuple((name, NOTHING) for name in names), extra=(~part,), least=1)


def outside(shape: Shape, rival: Shape) -> list[Shape]:
    """The values of `shape` that are not in `rival`, which is of the same type."""
    sides: list[Shape] = []
    match as_general(rival):
        case Number() as number:
            sides += _outside_number(number)
        case String() as string:
            sides += _outside_counts(string)
            sides += [String(language=~string.language)] if string.language != ANY_TEXT else []
        case Array() as array:
            sides += _outside_array(array)
        case Object() as other if isinstance(mine := as_general(shape), Object):
            sides += _outside_object(other, mine)
    rests = (intersect(shape, side) for side in sides)
    return [replace(rest, implied=shape.implied) for rest in rests if rest]


def complement(rivals: list[Shape], most: int) -> list[Shape] | None:
    """The values in none of `rivals`; None if that takes more than `most` shapes."""
    shapes = list(UNCONSTRAINED)
    for rival in merged_strings(rivals):
        rests = (outside(shape, rival) if intersect(shape, rival) else [shape] for shape in shapes)
        shapes = list(dict.fromkeys(shape for rest in rests for shape in rest))
        if len(shapes) > most:
            return None
    return shapes
