"""The limits that a matcher needs for a grammar, found by following every reading of its image.

This mirrors firmware/core/grammar/pda.c. To keep the search finite, counts are cut down to a few
rounds, and a stack holds no frame more than twice.
"""

import bisect
import collections
import itertools
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tokmote.formats.limits import matcher_work_size
from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.literals import literal_edges
from tokmote.grammar.writer import GRAMMAR_IMAGE, TAIL_CALL, Link

STRUCTS_SIZE = 180  # tkm_grammar and tkm_matcher, with 32-bit pointers
DEFAULT_NESTING = 33  # JSON 32 deep

_MAX_EFFORT = 300_000
_FEW_ROUNDS = 3
_FIRST_TOKEN = 256  # a symbol is a byte, or this plus a token id


class _Place(NamedTuple):
    state: int
    rounds: int  # finished
    met: bool  # the round in progress reaches the minimum


_Branch = tuple[_Place, ...]  # its callers, and then itself


@dataclass(frozen=True)
class Sizing:
    nesting: int
    recursive: bool  # so `nesting` is a choice, which bounds how deep the text can go
    alternatives: int
    complete: bool  # if not, some text may need more alternatives
    lookback: int

    @property
    def work_size(self) -> int:
        return matcher_work_size(self.nesting, self.alternatives, self.lookback)

    @property
    def ram(self) -> int:
        return self.work_size + STRUCTS_SIZE


