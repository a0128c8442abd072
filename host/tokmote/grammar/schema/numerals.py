"""The ways to write the numbers of a range."""

import decimal
import math
from decimal import Decimal

from tokmote.grammar.schema.shapes import Number
from tokmote.regex.dfa import Dfa
from tokmote.regex.language import spelled

# Digits are bounded, so that a number always ends.
_WHOLE_DIGITS = 19  # or as many as the range's nearest end has
_FRACTION_DIGITS = 20
_EXPONENT = r"(?:[eE][+-]?(?:[01]?\d?\d|2[0-8]\d))?"  # low enough to stay finite

_EXACT = decimal.Context(prec=400)


def _decimal(bound: int | float, rounding: str) -> Decimal:
    """A float stands for its shortest spelling, except where that is not exact for integers."""
    value = Decimal(repr(bound)) if abs(bound) < 2**53 else Decimal(bound)
    if not value.is_finite():
        return value
    return value.quantize(Decimal(10) ** -_FRACTION_DIGITS, rounding, _EXACT)


def _above(bound: Decimal, *, or_equal: bool) -> Dfa:
    """Among well-formed unsigned numerals, those above `bound`."""
    whole, _, fraction = f"{bound.copy_abs():f}".partition(".")
    fraction = fraction.rstrip("0")
    ways = [rf"\d{{{len(whole) + 1}}}.*"]
    for at, digit in enumerate(f"{whole}.{fraction}"):
        if digit not in "9.":
            before = f"{whole}.{fraction}"[:at].replace(".", r"\.")
            ways.append(rf"{before}[{int(digit) + 1}-9]\d{{{max(len(whole) - at - 1, 0)}}}.*")
    if or_equal:
        ways.append(rf"{whole}\.{fraction}.*" if fraction else rf"{whole}(?:\..*)?")
    else:
        ways.append(rf"{whole}\.{fraction}0*[1-9].*")
    return spelled("|".join(ways))


def _magnitudes(low: Decimal, high: Decimal, integer: bool, *, with_low: bool) -> Dfa:
    digits = max(_WHOLE_DIGITS, low.adjusted() + 2)
    fraction = "" if integer else rf"(?:\.\d{{1,{_FRACTION_DIGITS}}})?"
    numerals = spelled(rf"(?:0|[1-9]\d{{0,{digits - 1}}}){fraction}")
    if high < 10**digits:
        numerals &= ~_above(high, or_equal=False)
    return numerals & _above(low, or_equal=with_low)


def numerals_of(shape: Number) -> dict[str, Dfa]:
    """The unsigned numerals that may follow each sign. Only an unbounded number has an exponent."""
    if shape == Number():
        whole, fraction = rf"0|[1-9]\d{{0,{_WHOLE_DIGITS - 1}}}", rf"\.\d{{1,{_FRACTION_DIGITS}}}"
        return dict.fromkeys(("", "-"), spelled(rf"(?:{whole})(?:{fraction})?{_EXPONENT}"))
    ends = (shape.lowest_whole, shape.highest_whole) if shape.integer else (shape.low, shape.high)
    low, high = _decimal(ends[0], decimal.ROUND_CEILING), _decimal(ends[1], decimal.ROUND_FLOOR)
    numerals, zero = {}, Decimal(0)
    if high >= 0 and low < math.inf:
        numerals[""] = _magnitudes(max(low, zero), high, shape.integer, with_low=True)
    if low < 0 and high > -math.inf:
        nearest = max(high.copy_negate(), zero)
        numerals["-"] = _magnitudes(nearest, low.copy_negate(), shape.integer, with_low=nearest > 0)
    return numerals
