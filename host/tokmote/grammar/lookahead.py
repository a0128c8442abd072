"""What the device must know ahead: how a procedure can start, and the frames needed to finish."""

import collections
import graphlib
from collections.abc import Iterator
from dataclasses import dataclass

from tokmote.grammar.automaton import Automaton, State
from tokmote.grammar.key_sets import GateKind, Way


@dataclass(frozen=True)
class Starts:
    """How a procedure can begin."""

    byte_mask: int
    with_token: bool


def procedure_starts(automaton: Automaton) -> list[Starts]:
    entries = [automaton.states[procedure.entry] for procedure in automaton.procedures]
    entries = [automaton.states[each.gate.target] if each.gate else each for each in entries]
    callees = {i: [callee for callee, _ in entry.calls] for i, entry in enumerate(entries)}
    starts: dict[int, Starts] = {}
    for index in graphlib.TopologicalSorter(callees).static_order():
        mask, with_token = 0, bool(entries[index].tokens)
        for low, high, _ in entries[index].ranges:
            mask |= (2 << high) - (1 << low)
        for callee in callees[index]:
            mask |= starts[callee].byte_mask
            with_token |= starts[callee].with_token
        starts[index] = Starts(mask, with_token)
    return [starts[index] for index in range(len(entries))]


@dataclass(frozen=True)
class Needs:
    """The fewest further frames with which something can be finished."""

    of_states: list[int]  # the procedure, from each state
    of_keys: list[dict[int, int]]  # in each key set, the member of each key


def _ways_to_finish(automaton: Automaton, state: State) -> Iterator[Way]:
    """The ways to finish a procedure from `state`, other than through its byte ranges."""
    if gate := state.gate:
        opens = gate.kind == GateKind.OPEN
        yield [(gate.target, automaton.key_sets[gate.key_set].cells if opens else 0)]
    yield from ([(to, 0)] for _, to in state.tokens)
    for callee, target in state.calls:
        entry = automaton.procedures[callee].entry
        yield [(entry, 0)] if target is None else [(entry, 1), (target, 0)]


class _NeedSolver:
    """Lowers each state's need, from unknown, until none changes."""

    def __init__(self, automaton: Automaton) -> None:
        self.needs: dict[int, int] = {}
        self._changed: collections.deque[int] = collections.deque()
        self._ways_using: dict[int, list[tuple[int, Way]]] = collections.defaultdict(list)
        self._sources: dict[int, list[int]] = collections.defaultdict(list)  # by a byte range
        # The first state of a key set needs enough for the whole object, not just for one member.
        firsts = {key_set.first_state for key_set in automaton.key_sets}
        for number, state in enumerate(automaton.states):
            self.lower(number, 0 if state.returns or state.rounds else None)
            if number in firsts:
                continue
            for _, _, target in state.ranges:
                self._sources[target].append(number)
            for way in _ways_to_finish(automaton, state):
                for used, _ in way:
                    self._ways_using[used].append((number, way))

    def need_of(self, way: Way) -> int | None:
        if all(used in self.needs for used, _ in way):
            return max(self.needs[used] + extra for used, extra in way)
        return None

    def lower(self, state: int, need: int | None) -> None:
        if need is not None and need < self.needs.get(state, need + 1):
            self.needs[state] = need
            self._changed.append(state)

    def propagate(self) -> bool:
        """Pass each lowered need on to the states that depend on it. Returns if there was any."""
        had_changes = bool(self._changed)
        while self._changed:
            changed = self._changed.popleft()
            for state in self._sources.get(changed, ()):
                self.lower(state, self.needs[changed])
            for state, way in self._ways_using.get(changed, ()):
                self.lower(state, self.need_of(way))
        return had_changes


def stack_needs(automaton: Automaton) -> Needs:
    """The frames that each state and each key needs.

    A state that can never finish needs none, since endless text is legal, as in llama.cpp.
    """
    solver = _NeedSolver(automaton)
    key_needs: list[dict[int, int]] = [{} for _ in automaton.key_sets]
    while solver.propagate():
        for key_set, known in zip(automaton.key_sets, key_needs, strict=True):
            found = ((key, solver.need_of(way)) for key, way in key_set.ways.items())
            known.update((key, need) for key, need in found if need is not None)
            solver.lower(key_set.first_state, key_set.need(known))
    return Needs([solver.needs.get(state, 0) for state in range(len(automaton.states))], key_needs)
