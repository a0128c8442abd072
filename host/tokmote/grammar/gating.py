"""Puts gates into the automaton, where members come in any order.

A continuation is tagged with its key for as long as the text could still be that of another. An
edge on which the tags narrow gets a gate. Once one key is left, its gate marks it as seen and the
tags are dropped, so that equal values share their states.
"""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from tokmote.grammar.continuations import END, Continuations, Move, Moves
from tokmote.grammar.key_sets import Gate, GateKind, KeySet
from tokmote.grammar.rules import Unordered


class _Tag(NamedTuple):
    key_set: int
    keys: frozenset[int]  # one, or all of them in the text between two members
    in_member: bool


class Gating:
    def __init__(self, graph: Continuations) -> None:
        self._graph = graph
        self.key_sets: list[KeySet] = []
        self.tags: dict[int, tuple[_Tag, int]] = {}  # of a tagged continuation, and what it wraps
        self._wrappers: dict[tuple[_Tag, int], int] = {}  # the reverse

    def _tagged_moves(self, tag: _Tag, continuation: int) -> Iterator[Move]:
        """The continuation's moves. Each gets `tag` unless it has one."""
        for expression, rest in self._graph.closure(continuation):
            if rest in self.tags:
                yield expression, rest
                continue
            if (tag, rest) not in self._wrappers:
                wrapper = self._wrappers[tag, rest] = self._graph.placeholder()
                self.tags[wrapper] = tag, rest
            yield expression, self._wrappers[tag, rest]

    def keys_of(self, moves: Moves) -> frozenset[int] | None:
        """The keys that a state is choosing between; None if it can do anything else."""
        if any(expression == END or rest not in self.tags for expression, rest in moves):
            return None
        return frozenset().union(*{self.tags[rest][0].keys for _, rest in moves})

    def _gated(self, tagged: list[int], checked: frozenset[int] | None) -> Iterator[Moves | Gate]:
        """Where tagged continuations lead. One of the `checked` keys is known to be allowed."""
        by_tag = collections.defaultdict(list)
        for continuation in tagged:
            tag, rest = self.tags[continuation]
            by_tag[tag].append(rest)
        number = next(iter(by_tag)).key_set
        key_set = self.key_sets[number]
        # A member that can end here, as 1 can beside 12, goes its own way.
        ending = END, key_set.procedure
        ended = [
            t for t, rests in by_tag.items() if any(ending in self._graph.closure(r) for r in rests)
        ]
        taken = {tag: by_tag.pop(tag) for tag in ended}
        if len(by_tag) == 1 and next(iter(by_tag)).in_member:
            taken.update([by_tag.popitem()])
        for tag, rests in taken.items():
            for target in map(self._graph.state_of, self._graph.merged(rests)):
                key_set.ways[min(tag.keys)].add((target, 0))
                yield Gate(GateKind.TAKE, number, tag.keys, target)
        if by_tag:
            moves = frozenset(
                move
                for t, rests in by_tag.items()
                for r in rests
                for move in self._tagged_moves(t, r)
            )
            self._graph.spend(len(moves))
            keys = frozenset().union(*(tag.keys for tag in by_tag))
            if keys == checked:
                yield moves
            else:
                yield Gate(GateKind.ANY, number, keys, self._graph.state_of(moves))

    def successors(self, rests: list[int], checked: frozenset[int] | None) -> list[Moves | Gate]:
        """Where the moves on one symbol lead. `checked` is as for `_gated`."""
        if self.tags.keys().isdisjoint(rests):
            return [*self._graph.merged(rests)]
        plain = [rest for rest in rests if rest not in self.tags]
        return [
            *self._graph.merged(plain),
            *self._gated([r for r in rests if r in self.tags], checked),
        ]

    def entry_of(self, node: Unordered, procedure: int) -> int:
        """Start a key set. Its procedure ends as a counted one does, once the gates allow it."""
        number, key_set = len(self.key_sets), KeySet(node, procedure)
        self.key_sets.append(key_set)
        before_member, after_member = self._graph.placeholder(), self._graph.placeholder()
        usable = [key for key, member in enumerate(node.members) if member not in self._graph.dead]
        self._graph.closures[before_member] = frozenset(
            move
            for key in usable
            for move in self._tagged_moves(
                _Tag(number, frozenset({key}), in_member=True),
                self._graph.prepend(node.members[key], after_member),
            )
        )
        onward = self._tagged_moves(
            _Tag(number, frozenset(usable), in_member=False),
            self._graph.prepend(node.between, before_member),
        )
        self._graph.closures[after_member] = frozenset({(END, procedure), *onward})
        key_set.first_state = self._graph.state_of(self._graph.closures[before_member])
        if not key_set.cells:
            return key_set.first_state
        key_set.cell_state = self._graph.state_of(self._graph.closure(self._graph.plain_return))
        return self._graph.state_of(Gate(GateKind.OPEN, number, frozenset(), key_set.first_state))

    def note_call(self, entry: int, rests: list[int]) -> None:
        """Record a call made before a key is taken, since that key then needs the call's frames."""
        for tag in {self.tags[rest][0] for rest in rests if rest in self.tags}:
            for key in tag.keys:
                self.key_sets[tag.key_set].ways[key].add((entry, 1))
