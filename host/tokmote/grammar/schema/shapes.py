"""Sets of JSON values of one type. A schema stands for a union of these."""

import functools
import itertools
import json
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from tokmote.grammar.schema.location import NOTHING, Parts
from tokmote.regex.dfa import ANY_TEXT, Dfa, one_of
from tokmote.regex.program import TooComplexError

_MAX_PATTERNS = 64  # patterns that overlap split each other, so their classes can multiply


@dataclass(frozen=True, kw_only=True)
class _Shape:
    implied: bool = field(default=False, compare=False)  # no schema has named its type
    sources: Parts = field(default=(), compare=False)  # the schemas that its values satisfy


@dataclass(frozen=True)
class Number(_Shape):
    """Bounds are inclusive, and kept for floats and for integers so that both are exact."""

    integer: bool = False
    low: float = -math.inf
    high: float = math.inf
    lowest_whole: int | float = -math.inf
    highest_whole: int | float = math.inf
    step: Fraction | None = None  # each value is a multiple of this...
    off_steps: frozenset[Fraction] = frozenset()  # ...and of none of these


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
    unique: bool = False

    def item(self, index: int) -> Parts:
        return self.prefix[index] if index < len(self.prefix) else self.rest


@dataclass(frozen=True)
class Object(_Shape):
    """A key has the schemas of its entry in `properties`, or else of its pattern, or `extra`."""

    properties: tuple[tuple[str, Parts], ...] = ()
    required: frozenset[str] = frozenset()
    extra: Parts = ()
    listed: bool = False  # it has "properties", so keys that match no pattern are not written...
    invited: bool = False  # ...unless "additionalProperties" asks for them
    patterns: tuple[tuple[Dfa, Parts], ...] = ()  # no key matches two of them
    keys: tuple[String, ...] = (String(),)  # a key that is not in `properties` is one of these
    least: int = 0
    most: int | float = math.inf

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @functools.cached_property
    def _by_name(self) -> dict[str, Parts]:
        return dict(self.properties)

    def member(self, name: str) -> Parts:
        """The schemas that the value of a key must satisfy."""
        if name in self._by_name:
            return self._by_name[name]
        if not any(fits_top_level(key, name) for key in self.keys):
            return NOTHING
        return next((parts for keys, parts in self.patterns if keys.matches(name)), self.extra)

    @functools.cached_property
    def unmatched(self) -> Dfa:
        """The keys that match no pattern."""
        return functools.reduce(_common, (~keys for keys, _ in self.patterns), ANY_TEXT)

    def further_keys(self) -> list[tuple[String, Parts]]:
        """Each class of keys that may be written beside `properties`, with its values' schemas."""
        classes = [(keys, parts) for keys, parts in self.patterns if parts != NOTHING]
        if self.invited or not self.listed or (self.least > len(self.properties) and not classes):
            classes.append((self.unmatched, self.extra))
        unnamed = ~one_of(self.names) if classes and self.names else ANY_TEXT
        return [
            (both, parts)
            for keys, parts in classes
            for key in self.keys
            if (both := _intersect_strings(key, String(language=_common(keys, unnamed))))
        ]


@dataclass(frozen=True)
class Constant(_Shape):
    text: str  # as JSON
    checks: tuple[Array | Object, ...] = ()  # left until the schemas inside them can be read

    @functools.cached_property
    def value(self) -> Any:
        return json.loads(self.text)


Shape = Constant | Number | String | Array | Object

NULL, TRUE, FALSE = Constant("null"), Constant("true"), Constant("false")
UNCONSTRAINED: tuple[Shape, ...] = (NULL, TRUE, FALSE, Number(), String(), Array(), Object())


def identity_of(value: Any) -> Hashable:
    """A key that is the same for values that JSON Schema holds equal: 1 and 1.0, but not true."""
    if isinstance(value, list | tuple):
        return list, *map(identity_of, value)
    if isinstance(value, dict):
        return frozenset((key, identity_of(inner)) for key, inner in value.items())
    return isinstance(value, bool), value


def as_written(number: int | float) -> Fraction:
    """A float stands for its shortest decimal spelling, so 0.07 is a multiple of 0.01."""
    return Fraction(repr(number))


def _holds_number(shape: Number, value: int | float) -> bool:
    if shape.step and as_written(value) % shape.step:
        return False
    if any(as_written(value) % step == 0 for step in shape.off_steps):
        return False
    if value % 1 == 0:
        return shape.lowest_whole <= value <= shape.highest_whole
    return not shape.integer and shape.low <= value <= shape.high


