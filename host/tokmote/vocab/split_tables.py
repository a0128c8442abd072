"""Compiles pre-tokenizer patterns to the tables that firmware/core/tokenizer/pretokenize.c runs.

A state is the list of positions that a backtracking matcher would still try, in its order. Empty
moves are followed only once the next character is known, which settles any look-ahead. A match
cuts off the positions behind it, so the last match reported is the one that backtracking finds.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from tokmote.formats.image import words
from tokmote.regex import syntax
from tokmote.regex.dialects import PRE_TOKENIZER
from tokmote.regex.program import MATCH, Program, Test, TooComplexError
from tokmote.regex.ranges import Ranges, complement, contains, partition
from tokmote.support.errors import InputError
from tokmote.vocab.tables import pack_runs

_MAX_PATTERNS = 8
_MAX_CLASSES = 255
_MAX_MOVES = 1 << 15
_CLASS_BITS = 8

# These bound the time that compiling takes. Real patterns need a tenth of each.
_MAX_TEXT = 4000
_MAX_POSITIONS = 2000
_MAX_WORK = 4_000_000

_State = tuple[int, ...]


def _what_passes(test: Test | None) -> tuple[Ranges, bool]:
    """The next characters that get past a position, and whether the end of the text does."""
    match test:
        case syntax.Characters(ranges):
            return ranges, False
        case syntax.Ahead(syntax.Characters(ranges), positive):
            return (ranges, False) if positive else (complement(ranges), True)
        case syntax.Anchor(at_end=True):
            return (), True
        case syntax.Ahead() | syntax.Anchor():
            raise InputError(
                "The pre-tokenizer looks behind, or more than one character ahead, which the "
                "device cannot. Use another model."
            )
        case _:
            return complement(()), True


def _move(program: Program, state: _State, passing: frozenset[int]) -> tuple[_State, bool]:
    """The next state, and whether a match ends here, given which positions the input passes."""
    arrivals: dict[int, None] = {}
    seen = set()
    pending = list(reversed(state))
    while pending:
        if (index := pending.pop()) == MATCH:
            return tuple(arrivals), True
        position = program.positions[index]
        if index not in seen and index in passing:
            seen.add(index)
            if isinstance(position.test, syntax.Characters):
                arrivals[position.successors[0]] = None
            else:
                pending += reversed(position.successors)
    return tuple(arrivals), False


def _classify(program: Program) -> tuple[bytes, list[frozenset[int]]]:
    """Group the characters that no test tells apart.

    Returns the CLAS section, and the positions that each class passes. The last class is the end
    of the text.
    """
    tests = [_what_passes(position.test) for position in program.positions]
    classes = partition(ranges for ranges, _ in tests)
    if len(classes) > _MAX_CLASSES:
        raise TooComplexError
    passing = [
        frozenset(i for i, (ranges, _) in enumerate(tests) if contains(ranges, members[0][0]))
        for members in classes
    ]
    at_end = frozenset(i for i, (_, or_end) in enumerate(tests) if or_end)
    starts, numbers = np.array(
        sorted((low, number) for number, members in enumerate(classes) for low, _ in members)
    ).T
    ascii_classes = numbers[np.searchsorted(starts, range(128), "right") - 1]
    section = bytes(ascii_classes.tolist()) + pack_runs(starts, numbers, _CLASS_BITS)
    return section, [*passing, at_end]


def _parse(patterns: Sequence[str]) -> tuple[Program, list[_State]]:
    """One program for all the patterns, and the start state of each."""
    if len(patterns) > _MAX_PATTERNS or sum(map(len, patterns)) > _MAX_TEXT:
        raise TooComplexError
    program = Program()
    entries: list[_State] = [(program.compile(syntax.parse(p, PRE_TOKENIZER)),) for p in patterns]
    if len(program.positions) > _MAX_POSITIONS:
        raise TooComplexError
    every_test = frozenset(range(len(program.positions)))
    for pattern, entry in zip(patterns, entries, strict=True):
        if _move(program, entry, every_test)[1]:
            raise InputError(f"The pattern {pattern!r:.200} can match empty text. Rewrite it.")
    return program, entries


def _explore(
    program: Program, entries: Sequence[_State], classes: Sequence[frozenset[int]]
) -> tuple[list[int], list[list[int]]]:
    """The number of each entry, and each state's moves: `next state << 1 | matched`."""
    states: list[_State] = [*dict.fromkeys([(), *entries])]  # the first is the dead state
    numbers = {state: number for number, state in enumerate(states)}
    rows: list[list[int]] = []
    for state in states:
        rows.append([])
        for passing in classes:
            arrival, matched = _move(program, state, passing)
            if numbers.setdefault(arrival, len(states)) == len(states):
                states.append(arrival)
            rows[-1].append(numbers[arrival] << 1 | matched)
        work = len(rows) * len(classes) * len(program.positions)
        if len(states) * len(classes) > _MAX_MOVES or work > _MAX_WORK:
            raise TooComplexError
    return [numbers[entry] for entry in entries], rows


def leaves_no_gaps(pattern: str) -> bool:
    """Whether every character is a match on its own, whatever follows it."""
    program, entries = _parse([pattern])
    (start,), rows = _explore(program, entries, _classify(program)[1])
    return all(move & 1 for first in rows[start][:-1] for move in rows[first >> 1])


@functools.lru_cache
def compile_patterns(*patterns: str) -> Mapping[str, bytes]:
    """The CLAS and SPLT sections for an ordered list of patterns."""
    program, entries = _parse(patterns)
    class_section, classes = _classify(program)
    starts, rows = _explore(program, entries, classes)
    width, moves = len(classes), np.array(rows)  # in the image, a state is its first move's index
    moves = (moves >> 1) * width << 1 | moves & 1
    head = words([len(patterns), width - 1, *(start * width for start in starts)])
    return {"CLAS": class_section, "SPLT": head + moves.astype("<u2").tobytes()}
