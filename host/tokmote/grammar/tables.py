"""Reads the automaton back out of a grammar image."""

import itertools
import struct
from collections.abc import Iterator, Mapping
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
        for edge in literal_edges(sections.get("LITS", b""), len(self.ranges)):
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

    @property
    def least_nesting(self) -> int:
        """The frames that the shallowest text needs."""
        return self._states[self.start] >> 24 & 0x7F

    def is_plain(self, state: int) -> bool:
        """Whether it has no links, gates or overlapping ranges."""
        return state >= len(self._states) or bool(self._states[state] >> 31)

    def past_gate(self, target: int) -> int:
        return self.gates[target].target if target in self.gates else target

    def moves(self, state: int) -> Iterator[tuple[int, int]]:
        """Each state or gate that can follow one, and how many frames that adds."""
        if gate := self.gates.get(state):
            yield gate.target, gate.cells if gate.kind == GateKind.OPEN else 0
            return
        yield from ((target, 0) for _, _, target in self.ranges[state])
        for kind, operand, target in self.links[state]:
            pushes = kind == Link.CALL and target != TAIL_CALL
            if kind == Link.CALL or (kind == Link.AGAIN and self.procedures[operand].most != 1):
                yield self.procedures[operand].entry, int(pushes)
            if pushes or kind == Link.TOKEN:
                yield target, 0
