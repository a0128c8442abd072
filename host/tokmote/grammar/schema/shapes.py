"""Sets of JSON values of one type. A schema stands for a union of these."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

from tokmote.grammar.schema.location import Parts
from tokmote.regex.dfa import ANY_TEXT, Dfa


@dataclass(frozen=True, kw_only=True)
class _Shape:
    implied: bool = field(default=False, compare=False)  # no schema has named its type


@dataclass(frozen=True)
class Number(_Shape):
    """Bounds are inclusive, and kept for floats and for integers so that both are exact."""

    integer: bool = False
    low: float = -math.inf
    high: float = math.inf
    lowest_whole: int | float = -math.inf
    highest_whole: int | float = math.inf


@dataclass(frozen=True)
class String(_Shape):
    least: int = 0
    most: int | float = math.inf
    language: Dfa = ANY_TEXT


@dataclass(frozen=True)
class Array(_Shape):
    prefix: tuple[Parts, ...] = ()
    rest: Parts = ()
    least: int = 0
    most: int | float = math.inf

    def item(self, index: int) -> Parts:
        return self.prefix[index] if index < len(self.prefix) else self.rest


@dataclass(frozen=True)
class Object(_Shape):
    properties: tuple[tuple[str, Parts], ...] = ()
    required: frozenset[str] = frozenset()
    extra: Parts = ()
    listed: bool = False  # it has "properties", so other keys are not written...
    invited: bool = False  # ...unless "additionalProperties" asks for them

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.properties]

    def member(self, name: str) -> Parts:
        return next((parts for known, parts in self.properties if known == name), self.extra)


@dataclass(frozen=True)
class Constant(_Shape):
    text: str  # as JSON
    checks: tuple[Array | Object, ...] = ()  # left until the schemas inside them can be read

    @property
    def value(self) -> Any:
        return json.loads(self.text)


Shape = Constant | Number | String | Array | Object

NULL, TRUE, FALSE = Constant("null"), Constant("true"), Constant("false")
UNCONSTRAINED: tuple[Shape, ...] = (NULL, TRUE, FALSE, Number(), String(), Array(), Object())


def _are_equal(left: Any, right: Any) -> bool:
    """As JSON Schema has it: 1 equals 1.0, but not true."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_are_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_are_equal(left[k], right[k]) for k in left)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def fits_outwardly(shape: Shape, value: Any) -> bool:
    """Whether `value` is in `shape`, leaving aside the schemas of its items or members."""
    match shape:
        case Constant():
            return _are_equal(shape.value, value)
        case Number() if isinstance(value, int | float) and not isinstance(value, bool):
            if value % 1 == 0:
                return shape.lowest_whole <= value <= shape.highest_whole
            return not shape.integer and shape.low <= value <= shape.high
        case String() if isinstance(value, str):
            return shape.least <= len(value) <= shape.most and shape.language.matches(value)
        case Array() if isinstance(value, list):
            return shape.least <= len(value) <= shape.most
        case Object() if isinstance(value, dict):
            return shape.required <= value.keys()
        case _:
            return False


def _both(left: Parts, right: Parts) -> Parts:
    return tuple(dict.fromkeys(left + right))


def _meet_constant(constant: Constant, other: Shape) -> Shape | None:
    if not fits_outwardly(other, constant.value):
        return None
    if isinstance(other, Constant):
        return replace(constant, checks=constant.checks + other.checks)
    inner = (other,) if isinstance(other, Array | Object) else ()
    return replace(constant, checks=constant.checks + inner)


def _meet(left: Shape, right: Shape) -> Shape | None:
    match left, right:
        case Constant() as constant, other:
            return _meet_constant(constant, other)
        case other, Constant() as constant:
            return _meet_constant(constant, other)
        case Number() as a, Number() as b:
            wholes = max(a.lowest_whole, b.lowest_whole), min(a.highest_whole, b.highest_whole)
            number = Number(a.integer or b.integer, max(a.low, b.low), min(a.high, b.high), *wholes)
            return (
                number
                if wholes[0] <= wholes[1] or not (number.integer or number.low > number.high)
                else None
            )
        case String() as a, String() as b:
            languages = [language for language in (a.language, b.language) if language != ANY_TEXT]
            language = a.language & b.language if len(languages) == 2 else [*languages, ANY_TEXT][0]
            string = String(max(a.least, b.least), min(a.most, b.most), language)
            return None if string.least > string.most or language.is_empty else string
        case Array() as a, Array() as b:
            length = max(len(a.prefix), len(b.prefix))
            prefix = tuple(_both(a.item(index), b.item(index)) for index in range(length))
            array = Array(prefix, _both(a.rest, b.rest), max(a.least, b.least), min(a.most, b.most))
            return None if array.least > array.most else array
        case Object() as a, Object() as b:
            names = dict.fromkeys(a.names + b.names)
            return Object(
                tuple((name, _both(a.member(name), b.member(name))) for name in names),
                a.required | b.required,
                _both(a.extra, b.extra),
                a.listed or b.listed,
                a.invited or b.invited,
            )
        case _:
            return None


def meet(left: Shape, right: Shape) -> Shape | None:
    """The values in both; None if there are plainly none."""
    shape = _meet(left, right)
    return shape and replace(shape, implied=left.implied and right.implied)
