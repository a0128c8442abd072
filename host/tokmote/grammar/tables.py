"""Reads the automaton back out of a grammar image."""

import collections
import itertools
import struct
from collections.abc import Mapping
from typing import NamedTuple

from tokmote.grammar.key_sets import KEY_SET, GateKind
from tokmote.grammar.literals import literal_edges
from tokmote.grammar.writer import TAIL_CALL, Link


class StoredProcedure(NamedTuple):
    entry: int
    starts_with_token: int
    least: int
    most: int  # 0 for no limit
    first_bytes: bytes


class StoredGate(NamedTuple):
    kind: GateKind
    cells: int  # of its key set
    target: int


def _words(section: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", section)]


def _link(word: int) -> tuple[int, int, int]:
    return word >> 14 & 3, word & 0x3FFF, word >> 16


class Tables:
    def __init__(self, sections: Mapping[str, bytes]) -> None:
        edges = _words(sections["EDGE"])
        self.start = _words(sections["HEAD"])[1]
        self._states = _words(sections["STAT"])[:-1]
        self.ranges: list[list[tuple[int, int, int]]] = []  # low, high, target
        self.links: list[list[tuple[int, int, int]]] = []  # kind, operand, target
        for word, following in itertools.pairwise(_words(sections["STAT"])):
            own, count = edges[word & 0xFFFF : following & 0xFFFF], word >> 16 & 0xFF
            self.ranges.append([(e & 0xFF, e >> 8 & 0xFF, e >> 16) for e in own[:count]])
            self.links.append(list(map(_link, own[count:])))
        self.first_literal = len(self.ranges)
        for edge in literal_edges(sections.get("LITS", b""), self.first_literal):
            self.ranges.append([edge])
            self.links.append([])
        procedures = struct.iter_unpack("<4H32s", sections.get("PROC", b""))
        self.procedures = list(map(StoredProcedure._make, procedures))
        bounds = _words(sections.get("BNDS", b""))
        self.sets = [bounds[a:b] for a, b in itertools.pairwise(_words(sections.get("SETS", b"")))]
        cells = [count for *_, count, _ in KEY_SET.iter_unpack(sections.get("KSET", b""))]
        gates = map(_link, _words(sections.get("GATE", b""))[::2])
        self.gates = {
            number: StoredGate(GateKind(kind), cells[key_set], target)
            for number, (kind, key_set, target) in enumerate(gates, len(self.ranges))
        }
        past = {number: gate.target for number, gate in self.gates.items()}
        # For each state, the states that its ranges lead to, through any gate.
        self.byte_targets = [[past.get(to, to) for _, _, to in each] for each in self.ranges]

    @property
    def least_nesting(self) -> int:
        """The frames that the shallowest text needs."""
        return self._states[self.start] >> 24 & 0x7F

    def states_with(self, kind: Link) -> set[int]:
        """The states that have a link of this kind."""
        return {state for state, own in enumerate(self.links) for link in own if link[0] == kind}

    def first_symbols(self, state: int) -> int:
        """A bitmap of the bytes that it might take without returning. Bit 256 is for any token."""
        symbols = 0
        for low, high, _ in self.ranges[state]:
            symbols |= (2 << high) - (1 << low)
        for kind, operand, _ in self.links[state]:
            if kind == Link.TOKEN:
                symbols |= 1 << 256
            elif self._enters(kind, operand):
                _, with_token, _, _, first_bytes = self.procedures[operand]
                symbols |= int.from_bytes(first_bytes, "little") | bool(with_token) << 256
        return symbols

    def symbols_after_return(self) -> list[int]:
        """For each state, a bitmap of the symbols that may come once its procedure has returned."""
        after: dict[int, int] = {self.start: 0}
        pending = collections.deque(after)
        while pending:
            state = pending.popleft()
            for target, symbols in self._pass_on(state, after[state]):
                if target not in after or symbols & ~after[target]:
                    after[target] = after.get(target, 0) | symbols
                    pending.append(target)
        return [after.get(state, 0) for state in range(len(self.ranges))]

    def _pass_on(self, state: int, after: int) -> list[tuple[int, int]]:
        """Each state that can follow one, with what may come once its own procedure returns."""
        following = [(target, after) for target in self.byte_targets[state]]
        for kind, operand, target in self.links[state]:
            inner = after
            if kind == Link.TOKEN or (kind == Link.CALL and target != TAIL_CALL):
                following.append((back := self.past_gate(target), after))
                may_end = any(link[0] in (Link.RETURN, Link.AGAIN) for link in self.links[back])
                inner = self.first_symbols(back) | (after if may_end else 0)
            if self._enters(kind, operand):
                following.append((self.past_gate(self.procedures[operand].entry), inner))
        return following

    def _enters(self, kind: int, operand: int) -> bool:
        return kind == Link.CALL or (kind == Link.AGAIN and self.procedures[operand].most != 1)

    def past_gate(self, target: int) -> int:
        return self.gates[target].target if target in self.gates else target

    def moves(self, state: int) -> list[tuple[int, int]]:
        """Each state or gate that can follow one, and how many frames that adds."""
        if gate := self.gates.get(state):
            return [(gate.target, gate.cells if gate.kind == GateKind.OPEN else 0)]
        moves = [(target, 0) for _, _, target in self.ranges[state]]
        for kind, operand, target in self.links[state]:
            pushes = kind == Link.CALL and target != TAIL_CALL
            if self._enters(kind, operand):
                moves.append((self.procedures[operand].entry, int(pushes)))
            if pushes or kind == Link.TOKEN:
                moves.append((target, 0))
        return moves
