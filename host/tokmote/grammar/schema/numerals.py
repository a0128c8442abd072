"""The ways to write the numbers of a range."""

import decimal
import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from tokmote.grammar.schema.shapes import Number
from tokmote.regex.dfa import Dfa, explore
from tokmote.regex.language import spelled
from tokmote.regex.program import TooComplexError
from tokmote.regex.ranges import Ranges, of_characters

# Digits are bounded, so that a number always ends.
_WHOLE_DIGITS = 19  # or as many as the range's nearest end has
_FRACTION_DIGITS = 20
_EXPONENT = r"(?:[eE][+-]?(?:[01]?\d?\d|2[0-8]\d))?"  # low enough to stay finite

_FLOAT_DIGITS = 15  # with a step, only as many as a double keeps

_MAX_MODULUS = 4096  # a step's digits, without its point and its last zeros
_MAX_LISTED = 1000

_EXACT = decimal.Context(prec=400)


class _Division(NamedTuple):
    """What the digits so far leave when divided by a step."""

    remainder: int
    zeros_missing: int | None  # that would make them a multiple, if any would
    places_left: int | None  # that may be other than 0; None before the point


def _decimal(bound: int | float, rounding: str) -> Decimal:
    """A bound as a decimal: its shortest spelling or, from 2**53 up, its exact value."""
    value = Decimal(repr(bound)) if abs(bound) < 2**53 else Decimal(bound)
    if not value.is_finite():
        return value
    return value.quantize(Decimal(10) ** -_FRACTION_DIGITS, rounding, _EXACT)


class _Place(NamedTuple):
    """How far a numeral has come, and how its digits so far compare with those of each bound."""

    whole: int  # digits before the point; -1 after the point
    fraction: int  # digits after it
    low: int  # -1, 0 or 1
    high: int


class _Between:
    """The unsigned numerals from `low` to `high`, compared digit by digit."""

    def __init__(self, low: Decimal, high: Decimal, digits: int, places: int) -> None:
        largest = Decimal(f"{'9' * digits}.{'9' * _FRACTION_DIGITS}")
        self._places = places
        self._bounds = [f"{min(each, largest).copy_abs():f}".partition(".") for each in (low, high)]
        self._is_bounded = high < largest

    def automaton(self, *, with_low: bool) -> Dfa:
        def accepts(place: _Place) -> bool:
            if max(place.whole, place.fraction) <= 0:
                return False
            _, fraction, low, high = self._after_point(place) if place.whole > 0 else place
            is_low = low == 0 and not self._bounds[0][2][fraction:].strip("0")
            return high <= 0 and (low > 0 or (is_low and with_low))

        def moves(state: tuple[_Place, bool]) -> Iterator[tuple[Ranges, tuple[_Place, bool]]]:
            place, is_zero = state
            if place.whole > 0 and self._places:
                yield of_characters("."), (self._after_point(place), False)
            if not is_zero:
                for first, last, after in self._next_digits(place):
                    yield ((first, last),), (after, place.whole == 0 and first == ord("0"))

        start = _Place(0, 0, 0, 0 if self._is_bounded else -1)
        return explore((start, False), moves, lambda state: accepts(state[0]))

    def _after_point(self, place: _Place) -> _Place:
        low, high = (
            _compare(place.whole, len(bound[0])) or order
            for bound, order in zip(self._bounds, (place.low, place.high), strict=True)
        )
        return _Place(-1, 0, low, high)

    def _next_digits(self, place: _Place) -> Iterator[tuple[int, int, _Place]]:
        """Each run of digits that leads to one place."""
        whole, fraction, low, high = place
        if whole < 0:
            if fraction == self._places or low < 0 or high > 0:
                return
            marks = [ord(bound[2][fraction : fraction + 1] or "0") for bound in self._bounds]
            fraction += 1
        else:
            if whole == len(self._bounds[1][0]):
                return
            marks = [ord(bound[0][whole : whole + 1] or "0") for bound in self._bounds]
            whole += 1
            low = 1 if whole > len(self._bounds[0][0]) else low
        cuts = sorted({*b"01:", *marks, *(mark + 1 for mark in marks)})
        for first, end in itertools.pairwise(cuts):
            orders = low or _compare(first, marks[0]), high or _compare(first, marks[1])
            yield first, end - 1, _Place(whole, fraction, *orders)


def _compare(left: int, right: int) -> int:
    return (left > right) - (left < right)


