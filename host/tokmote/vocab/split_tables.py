"""Compiles pre-tokenizer patterns to the tables that firmware/core/tokenizer/pretokenize.c runs.

The patterns become one DFA, by a subset construction that keeps priorities. A state is the list of
NFA positions that a backtracking matcher would still try, in the order that it would try them.
Epsilon moves are followed only once the next character is known, which decides any look-ahead. A
match drops the positions of lower priority, so the last match is the one that backtracking finds.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from tokmote.formats.image import words
from tokmote.formats.vocab_image import CLASS_BITS
from tokmote.regex import syntax
from tokmote.regex.dialects import PRE_TOKENIZER
from tokmote.regex.program import MATCH, Program, Test, TooComplexError
from tokmote.regex.ranges import Ranges, complement, contains, partition
from tokmote.support.errors import InputError
from tokmote.vocab.tables import pack_runs

_MAX_PATTERNS = 8
_MAX_CLASSES = 255
_MAX_TRANSITIONS = 1 << 15

# These bound the time that compiling takes. Real patterns need a tenth of each.
_MAX_TEXT = 4000
_MAX_POSITIONS = 2000
_MAX_WORK = 4_000_000

_State = tuple[int, ...]


def _accepted_by(test: Test | None) -> tuple[Ranges, bool]:
    """Return the characters that pass an NFA position's test, and whether end of text does."""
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


def _transition(program: Program, state: _State, passing: frozenset[int]) -> tuple[_State, bool]:
    """Return the next state, and whether a match ends before the next character.

    `passing` holds the positions whose tests that character passes.
    """
    successors: dict[int, None] = {}
    seen = set()
    pending = list(reversed(state))
    while pending:
        if (index := pending.pop()) == MATCH:
            return tuple(successors), True
        position = program.positions[index]
        if index not in seen and index in passing:
            seen.add(index)
            if isinstance(position.test, syntax.Characters):
                successors[position.successors[0]] = None
            else:
                pending += reversed(position.successors)
    return tuple(successors), False


def _classify(program: Program) -> tuple[bytes, list[frozenset[int]]]:
    """Group the characters that no test tells apart.

    Returns the CLAS section, and the positions that each class passes. The last class is the end
    of the text.
    """
    tests = [_accepted_by(position.test) for position in program.positions]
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
    section = bytes(ascii_classes.tolist()) + pack_runs(starts, numbers, CLASS_BITS)
    return section, [*passing, at_end]


def _parse(patterns: Sequence[str]) -> tuple[Program, list[_State]]:
    """Return one NFA for all the patterns, and the start state of each."""
    if len(patterns) > _MAX_PATTERNS or sum(map(len, patterns)) > _MAX_TEXT:
        raise TooComplexError
    program = Program()
    entries: list[_State] = [(program.compile(syntax.parse(p, PRE_TOKENIZER)),) for p in patterns]
    if len(program.positions) > _MAX_POSITIONS:
        raise TooComplexError
    every_test = frozenset(range(len(program.positions)))
    for pattern, entry in zip(patterns, entries, strict=True):
        if _transition(program, entry, every_test)[1]:
            raise InputError(f"The pattern {pattern!r:.200} can match empty text. Rewrite it.")
    return program, entries


def _build_dfa(
    program: Program, entries: Sequence[_State], classes: Sequence[frozenset[int]]
) -> tuple[list[int], list[list[int]]]:
    """Build the DFA. Return its start states, and a row of transitions for each state.

    A row has an entry for each character class: `next state << 1 | matched`.
    """
    states: list[_State] = [*dict.fromkeys([(), *entries])]  # the first is the dead state
    numbers = {state: number for number, state in enumerate(states)}
    rows: list[list[int]] = []
    for state in states:
        rows.append([])
        for passing in classes:
            successor, matched = _transition(program, state, passing)
            if numbers.setdefault(successor, len(states)) == len(states):
                states.append(successor)
            rows[-1].append(numbers[successor] << 1 | matched)
        work = len(rows) * len(classes) * len(program.positions)
        if len(states) * len(classes) > _MAX_TRANSITIONS or work > _MAX_WORK:
            raise TooComplexError
    return [numbers[entry] for entry in entries], rows


def leaves_no_gaps(pattern: str) -> bool:
    """Return whether the pattern matches at every character, so that no text lies between."""
    program, entries = _parse([pattern])
    (start,), rows = _build_dfa(program, entries, _classify(program)[1])
    return all(move & 1 for first in rows[start][:-1] for move in rows[first >> 1])


@functools.lru_cache
def compile_patterns(*patterns: str) -> Mapping[str, bytes]:
    """Return the CLAS and SPLT sections for an ordered list of patterns."""
    program, entries = _parse(patterns)
    class_section, classes = _classify(program)
    starts, rows = _build_dfa(program, entries, classes)
    # The image names a state by the offset of its row, which saves the device a multiply.
    width, moves = len(classes), np.array(rows)
    moves = (moves >> 1) * width << 1 | moves & 1
    head = words([len(patterns), width - 1, *(start * width for start in starts)])
    return {"CLAS": class_section, "SPLT": head + moves.astype("<u2").tobytes()}
