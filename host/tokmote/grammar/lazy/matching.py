"""How trigger patterns match, and how much text a match can ask to replay.

The patterns form one NFA. Each is made to span the whole output, so it matches when a token ends
at its end. A move "marks" its byte if a replay would start there: at the first capture group that
is not empty, or else at the match.
"""

import collections
import functools
from collections.abc import Iterable
from dataclasses import dataclass

from tokmote.grammar.lazy.trigger import Pattern
from tokmote.regex import syntax
from tokmote.regex.dialects import ASCII_SPACE
from tokmote.regex.program import MATCH, Boundary, Program
from tokmote.regex.ranges import ANY_BYTE, Ranges, intersection
from tokmote.support.errors import InputError

MAX_REPLAY = 256

_ANY_BYTE = syntax.Characters(ANY_BYTE)
_WHOLE_MATCH = 1 << 20  # the number of the group to replay if no other has text
_NO_GROUP = _WHOLE_MATCH + 1

NfaState = tuple[int, int]  # a position in the program, and the group that was marked last


@dataclass(frozen=True)
class Move:
    position: int  # that reads the byte
    ranges: Ranges
    target: NfaState
    marks: bool  # the replay would start at this byte


@dataclass(frozen=True)
class Closure:
    """What an NFA state can do after following its empty moves."""

    moves: tuple[Move, ...]  # in order of preference
    matches: bool


class Patterns:
    """The one NFA of a grammar's trigger patterns."""

    def __init__(self) -> None:
        self.program = Program()
        self.matched = self.program.compile(syntax.Repeat(_ANY_BYTE, 0, None))  # takes the rest
        self.worth_marking: set[NfaState] = set()  # a mark here may yet be replayed from
        self.lookback = 0  # the most bytes to replay from before the token that fires
        self.closure = functools.cache(self._closure)

    def compile(self, node: syntax.Node, then: int, *, anywhere: bool) -> NfaState:
        skipped = (syntax.Repeat(_ANY_BYTE, 0, None, greedy=False),) if anywhere else ()
        return self.program.compile(syntax.Sequence((*skipped, node)), then), _NO_GROUP

    def add_trigger(self, pattern: Pattern) -> NfaState:
        node, then = syntax.Capture(_WHOLE_MATCH, pattern.node), self.matched
        anywhere = not (pattern.whole or syntax.is_anchored(pattern.node))
        start = self.compile(node, MATCH if pattern.whole else then, anywhere=anywhere)
        if self.closure(start, True).matches:
            raise InputError(f"{pattern.label} can match empty text. Make it need some.")
        self._bound_replay(start, pattern.label)
        return start

    def _closure(self, nfa_state: NfaState, at_start: bool) -> Closure:
        """Follow the empty moves. `opened` is the first group to open since the last byte."""
        moves, matches, seen = [], False, set()
        pending = [(nfa_state[0], _NO_GROUP, False)]
        while pending:
            index, opened, ended = pending.pop()
            position = self.program.positions[index]
            test = position.test
            if (index, ended) in seen or (test == syntax.Anchor(at_end=False) and not at_start):
                continue
            seen.add((index, ended))
            matches |= index == MATCH
            if isinstance(test, syntax.Characters):
                marks = opened <= min(nfa_state[1], _WHOLE_MATCH)
                target = position.successors[0], min(opened, nfa_state[1])
                moves += [] if ended else [Move(index, test.ranges, target, marks)]
                continue
            if isinstance(test, Boundary):
                opened = self._opened_after(test, opened, nfa_state[1])
            ended |= test == syntax.Anchor(at_end=True)
            pending += [(successor, opened, ended) for successor in reversed(position.successors)]
        return Closure(tuple(moves), matches)

    @staticmethod
    def _opened_after(boundary: Boundary, opened: int, marked: int) -> int:
        if boundary.opens:
            return min(opened, boundary.number)
        if opened != boundary.number:
            return opened
        # The group was empty. If the match has no text yet either, that is still to be marked.
        return _WHOLE_MATCH if marked == _NO_GROUP and opened != _WHOLE_MATCH else _NO_GROUP

    def _has_fired(self, nfa_state: NfaState) -> bool:
        """Whether the trigger fires at the end of this token, whatever the rest of it is."""
        closure = self.closure(nfa_state, False)
        return closure.matches and any(move.target[0] == self.matched for move in closure.moves)

    def _graph(self, start: NfaState) -> dict[NfaState, tuple[Move, ...]]:
        """The moves of every state that `start` leads to."""
        graph = {start: self.closure(start, True).moves}
        pending = [move.target for move in graph[start]]
        while pending:
            if (nfa_state := pending.pop()) not in graph:
                graph[nfa_state] = self.closure(nfa_state, False).moves
                pending += [move.target for move in graph[nfa_state]]
        return graph

    def _bound_replay(self, start: NfaState, label: str) -> None:
        """Refuse a pattern whose replay can be too long, and raise `lookback` to cover it."""
        graph = self._graph(start)
        matching = {nfa_state for nfa_state in graph if self.closure(nfa_state, False).matches}
        surviving = _leading_to(matching, graph)
        self.worth_marking |= surviving
        unfired = {
            nfa_state: () if self._has_fired(nfa_state) else moves
            for nfa_state, moves in graph.items()
        }
        waiting = _leading_to(surviving - matching, unfired)
        if _longest_replay(unfired, waiting, space_counts=False) >= MAX_REPLAY:
            raise InputError(
                f"{label} can have over {MAX_REPLAY} bytes to replay into the grammar. Shorten it, "
                "or put a capture group where the grammar starts and (?:...) around the rest."
            )
        longest = _longest_replay(unfired, waiting, space_counts=True)
        self.lookback = max(self.lookback, min(longest, MAX_REPLAY - 1))


def _leading_to(
    goals: Iterable[NfaState], graph: dict[NfaState, tuple[Move, ...]]
) -> set[NfaState]:
    """The states from which a goal can be reached with the same mark."""
    sources: dict[NfaState, list[NfaState]] = collections.defaultdict(list)
    for nfa_state, moves in graph.items():
        for move in moves:
            sources[move.target] += [] if move.marks else [nfa_state]
    found = set(goals)
    pending = list(found)
    while pending:
        fresh = set(sources[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def _longest_replay(
    graph: dict[NfaState, tuple[Move, ...]], waiting: set[NfaState], *, space_counts: bool
) -> int:
    """The most bytes from a mark to a state in `waiting`, or MAX_REPLAY if that is fewer."""

    def weight(move: Move) -> int:
        return int(space_counts or intersection(move.ranges, ASCII_SPACE) != move.ranges)

    lengths: dict[NfaState, int] = {}
    pending = [(m.target, weight(m)) for moves in graph.values() for m in moves if m.marks]
    while pending:
        nfa_state, length = pending.pop()
        if nfa_state in waiting and length > lengths.get(nfa_state, -1):
            if length >= MAX_REPLAY:
                return MAX_REPLAY
            lengths[nfa_state] = length
            pending += [(m.target, length + weight(m)) for m in graph[nfa_state] if not m.marks]
    return max(lengths.values(), default=0)
