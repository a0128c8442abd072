"""The texts that a regular expression matches, as an automaton.

A thread is a position, and the look-aheads that it has passed and that must still come true.
"""

from collections.abc import Iterator

from tokmote.regex import syntax
from tokmote.regex.dfa import Dfa, explore
from tokmote.regex.dialects import SCHEMA
from tokmote.regex.program import MATCH, Program, TooComplexError
from tokmote.regex.ranges import Ranges, contains, partition

_MAX_EFFORT = 1_000_000

_Promise = tuple[bool, "_Threads"]  # whether they must match, and the threads
_Thread = tuple[int, frozenset[_Promise]]
_Threads = frozenset[_Thread]
_State = tuple[_Threads, bool]  # and whether this is the start of the text


class _Simulation:
    def __init__(self, node: syntax.Node) -> None:
        self.program = Program()
        self.rest = self.program.compile(syntax.ANYTHING)
        self.start = self.program.compile(node)
        self.probes: dict[int, int] = {}  # where each look-ahead's own pattern starts
        for index, position in enumerate(self.program.positions):
            if isinstance(position.test, syntax.Ahead):
                self.probes[index] = self.program.compile(position.test.body, self.rest)
        tests = (position.test for position in self.program.positions)
        self.classes = partition(t.ranges for t in tests if isinstance(t, syntax.Characters))
        self.effort = 0

    def settle(self, threads: _Threads, at_start: bool, at_end: bool) -> Iterator[_Thread]:
        """Follow the empty moves, to the threads that read a character or have matched."""
        pending, seen = list(threads), set(threads)
        while pending:
            self.effort += 1
            if self.effort > _MAX_EFFORT:
                raise TooComplexError
            index, promises = pending.pop()
            position = self.program.positions[index]
            test = position.test
            if index == MATCH or isinstance(test, syntax.Characters):
                yield index, promises
            elif not isinstance(test, syntax.Anchor) or (at_end if test.at_end else at_start):
                if isinstance(test, syntax.Ahead):
                    promises |= {(test.positive, frozenset({(self.probes[index], frozenset())}))}
                fresh = {(successor, promises) for successor in position.successors} - seen
                seen |= fresh
                pending += fresh

    def accepts(self, state: _State) -> bool:
        threads, at_start = state
        return any(
            index == MATCH
            and all(wanted == self.accepts((probe, at_start)) for wanted, probe in promises)
            for index, promises in self.settle(threads, at_start, at_end=True)
        )

    def read(self, state: _State, character: int) -> _Threads:
        threads, at_start = state
        arrivals: set[_Thread] = set()
        for index, promises in self.settle(threads, at_start, at_end=False):
            position = self.program.positions[index]
            if isinstance(position.test, syntax.Characters) and contains(
                position.test.ranges, character
            ):
                after = [
                    (wanted, self.read((probe, at_start), character)) for wanted, probe in promises
                ]
                if all(probe for wanted, probe in after if wanted):
                    arrivals.add((position.successors[0], frozenset(p for p in after if p[1])))
        return frozenset(arrivals)

    def moves(self, state: _State) -> Iterator[tuple[Ranges, _State]]:
        for ranges in self.classes:
            if arrivals := self.read(state, ranges[0][0]):
                yield ranges, (arrivals, False)


def matching_whole(node: syntax.Node) -> Dfa:
    simulation = _Simulation(node)
    start: _State = frozenset({(simulation.start, frozenset())}), True
    return explore(start, simulation.moves, simulation.accepts)


def containing(node: syntax.Node) -> Dfa:
    return matching_whole(syntax.Sequence((syntax.ANYTHING, node, syntax.ANYTHING)))


def spelled(pattern: str) -> Dfa:
    """The texts that match all of one of our own patterns."""
    return matching_whole(syntax.parse(pattern, SCHEMA))
