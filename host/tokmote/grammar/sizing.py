"""The limits that a matcher needs for a grammar, found by following every branch of its image.

The search steps as firmware/core/grammar/pda.c does, but lets every gate pass and cuts counts down
to a few rounds. Frames that all branches share cannot affect them until one returns, so each call
is searched once for all of its callers. That makes the search finite for a recursive grammar too,
unless the branches' stacks keep growing apart. The result is then only a lower bound.
"""

import bisect
import collections
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tokmote.formats.limits import matcher_work_size
from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.key_sets import GateKind
from tokmote.grammar.tables import Tables
from tokmote.grammar.writer import GRAMMAR_IMAGE, TAIL_CALL, Link
from tokmote.support.garbage import collector_paused

STRUCTS_SIZE = 196  # tkm_grammar and tkm_matcher, with 32-bit pointers
DEFAULT_NESTING = 33  # JSON 32 deep

_MAX_EFFORT = 300_000
_SIMPLE_STATES_PER_EFFORT = 4
_FEW_ROUNDS = 3
_MAX_EQUAL_FRAMES = 2  # in the part of a stack that some other branch does not share
_FIRST_TOKEN = 256  # a symbol is a byte, or this plus a token id


class _Place(NamedTuple):
    state: int
    rounds: int = 0  # finished
    met: bool = True  # the round in progress reaches the minimum
    cells: int = 0  # the frames that hold its seen keys

    def at(self, state: int) -> "_Place":
        return _Place(state, self.rounds, self.met, self.cells)


_Branch = tuple[_Place, ...]  # its callers, and then itself
_Branches = frozenset[_Branch]

_RETURNED: _Branches = frozenset({()})  # one branch, which is back in its caller


class _Effect(NamedTuple):
    """What one symbol does to a branch's last place, whatever its callers are."""

    arrivals: list[_Place]  # the places that take the symbol
    entered: list[_Branch]  # the frame, if any, and the first place of each procedure that starts
    pushed: int  # frames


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


def _deepest_stack(tables: Tables) -> int | None:
    """The most frames that any text needs, or None if the grammar is recursive."""
    cells = sum(gate.cells for gate in tables.gates.values() if gate.kind == GateKind.OPEN)
    depths, pending = {tables.start: 0}, [tables.start]
    while pending:
        state = pending.pop()
        for target, frames in tables.moves(state):
            if depths[state] + frames > depths.get(target, -1):
                depths[target] = depths[state] + frames
                if depths[target] > len(tables.procedures) + cells:
                    return None
                pending.append(target)
    return max(depths.values())


def _simple_states(tables: Tables) -> list[list[int] | None]:
    """The targets of each state in which a byte leads to one state at most and pushes no frame.

    Any other state has None.
    """
    pushing = {number for number, gate in tables.gates.items() if gate.cells}

    def targets(state: int) -> list[int] | None:
        ranges = tables.ranges[state]
        if tables.links[state] or any(to in pushing for _, _, to in ranges):
            return None
        overlap = any(left[1] >= right[0] for left, right in itertools.pairwise(ranges))
        return None if overlap else tables.byte_targets[state]

    # A literal state takes one byte, and never leads to a gate.
    return [
        *map(targets, range(tables.first_literal)),
        *tables.byte_targets[tables.first_literal :],
    ]


def _frames_beyond_one_stack(branches: Iterable[_Branch]) -> int:
    callers = {branch[:depth] for branch in branches for depth in range(1, len(branch))}
    total = len(callers) + sum(stack[-1].cells for stack in (*callers, *branches))
    return total - max((len(b) - 1 + sum(p.cells for p in b) for b in branches), default=0)