def fits_top_level(shape: Shape, value: Any) -> bool:
    """Whether `value` is in `shape`, leaving aside the schemas of its items or members."""
    match shape:
        case Constant():
            return identity_of(shape.value) == identity_of(value)
        case Number() if isinstance(value, int | float) and not isinstance(value, bool):
            return _holds_number(shape, value)
        case String() if isinstance(value, str):
            return shape.least <= len(value) <= shape.most and shape.language.matches(value)
        case Array() if isinstance(value, list):
            repeats = shape.unique and len(set(map(identity_of, value))) < len(value)
            return shape.least <= len(value) <= shape.most and not repeats
        case Object() if isinstance(value, dict):
            return shape.required <= value.keys() and shape.least <= len(value) <= shape.most
        case _:
            return False


def _both(left: Parts, right: Parts) -> Parts:
    return tuple(dict.fromkeys(left + right)) if left and right else left or right


def _common(left: Dfa, right: Dfa) -> Dfa:
    return left if right == ANY_TEXT else right if left == ANY_TEXT else left & right


def _intersect_numbers(a: Number, b: Number) -> Number | None:
    integer, off_steps = a.integer or b.integer, a.off_steps | b.off_steps
    steps = [step for step in (a.step, b.step, Fraction(1) if integer else None) if step]
    step = None
    if steps:
        numerators, denominators = zip(*(each.as_integer_ratio() for each in steps), strict=True)
        step = Fraction(math.lcm(*numerators), math.gcd(*denominators))
        if any(step % off == 0 for off in off_steps):
            return None
    low, high = max(a.low, b.low), min(a.high, b.high)
    lowest, highest = max(a.lowest_whole, b.lowest_whole), min(a.highest_whole, b.highest_whole)
    if lowest > highest and (integer or low > high):
        return None
    step = None if integer and step == 1 else step
    return Number(integer, low, high, lowest, highest, step, off_steps)


def _intersect_strings(a: String, b: String) -> String | None:
    string = String(max(a.least, b.least), min(a.most, b.most), _common(a.language, b.language))
    return None if string.least > string.most or string.language.is_empty else string


def _intersect_patterns(a: Object, b: Object) -> tuple[tuple[Dfa, Parts], ...]:
    if not (b.patterns or b.extra):
        return a.patterns
    if not (a.patterns or a.extra):
        return b.patterns
    pairs = list(itertools.product(a.patterns, b.patterns))
    if b.patterns:
        pairs += itertools.product([(a.unmatched, a.extra)], b.patterns)
    if a.patterns:
        pairs += itertools.product(a.patterns, [(b.unmatched, b.extra)])
    classes = ((_common(left[0], right[0]), _both(left[1], right[1])) for left, right in pairs)
    merged: dict[Parts, Dfa] = {}
    for keys, parts in classes:
        if not keys.is_empty:
            known = NOTHING if any(part.is_false for part in parts) else parts
            merged[known] = (merged[known] | keys if known in merged else keys).minimized()
    if len(merged) > _MAX_PATTERNS:
        raise TooComplexError
    return tuple((keys, parts) for parts, keys in merged.items())


def intersect_objects(a: Object, b: Object) -> Object:
    names = dict.fromkeys(a.names + b.names)
    keys = itertools.starmap(_intersect_strings, itertools.product(a.keys, b.keys))
    return Object(
        properties=tuple((name, _both(a.member(name), b.member(name))) for name in names),
        required=a.required | b.required,
        extra=_both(a.extra, b.extra),
        listed=a.listed or b.listed,
        invited=a.invited or b.invited,
        patterns=_intersect_patterns(a, b),
        least=max(a.least, b.least),
        most=min(a.most, b.most),
        keys=tuple(dict.fromkeys(filter(None, keys))),
    )


def _intersect_constant(constant: Constant, other: Shape) -> Shape | None:
    if not fits_top_level(other, constant.value):
        return None
    if isinstance(other, Constant):
        return replace(constant, checks=constant.checks + other.checks)
    inner = (other,) if isinstance(other, Array | Object) else ()
    return replace(constant, checks=constant.checks + inner)


def _intersect(left: Shape, right: Shape) -> Shape | None:
    match left, right:
        case Constant() as constant, other:
            return _intersect_constant(constant, other)
        case other, Constant() as constant:
            return _intersect_constant(constant, other)
        case Number() as a, Number() as b:
            return _intersect_numbers(a, b)
        case String() as a, String() as b:
            return _intersect_strings(a, b)
        case Array() as a, Array() as b:
            length = max(len(a.prefix), len(b.prefix))
            prefix = tuple(_both(a.item(index), b.item(index)) for index in range(length))
            counts = max(a.least, b.least), min(a.most, b.most)
            array = Array(prefix, _both(a.rest, b.rest), *counts, a.unique or b.unique)
            return None if array.least > array.most else array
        case Object() as a, Object() as b:
            return intersect_objects(a, b)
        case _:
            return None


def intersect(left: Shape, right: Shape) -> Shape | None:
    """The values in both; None if there are plainly none."""
    shape = _intersect(left, right)
    implied, sources = left.implied and right.implied, _both(left.sources, right.sources)
    return shape and replace(shape, implied=implied, sources=sources)
