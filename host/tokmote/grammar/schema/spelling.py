"""The ways to write one character of a string."""

import collections
import enum
import itertools
from collections.abc import Iterator

from tokmote.grammar.rules import Bytes, Rules
from tokmote.grammar.utf8 import byte_sequences
from tokmote.regex.ranges import (
    ANY_CHARACTER,
    ASCII,
    NON_ASCII,
    Range,
    Ranges,
    complement,
    contains,
    intersection,
    of_characters,
    union,
)


class Quote(enum.StrEnum):
    NONE = ""  # raw text
    DOUBLE = '"'
    SINGLE = "'"  # as Python prints


_MAX_COPIED_RANGES = 32
_CONTROLS: Ranges = ((0, 0x1F),)
_SHORT_ESCAPES = {"\\": "\\", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}

# Hexadecimal digits, with x for any. Surrogates come only in pairs, which count as one character.
_CONTROL_CODES = ("0 0 01 x",)
_ASCII_CODES = ("0 0 234567 x",)
_LATIN_CODES = ("0 0 89abcdef x",)
_HIGHER_CODES = ("0 123456789abcdef x x", "123456789abcef x x x", "d 01234567 x x")
_PAIR = "d 89ab x x", "d cdef x x"


def _digits(rules: Rules, code: str) -> list[int]:
    places = code.replace("x", "0123456789abcdef").split()
    return [rules.characters(of_characters(digits + digits.upper())) for digits in places]


def _codes(ranges: Ranges) -> Iterator[str]:
    """The codes of the control characters in `ranges`, and of whole blocks that it covers."""
    if intersection(ranges, _CONTROLS) == _CONTROLS:
        yield from _CONTROL_CODES
    else:
        for high in (0, 1):
            lows = "".join(f"{low:x}" for low in range(16) if contains(ranges, 16 * high + low))
            yield from [f"0 0 {high} {lows}"] if lows else []
    if ranges == ANY_CHARACTER:
        yield from _ASCII_CODES
    if intersection(ranges, NON_ASCII) == NON_ASCII:
        yield from _LATIN_CODES + _HIGHER_CODES


def _escapes(rules: Rules, ranges: Ranges, quote: Quote, python: bool) -> Iterator[int]:
    """What may follow a backslash."""
    short = {**_SHORT_ESCAPES, str(quote): str(quote)}
    short |= {"/": "/"} if ranges == ANY_CHARACTER else {}
    if letters := "".join(short[c] for c in short if contains(ranges, ord(c))):
        yield rules.characters(of_characters(letters))
    for code in _codes(ranges):
        yield rules.sequence([rules.text("u"), *_digits(rules, code)])
        if python and code.startswith("0 0 "):
            yield rules.sequence([rules.text("x"), *_digits(rules, code)[2:]])
    if intersection(ranges, NON_ASCII) == NON_ASCII:
        halves = (
            [rules.text(lead), *_digits(rules, code)]
            for lead, code in zip(("u", "\\u"), _PAIR, strict=True)
        )
        yield rules.sequence(itertools.chain.from_iterable(halves))


def _utf8_trie(rules: Rules, sequences: list[tuple[Range, ...]]) -> int:
    """Sorted sequences of byte ranges, with their common starts and ends joined."""
    by_rest: dict[int, list[Range]] = collections.defaultdict(list)
    for first, group in itertools.groupby(sequences, key=lambda sequence: sequence[0]):
        rests = [sequence[1:] for sequence in group]
        by_rest[_utf8_trie(rules, rests) if rests[0] else rules.sequence(())].append(first)
    return rules.choice(
        rules.sequence([rules.choice(rules.add(Bytes(*span)) for span in union(spans)), rest])
        for rest, spans in by_rest.items()
    )


def _plain(rules: Rules, ranges: Ranges) -> int:
    """An unescaped character. A class such as \\p{L} takes kilobytes, so one copy is called."""
    beyond = intersection(ranges, NON_ASCII)
    if len(beyond) <= _MAX_COPIED_RANGES:
        return rules.characters(ranges)
    within = rules.characters(intersection(ranges, ASCII))
    return rules.choice([within, rules.call(_utf8_trie(rules, list(byte_sequences(beyond))))])


def one_character(rules: Rules, ranges: Ranges, quote: Quote, python: bool) -> int:
    """Any one of `ranges`. Where it may stand for itself, its escapes are not always offered."""
    if quote == Quote.NONE:
        return _plain(rules, ranges)
    plain = intersection(ranges, complement(union(_CONTROLS + of_characters("\\" + quote))))
    escapes = list(_escapes(rules, ranges, quote, python))
    escaped = [rules.sequence([rules.text("\\"), rules.choice(escapes)])] if escapes else []
    return rules.choice([*([_plain(rules, plain)] if plain else []), *escaped])
