"""Sets of texts as deterministic automata over code points, which can be intersected."""

import collections
import functools
import graphlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tokmote.regex.program import TooComplexError
from tokmote.regex.ranges import (
    ANY_CHARACTER,
    Ranges,
    complement,
    contains,
    intersection,
    union,
)

_MAX_STATES = 8192

_State = TypeVar("_State", bound=Hashable)

Edges = tuple[tuple[Ranges, int], ...]


@dataclass(frozen=True)
class Dfa:
    """State 0 is the start. Every state can reach an accepting one, unless the set is empty."""

    edges: tuple[Edges, ...]
    accepting: frozenset[int]

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.edges, self.accepting))

    @property
    def is_empty(self) -> bool:
        return not self.accepting

    @functools.cached_property
    def longest(self) -> int | float:
        """The most characters in any of its texts. That is infinite if it has a cycle."""
        targets = {state: [to for _, to in edges] for state, edges in enumerate(self.edges)}
        lengths: dict[int, int] = {}
        try:
            for state in graphlib.TopologicalSorter(targets).static_order():
                lengths[state] = max((1 + lengths[to] for to in targets[state]), default=0)
        except graphlib.CycleError:
            return math.inf
        return lengths[0]

    @property
    def is_acyclic(self) -> bool:
        return self.longest < math.inf

    def matches(self, text: str) -> bool:
        state: int | None = 0
        for character in map(ord, text):
            edges = () if state is None else self.edges[state]
            state = next((to for ranges, to in edges if contains(ranges, character)), None)
        return state in self.accepting

    def distances(self) -> dict[int, int]:
        """The fewest characters from each state to an accepting one, where there is a way."""
        sources = collections.defaultdict(list)
        for state, edges in enumerate(self.edges):
            for _, target in edges:
                sources[target].append(state)
        found = dict.fromkeys(self.accepting, 0)
        pending = collections.deque(found)
        while pending:
            target = pending.popleft()
            for state in sources[target]:
                if state not in found:
                    found[state] = found[target] + 1
                    pending.append(state)
        return found

    def __and__(self, other: "Dfa") -> "Dfa":
        def moves(pair: tuple[int, int]) -> Iterator[tuple[Ranges, tuple[int, int]]]:
            for left, left_target in self.edges[pair[0]]:
                for right, right_target in other.edges[pair[1]]:
                    yield intersection(left, right), (left_target, right_target)

        return explore(
            (0, 0), moves, lambda pair: pair[0] in self.accepting and pair[1] in other.accepting
        )

    def __or__(self, other: "Dfa") -> "Dfa":
        return ~(~self & ~other)

    def __invert__(self) -> "Dfa":
        outside = -1

        def moves(state: int) -> Edges:
            edges = () if state == outside else self.edges[state]
            taken = union(span for ranges, _ in edges for span in ranges)
            return (*edges, (complement(taken), outside))

        return explore(0, moves, lambda state: state not in self.accepting)

    def minimized(self) -> "Dfa":
        """The equivalent automaton with the fewest states, by Moore's algorithm."""
        blocks = [int(state in self.accepting) for state in range(len(self.edges))]
        while True:
            numbers: dict[tuple[int, Edges], int] = {}
            refined = [
                numbers.setdefault(
                    (block, _grouped((ranges, blocks[to]) for ranges, to in edges)), state
                )
                for state, (block, edges) in enumerate(zip(blocks, self.edges, strict=True))
            ]
            if len(numbers) == len(set(blocks)):
                break
            blocks = refined
        return _reach(
            0,
            lambda state: [(ranges, refined[to]) for ranges, to in self.edges[state]],
            self.accepting.__contains__,
        )

    def with_length(self, least: int, most: int | None) -> "Dfa":
        """Its texts of `least` to `most` characters. Each length takes states, so keep them low."""

        def moves(place: tuple[int, int]) -> Iterator[tuple[Ranges, tuple[int, int]]]:
            state, length = place
            for ranges, target in self.edges[state] if length != most else ():
                yield ranges, (target, min(length + 1, least if most is None else most))

        return explore(
            (0, 0), moves, lambda place: place[0] in self.accepting and place[1] >= least
        )


ANY_TEXT = Dfa((((ANY_CHARACTER, 0),),), frozenset({0}))


def _grouped(moves: Iterable[tuple[Ranges, int]]) -> Edges:
    """One edge for each target."""
    by_target: dict[int, Ranges] = {}
    for ranges, target in moves:
        by_target[target] = union(by_target[target] + ranges) if target in by_target else ranges
    return tuple(sorted(zip(by_target.values(), by_target, strict=True)))


def _reach(
    start: _State,
    moves: Callable[[_State], Iterable[tuple[Ranges, _State]]],
    accepts: Callable[[_State], bool],
) -> Dfa:
    states, numbers, edges = [start], {start: 0}, []
    for state in states:
        numbered = []
        for ranges, target in moves(state):
            if ranges and numbers.setdefault(target, len(states)) == len(states):
                states.append(target)
            numbered += [(ranges, numbers[target])] if ranges else []
        edges.append(_grouped(numbered))
        if len(states) > _MAX_STATES:
            raise TooComplexError
    return Dfa(tuple(edges), frozenset(numbers[state] for state in states if accepts(state)))


def _merge_equal_states(dfa: Dfa) -> Dfa:
    """Drop the states that cannot reach an accepting one, and merge those with equal edges.

    This is quicker than `minimized`, and less thorough. Later states go first, so that equal
    tails merge in one pass.
    """
    live, itself = dfa.distances(), -1
    merged: dict[tuple[bool, Edges], int] = {}
    survivor = list(range(len(dfa.edges)))

    def moves(state: int) -> list[tuple[Ranges, int]]:
        return [(ranges, survivor[to]) for ranges, to in dfa.edges[state] if to in live]

    for state in sorted(live, reverse=True):
        edges = _grouped((ranges, itself if to == state else to) for ranges, to in moves(state))
        survivor[state] = merged.setdefault((state in dfa.accepting, edges), state)
    return _reach(survivor[0], moves, dfa.accepting.__contains__)


def explore(
    start: _State,
    moves: Callable[[_State], Iterable[tuple[Ranges, _State]]],
    accepts: Callable[[_State], bool],
) -> Dfa:
    """The automaton of the states that `start` leads to. A state's moves must not overlap."""
    reached = _reach(start, moves, accepts)
    merged = _merge_equal_states(reached)
    return merged if merged == reached else _merge_equal_states(merged)


def one_of(texts: Iterable[str]) -> Dfa:
    """The automaton that matches these texts and no others."""

    def moves(rests: frozenset[str]) -> Iterator[tuple[Ranges, frozenset[str]]]:
        for first, group in itertools.groupby(sorted(rests - {""}), key=lambda rest: rest[0]):
            yield ((ord(first), ord(first)),), frozenset(rest[1:] for rest in group)

    return explore(frozenset(texts), moves, lambda rests: "" in rests)