def _magnitudes(shape: Number, low: Decimal, high: Decimal, *, with_low: bool) -> Dfa:
    usual = _FLOAT_DIGITS if shape.step or shape.off_steps else _WHOLE_DIGITS
    digits, places = max(usual, low.adjusted() + 2), 0 if shape.integer else _FRACTION_DIGITS
    numerals = _Between(low, high, digits, places).automaton(with_low=with_low)
    return _stepped(numerals, shape, low, high)


@functools.lru_cache(maxsize=64)
def _multiples(step: Fraction) -> Dfa:
    """Among well-formed unsigned numerals, the multiples of `step`, by long division."""
    _, digits, exponent = (
        _EXACT.divide(step.numerator, step.denominator).normalize(_EXACT).as_tuple()
    )
    modulus = int("".join(map(str, digits)))
    zeros, places = max(int(exponent), 0), max(-int(exponent), 0)
    if modulus > _MAX_MODULUS:
        raise TooComplexError

    def missing(remainder: int) -> int | None:
        """How many zeros must follow digits that leave this remainder."""
        shifts = (n for n in range(modulus.bit_length()) if remainder * 10**n % modulus == 0)
        return next((zeros + shift for shift in shifts), None)

    def accepts(state: _Division) -> bool:
        left = places if state.places_left is None else state.places_left
        return state.zeros_missing is not None and state.zeros_missing <= left

    def moves(state: _Division) -> Iterator[tuple[Ranges, _Division]]:
        remainder, lacking, left = state
        if left == 0:
            yield of_characters("0"), state
            return
        if left is None:
            yield of_characters("."), _Division(remainder, lacking, places)
        for digit in range(10):
            after = (remainder * 10 + digit) % modulus
            needs = missing(after) if digit else lacking and lacking - 1
            yield of_characters(str(digit)), _Division(after, needs, left and left - 1)

    return explore(_Division(0, 0, None), moves, accepts).minimized()


def _listed_multiples(step: Fraction, low: Decimal, high: Decimal) -> Dfa:
    """The multiples in a range, listed one by one, for a step too large for long division."""
    if (Fraction(high) - Fraction(low)) / step > _MAX_LISTED:
        raise TooComplexError
    spellings = []
    for n in range(math.ceil(Fraction(low) / step), math.floor(Fraction(high) / step) + 1):
        text = f"{_EXACT.divide(n * step.numerator, step.denominator):f}"
        spellings.append(re.escape(text) + ("0*" if "." in text else r"(?:\.0+)?"))
    return spelled("|".join(spellings))


def _stepped(numerals: Dfa, shape: Number, low: Decimal, high: Decimal) -> Dfa:
    """Those of `numerals`, from `low` to `high`, that keep to the shape's steps."""
    if not (shape.step or shape.off_steps):
        return numerals
    if shape.off_steps:
        numerals &= spelled(rf"\d+|.{{0,{_FLOAT_DIGITS + 1}}}")
    if shape.step:
        try:
            numerals &= _multiples(shape.step)
        except TooComplexError:
            numerals &= _listed_multiples(shape.step, low, min(high, Decimal(10) ** _WHOLE_DIGITS))
    for step in sorted(shape.off_steps):
        numerals &= ~_multiples(step)
    return numerals


@functools.lru_cache(maxsize=1024)
def numerals_of(shape: Number) -> Mapping[str, Dfa]:
    """The unsigned numerals that may follow each sign. Only an unbounded number has an exponent."""
    if shape == Number():
        whole, fraction = rf"0|[1-9]\d{{0,{_WHOLE_DIGITS - 1}}}", rf"\.\d{{1,{_FRACTION_DIGITS}}}"
        return dict.fromkeys(("", "-"), spelled(rf"(?:{whole})(?:{fraction})?{_EXPONENT}"))
    ends = (shape.lowest_whole, shape.highest_whole) if shape.integer else (shape.low, shape.high)
    low, high = _decimal(ends[0], decimal.ROUND_CEILING), _decimal(ends[1], decimal.ROUND_FLOOR)
    numerals, zero = {}, Decimal(0)
    if high >= 0 and low < math.inf:
        numerals[""] = _magnitudes(shape, max(low, zero), high, with_low=True)
    if low < 0 and high > -math.inf:
        nearest = max(high.copy_negate(), zero)
        numerals["-"] = _magnitudes(shape, nearest, low.copy_negate(), with_low=nearest > 0)
    return numerals