def _words(section: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", section)]


class _Tables:
    def __init__(self, sections: dict[str, bytes]) -> None:
        edges = _words(sections["EDGE"])
        self.start = _words(sections["HEAD"])[1]
        self.ranges: list[list[tuple[int, int, int]]] = []  # low, high, target
        self.links: list[list[tuple[int, int, int]]] = []  # kind, operand, target
        for word, following in itertools.pairwise(_words(sections["STAT"])):
            own, count = edges[word & 0xFFFF : following & 0xFFFF], word >> 16 & 0xFF
            self.ranges.append([(e & 0xFF, e >> 8 & 0xFF, e >> 16) for e in own[:count]])
            self.links.append([(e >> 14 & 3, e & 0x3FFF, e >> 16) for e in own[count:]])
        for edge in literal_edges(sections.get("LITS", b""), len(self.ranges)):
            self.ranges.append([edge])
            self.links.append([])
        self.procedures = list(struct.iter_unpack("<4H32s", sections.get("PROC", b"")))
        bounds = _words(sections.get("BNDS", b""))
        self.sets = [bounds[a:b] for a, b in itertools.pairwise(_words(sections.get("SETS", b"")))]

    def entry(self, procedure: int) -> int:
        return int(self.procedures[procedure][0])

    def rounds(self, procedure: int) -> tuple[int, int | None]:
        """The least and the most, cut down."""
        _, _, least, most, _ = self.procedures[procedure]
        if least > MAX_ROUNDS:
            return least, min(most, _FEW_ROUNDS)
        fewer = min(least, _FEW_ROUNDS)
        return fewer, fewer + min(most - least, _FEW_ROUNDS) if most else None

    def can_start(self, procedure: int, symbol: int) -> bool:
        _, with_token, _, _, first = self.procedures[procedure]
        return bool(with_token if symbol >= _FIRST_TOKEN else first[symbol // 8] >> symbol % 8 & 1)

    def moves(self, state: int) -> Iterator[tuple[int, int]]:
        """Each state that can follow, and how many frames that adds."""
        yield from ((target, 0) for _, _, target in self.ranges[state])
        for kind, operand, target in self.links[state]:
            pushes = kind == Link.CALL and target != TAIL_CALL
            if kind in (Link.CALL, Link.AGAIN):
                yield self.entry(operand), int(pushes)
            if pushes or kind == Link.TOKEN:
                yield target, 0


def _deepest_stack(tables: _Tables) -> int | None:
    """None if the grammar is recursive."""
    depths, pending = {tables.start: 0}, [tables.start]
    while pending:
        state = pending.pop()
        for target, frames in tables.moves(state):
            if depths[state] + frames > depths.get(target, -1):
                depths[target] = depths[state] + frames
                if depths[target] > len(tables.procedures):
                    return None
                pending.append(target)
    return max(depths.values())


class _Search:
    def __init__(self, tables: _Tables) -> None:
        self.tables = tables
        self.branches = self.frames = 1  # the most seen at once
        self.effort = 0
        self.complete = not any(bounds[:1] == [0] and len(bounds) % 2 for bounds in tables.sets)

    def unwound(self, branch: _Branch) -> Iterator[_Branch]:
        """The branch, and each caller that it can return to now."""
        while branch:
            yield branch
            kinds = [kind for kind, _, _ in self.tables.links[branch[-1].state]]
            returns = Link.RETURN in kinds or (Link.AGAIN in kinds and branch[-1].met)
            branch = branch[:-1] if returns else ()

    def round(self, procedure: int, finished: int) -> list[_Place]:
        least, most = self.tables.rounds(procedure)
        place = _Place(
            self.tables.entry(procedure), min(finished, most or least), finished + 1 >= least
        )
        return [place] if most is None or finished < most else []

    def entered(self, branch: _Branch, symbol: int) -> Iterator[_Branch]:
        callers, place = branch[:-1], branch[-1]
        for kind, operand, target in self.tables.links[place.state]:
            if kind in (Link.CALL, Link.AGAIN) and self.tables.can_start(operand, symbol):
                pushes = kind == Link.CALL and target != TAIL_CALL
                frame = [place._replace(state=target)] if pushes else []
                finished = place.rounds + 1 if kind == Link.AGAIN else 0
                yield from ((*callers, *frame, start) for start in self.round(operand, finished))

    def targets(self, state: int, symbol: int) -> Iterator[int]:
        tables = self.tables
        yield from (to for low, high, to in tables.ranges[state] if low <= symbol <= high)
        for kind, operand, to in tables.links[state] if symbol >= _FIRST_TOKEN else ():
            if (
                kind == Link.TOKEN
                and bisect.bisect(tables.sets[operand], symbol - _FIRST_TOKEN) % 2
            ):
                yield to

    def step(self, live: frozenset[_Branch], symbol: int) -> frozenset[_Branch]:
        arrivals: set[_Branch] = set()
        entered: set[_Branch] = set()
        pending = list(live)
        while pending:
            for branch in self.unwound(pending.pop()):
                self.effort += 1
                for target in self.targets(branch[-1].state, symbol):
                    arrivals.add((*branch[:-1], branch[-1]._replace(state=target)))
                fresh = set(self.entered(branch, symbol)) - entered
                entered |= fresh
                pending += fresh
        stacks = {t[:depth] for t in arrivals | entered for depth in range(1, len(t))}
        self.branches = max(self.branches, len(arrivals), len(entered))
        self.frames = max(self.frames, len(stacks))
        self.complete &= len({tuple(place.state for place in t) for t in arrivals}) == len(arrivals)
        return frozenset(arrivals)

    def symbols(self, live: Iterable[_Branch]) -> set[int]:
        """One of each class that these branches can tell apart."""
        tables = self.tables
        states = list({branch[-1].state for each in live for branch in self.unwound(each)})
        symbols: set[int] = set()
        for state in states:
            symbols.update(low for low, _, _ in tables.ranges[state])
            for kind, operand, _ in tables.links[state]:
                if kind == Link.TOKEN:
                    symbols.update(_FIRST_TOKEN + bound for bound in tables.sets[operand])
                elif kind != Link.RETURN and tables.entry(operand) not in states:
                    states.append(tables.entry(operand))
        return symbols

    def run(self) -> None:
        start: frozenset[_Branch] = frozenset({(_Place(self.tables.start, 0, True),)})
        seen, pending = {start}, collections.deque([start])
        while pending and self.effort < _MAX_EFFORT:
            live = pending.popleft()
            for after in {self.step(live, symbol) for symbol in self.symbols(live)} - seen:
                seen.add(after)
                self.effort += len(after)
                if all(branch.count(branch[-2]) <= 2 for branch in after if branch[1:]):
                    pending.append(after)
        self.complete &= not pending


def sizing_of(image: bytes, nesting: int = DEFAULT_NESTING) -> Sizing:
    """`nesting` is used if the grammar is recursive."""
    sections = GRAMMAR_IMAGE.parse(image, "The grammar")
    tables = _Tables(sections)
    deepest = _deepest_stack(tables)
    depth = nesting if deepest is None else max(deepest, 1)
    search = _Search(tables)
    search.run()
    # Readings with different stacks need frames beyond one stack's, which alternatives also buy.
    alternatives = max(search.branches, 2 * (search.frames - depth))
    lookback = int.from_bytes(sections.get("LAZY", b"")[6:8], "little")
    return Sizing(depth, deepest is None, alternatives, search.complete, lookback)
