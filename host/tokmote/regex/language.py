"""The texts that a regular expression matches, as a DFA made by subset construction.

A thread is a position of the pattern's NFA, with the look-aheads that it has passed and that are
not yet decided. Each look-behind has threads of its own, which run from the start of the text.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from tokmote.regex import syntax
from tokmote.regex.dfa import Dfa, explore
from tokmote.regex.dialects import SCHEMA
from tokmote.regex.program import MATCH, Program, Test, TooComplexError
from tokmote.regex.ranges import ANY_CHARACTER, Ranges, contains, partition

_MAX_EFFORT = 1_000_000
_FEW_STATES = 32

_Lookahead = tuple[bool, "_Threads"]  # whether it must match, and its threads
_Thread = tuple[int, frozenset[_Lookahead]]
_Threads = frozenset[_Thread]


class _Context(NamedTuple):
    """What the text so far means to anchors and look-behinds."""

    at_start: bool
    matched_behind: frozenset[syntax.Node] = frozenset()


class _State(NamedTuple):
    threads: _Threads
    behind: tuple[_Threads, ...]  # for each look-behind
    at_start: bool = False


def _start_at(position: int) -> _Threads:
    return frozenset({(position, frozenset())})


class _Simulation:
    """Steps a pattern's NFA. With `prefix`, a text matches as soon as some prefix of it does."""

    def __init__(self, node: syntax.Node, *, prefix: bool) -> None:
        program = self.program = Program()
        rest = program.compile(syntax.ANYTHING)
        start = program.compile(node, rest if prefix else MATCH)
        self.ahead: dict[int, int] = {}  # where each look-ahead's own pattern starts
        self.behind: dict[syntax.Node, int] = {}  # and each look-behind's
        for index, position in enumerate(program.positions):
            if isinstance(test := position.test, syntax.Ahead):
                self.ahead[index] = program.compile(test.body, rest)
            elif isinstance(test, syntax.Behind) and test.body not in self.behind:
                ending = syntax.Sequence((syntax.ANYTHING, test.body))
                self.behind[test.body] = program.compile(ending)
        tests = (position.test for position in program.positions)
        sets = {test.ranges for test in tests if isinstance(test, syntax.Characters)}
        self.classes = partition(sets)
        inside = {
            ranges: {n for n, each in enumerate(self.classes) if contains(ranges, each[0][0])}
            for ranges in sets
        }
        self.classes_read = [  # by each position
            inside[position.test.ranges] if isinstance(position.test, syntax.Characters) else set()
            for position in program.positions
        ]
        self.start = _State(_start_at(start), tuple(map(_start_at, self.behind.values())), True)
        self.matched = _start_at(rest) if prefix else None
        self.closure = functools.cache(self._closure)
        self.effort = 0

    def _closure(self, threads: _Threads, context: _Context, at_end: bool) -> list[_Thread]:
        """Follow the empty moves, to the threads that read a character or have matched."""
        pending, seen, found = list(threads), set(threads), []
        while pending:
            self.effort += 1
            if self.effort > _MAX_EFFORT:
                raise TooComplexError
            index, undecided = pending.pop()
            position = self.program.positions[index]
            test = position.test
            if index == MATCH or isinstance(test, syntax.Characters):
                found.append((index, undecided))
            elif _passes(test, context, at_end):
                if isinstance(test, syntax.Ahead):
                    undecided |= {(test.positive, _start_at(self.ahead[index]))}
                fresh = {(successor, undecided) for successor in position.successors} - seen
                seen |= fresh
                pending += fresh
        return found

    def _ends(self, threads: _Threads, context: _Context) -> bool:
        """Whether the threads match if the text ends here."""
        return any(
            index == MATCH and all(must == self._ends(own, context) for must, own in undecided)
            for index, undecided in self.closure(threads, context, True)
        )

    def _read(self, threads: _Threads, context: _Context, number: int) -> _Threads:
        """The threads after a character of the class `number`."""
        arrivals: set[_Thread] = set()
        closure = self.closure(threads, context, False)
        self.effort += len(closure) // 4
        for index, undecided in closure:
            if number in self.classes_read[index]:
                after = [(must, self._read(own, context, number)) for must, own in undecided]
                if all(own for must, own in after if must):
                    successor = self.program.positions[index].successors[0]
                    arrivals.add((successor, frozenset(each for each in after if each[1])))
        return frozenset(arrivals)

    def _context(self, state: _State) -> _Context:
        plain = _Context(state.at_start)
        pairs = zip(self.behind, state.behind, strict=True)
        matched = frozenset(body for body, threads in pairs if self._ends(threads, plain))
        return _Context(state.at_start, matched)

    def accepts(self, state: _State) -> bool:
        return self._ends(state.threads, self._context(state))

    def moves(self, state: _State) -> Iterator[tuple[Ranges, _State]]:
        context, threads = self._context(state), state.threads
        if self.matched and (MATCH, frozenset()) in self.closure(threads, context, False):
            threads = self.matched  # the other threads no longer matter
        for number, ranges in enumerate(self.classes):
            if arrivals := self._read(threads, context, number):
                behind = tuple(self._read(own, context, number) for own in state.behind)
                yield ranges, _State(arrivals, behind)


def _passes(test: Test | None, context: _Context, at_end: bool) -> bool:
    if isinstance(test, syntax.Anchor):
        return at_end if test.at_end else context.at_start
    if isinstance(test, syntax.Behind):
        return test.positive == (test.body in context.matched_behind)
    return True


def matching_whole(node: syntax.Node) -> Dfa:
    return _automaton(node, prefix=False)


def _automaton(node: syntax.Node, *, prefix: bool) -> Dfa:
    simulation = _Simulation(node, prefix=prefix)
    return explore(simulation.start, simulation.moves, simulation.accepts)


def containing(node: syntax.Node) -> Dfa:
    """The texts that have a match somewhere."""
    texts = _automaton(
        node if syntax.is_anchored(node) else syntax.Sequence((syntax.ANYTHING, node)), prefix=True
    )
    is_open_ended = any(edges == ((ANY_CHARACTER, n),) for n, edges in enumerate(texts.edges))
    if len(texts.edges) <= _FEW_STATES and is_open_ended:
        # The same texts, in the states that stored grammar images have.
        with contextlib.suppress(TooComplexError):
            plain = matching_whole(syntax.Sequence((syntax.ANYTHING, node, syntax.ANYTHING)))
            return plain if len(plain.edges) <= 2 * _FEW_STATES else texts
    return texts


@functools.lru_cache(maxsize=256)
def spelled(pattern: str) -> Dfa:
    """The texts that match one of tokmote's own patterns from end to end."""
    return matching_whole(syntax.parse(pattern, SCHEMA))