class _Stepper:
    """Steps sets of branches, and notes the most alternatives that any step takes."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.branches = self.pushed = self.spare_frames = 0  # the most seen
        self.counts_differ = False  # two branches differ only in a count, which was cut down
        self.effort = 0
        self._pushing = 0  # in the effect that is being worked out
        self._simple = _simple_states(tables)
        # A few shared procedures, such as that of a string, are stepped for thousands of callers.
        self._effects: dict[tuple[_Place, int], _Effect] = {}
        self._returning = tables.states_with(Link.RETURN)
        self._repeating = tables.states_with(Link.AGAIN)

    @property
    def alternatives(self) -> int:
        """The least limit that is enough. Each alternative also adds two frames to the pool."""
        return max(1, self.branches, self.pushed, self.spare_frames + (self.pushed + 1) // 2)

    def can_return(self, place: _Place) -> bool:
        return place.state in self._returning or (place.met and place.state in self._repeating)

    def _unwound(self, branch: _Branch) -> Iterator[_Branch]:
        """The branch, and each caller that it can return to now."""
        while branch:
            yield branch
            branch = branch[:-1] if self.can_return(branch[-1]) else ()

    def _follow(self, place: _Place, target: int) -> _Place:
        gate = self.tables.gates.get(target)
        if gate is None:
            return place.at(target)
        self._pushing += 0 if gate.kind == GateKind.ANY else gate.cells
        return place._replace(state=gate.target, cells=gate.cells)

    def _next_round(self, procedure: int, finished: int) -> _Place | None:
        entry, _, least, most, _ = self.tables.procedures[procedure]
        if least > MAX_ROUNDS:
            most = min(most, _FEW_ROUNDS)
        else:
            fewer = min(least, _FEW_ROUNDS)
            least, most = fewer, most and fewer + min(most - least, _FEW_ROUNDS)
        if most and finished >= most:
            return None
        place = _Place(entry, min(finished, most or least), finished + 1 >= least)
        return self._follow(place, entry)

    def _can_start(self, procedure: int, symbol: int) -> bool:
        _, with_token, _, _, first = self.tables.procedures[procedure]
        return bool(with_token if symbol >= _FIRST_TOKEN else first[symbol // 8] >> symbol % 8 & 1)

    def _entered(self, place: _Place, symbol: int) -> Iterator[_Branch]:
        for kind, operand, target in self.tables.links[place.state]:
            if kind in (Link.CALL, Link.AGAIN) and self._can_start(operand, symbol):
                pushes = kind == Link.CALL and target != TAIL_CALL
                self._pushing += pushes
                frame = [self._follow(place, target)] if pushes else []
                if start := self._next_round(
                    operand, place.rounds + 1 if kind == Link.AGAIN else 0
                ):
                    yield (*frame, start)

    def _targets(self, state: int, symbol: int) -> list[int]:
        tables = self.tables
        if symbol < _FIRST_TOKEN:
            return [to for low, high, to in tables.ranges[state] if low <= symbol <= high]
        return [
            to
            for kind, operand, to in tables.links[state]
            if kind == Link.TOKEN and bisect.bisect(tables.sets[operand], symbol - _FIRST_TOKEN) % 2
        ]

    def _effect(self, place: _Place, symbol: int) -> _Effect:
        if (effect := self._effects.get((place, symbol))) is None:
            self._pushing = 0
            arrivals = [self._follow(place, to) for to in self._targets(place.state, symbol)]
            entered = list(self._entered(place, symbol)) if self.tables.links[place.state] else []
            effect = self._effects[place, symbol] = _Effect(arrivals, entered, self._pushing)
        return effect

    def _step(self, unwound: list[_Branch], symbol: int) -> _Branches:
        arrivals: set[_Branch] = set()
        entered: set[_Branch] = set()
        pushed, pending = 0, unwound.copy()
        for branch in pending:
            effect = self._effect(branch[-1], symbol)
            pushed += effect.pushed
            for place in effect.arrivals:
                arrivals.add((*branch[:-1], place))
            for start in effect.entered:
                if (callee := branch[:-1] + start) not in entered:
                    entered.add(callee)
                    pending.append(callee)
        self.effort += len(pending)
        self.branches = max(self.branches, len(arrivals), len(entered))
        self.pushed = max(self.pushed, pushed)
        if len(arrivals) > 1:
            self.spare_frames = max(self.spare_frames, _frames_beyond_one_stack(arrivals))
            routes = {tuple(place.state for place in branch) for branch in arrivals}
            self.counts_differ |= len(routes) < len(arrivals)
        return frozenset(arrivals)

    def _symbols(self, branches: Iterable[_Branch]) -> set[int]:
        """One of each class that these branches can tell apart."""
        tables = self.tables
        states = list({branch[-1].state for branch in branches})
        symbols: set[int] = set()
        for state in states:
            symbols.update([low for low, _, _ in tables.ranges[state]])
            for kind, operand, _ in tables.links[state]:
                if kind == Link.TOKEN:
                    symbols.update(_FIRST_TOKEN + bound for bound in tables.sets[operand])
                elif kind != Link.RETURN:
                    entry = tables.past_gate(tables.procedures[operand].entry)
                    states += [] if entry in states else [entry]
        return symbols

    def _past_simple_states(self, state: int) -> set[int]:
        """The first other states that a lone branch can reach. These make up most of a grammar."""
        reached, pending, others = {state}, [state], set()
        while pending:
            if (targets := self._simple[state := pending.pop()]) is None:
                others.add(state)
                continue
            for target in targets:
                if target not in reached:
                    reached.add(target)
                    pending.append(target)
        self.effort += len(reached) // _SIMPLE_STATES_PER_EFFORT
        return others

    def successors(self, live: _Branches) -> set[_Branches]:
        """What the branches can become by any one symbol, or by any run of simple states."""
        *callers, place = min(live)
        if len(live) == 1 and self._simple[place.state] is not None:
            states = self._past_simple_states(place.state)
            return {frozenset({(*callers, place.at(state))}) for state in states}
        unwound = [caller for branch in live for caller in self._unwound(branch)]
        return {self._step(unwound, symbol) for symbol in self._symbols(unwound)} - {frozenset()}


class _Search:
    """Visits each set of branches without the frames that they all share.

    A "call" stands for those frames. It is named by the branches as they were when it began.
    """

    def __init__(self, tables: Tables) -> None:
        self.stepper = _Stepper(tables)
        self.complete = not any(bounds[:1] == [0] and len(bounds) % 2 for bounds in tables.sets)
        # For each call: its frame with the call around that, and the branches that return from it.
        self._callers: dict[_Branches, set[tuple[_Branches, _Place]]] = collections.defaultdict(set)
        self._exits: dict[_Branches, set[_Branches]] = collections.defaultdict(set)
        self._after_return = tables.symbols_after_return()
        self._seen: set[tuple[_Branches, _Branches]] = set()
        self._pending: collections.deque[tuple[_Branches, _Branches]] = collections.deque()
        self._visit(frozenset(), frozenset({(_Place(tables.start),)}))  # in no call

    def _visit(self, call: _Branches, live: _Branches) -> None:
        if (call, live) not in self._seen:
            self._seen.add((call, live))
            self._pending.append((call, live))

    def _return(self, live: _Branches, outer: _Branches, frame: _Place) -> None:
        self.stepper.effort += len(live)
        self._visit(outer, frozenset([(frame, *branch) for branch in live]))

    def _arrive(self, call: _Branches, live: _Branches) -> None:
        """Moves each frame that all the branches share into a call."""
        while min(map(len, live)) > 1 and len(frames := {branch[0] for branch in live}) == 1:
            caller = call, frames.pop()
            call = live = frozenset([branch[1:] for branch in live])
            if caller not in self._callers[call]:
                self._callers[call].add(caller)
                for leaving in self._exits[call]:
                    self._return(leaving, *caller)
        is_deep = max(map(len, live)) > _MAX_EQUAL_FRAMES
        if is_deep and any(b.count(b[-2]) > _MAX_EQUAL_FRAMES for b in live if b[1:]):
            self.complete = False
        else:
            self._visit(call, live)

    def _leave(self, call: _Branches, live: _Branches) -> None:
        if live not in self._exits[call]:
            self._exits[call].add(live)
            for caller in self._callers[call]:
                self._return(live, *caller)

    def _returns_cleanly(self, live: _Branches) -> bool:
        """Whether there is one branch, and no symbol that both it and a caller could take."""
        (place, *inner), *others = live
        shared = self.stepper.tables.first_symbols(place.state) & self._after_return[place.state]
        return not (inner or others or shared)

    def run(self) -> None:
        stepper = self.stepper
        while self._pending and stepper.effort < _MAX_EFFORT:
            call, live = self._pending.popleft()
            if call and any(all(map(stepper.can_return, branch)) for branch in live):
                if not self._returns_cleanly(live):
                    self._leave(call, live)
                    continue
                self._leave(call, _RETURNED)
            for after in stepper.successors(live):
                self._arrive(call, after)
        self.complete &= not (self._pending or stepper.counts_differ)


@collector_paused()
def sizing_of(image: bytes, nesting: int = DEFAULT_NESTING) -> Sizing:
    """A recursive grammar gets `nesting`, and the frames that hold its largest set of keys."""
    sections = GRAMMAR_IMAGE.parse(image, "The grammar")
    tables = Tables(sections)
    deepest = _deepest_stack(tables)
    cells = max((gate.cells for gate in tables.gates.values()), default=0)
    depth = max(nesting + cells, tables.least_nesting) if deepest is None else max(deepest, 1)
    search = _Search(tables)
    search.run()
    lookback = int.from_bytes(sections.get("LAZY", b"")[6:8], "little")
    return Sizing(depth, deepest is None, search.stepper.alternatives, search.complete, lookback)
