"""Stores each state that takes just one byte as that byte. automaton.h has the layout."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokmote.grammar.automaton import Automaton, State
from tokmote.grammar.key_sets import Gate, GateKind

_RUN_END = 0xFF  # never in UTF-8
_RUN_END_SIZE = 3  # that byte, and the next state as two digits in base 255
_MAX_TARGET = _RUN_END * _RUN_END - 1


@dataclass(frozen=True)
class Numbering:
    tabled: list[int]  # the states that keep their edges, in their new order
    numbers: dict[int, int]  # the new number of every state
    literals: bytes
    gates: list[Gate]  # which are numbered last


def _is_literal(state: State, states: list[State]) -> bool:
    if len(state.ranges) != 1 or state.tokens or state.calls or state.returns or state.rounds:
        return False
    low, high, target = state.ranges[0]
    return low == high and not states[target].gate


def _find_literals(automaton: Automaton, needs: list[int]) -> set[int]:
    """The states to store as one byte.

    That leaves no room for the frames needed to finish. So a state that needs some is a literal
    only where the need has just been checked: after another literal, or after a key's gate.
    """
    states = automaton.states
    entered = {0, *(procedure.entry for procedure in automaton.procedures)}
    literals = {number for number, state in enumerate(states) if _is_literal(state, states)}
    for number, state in enumerate(states):
        if state.gate and state.gate.kind == GateKind.OPEN:
            entered.add(state.gate.target)
        elif number not in literals:
            entered.update(target for _, _, target in state.ranges)
            entered.update(target or 0 for _, target in (*state.tokens, *state.calls))
    return {number for number in literals if number and not (needs[number] and number in entered)}


def _runs(automaton: Automaton, literals: set[int]) -> Iterator[list[int]]:
    """Chains of literal states in which each leads to the next. Every state is in one."""
    waiting = set(literals)
    for state in sorted(literals):
        run = []
        while state in waiting:
            waiting.remove(state)
            run.append(state)
            state = automaton.states[state].ranges[0][2]
        if run:
            yield run


def number_states(automaton: Automaton, needs: list[int]) -> Numbering | None:
    """Give the states the numbers that they have in an image. None if there are too many."""
    literals = _find_literals(automaton, needs)
    gates = {number: state.gate for number, state in enumerate(automaton.states) if state.gate}
    tabled = [n for n in range(len(automaton.states)) if n not in literals and n not in gates]
    numbers = {state: number for number, state in enumerate(tabled)}
    runs, free = list(_runs(automaton, literals)), len(tabled)
    for run in runs:
        numbers.update({state: number for number, state in enumerate(run, free)})
        free += len(run) + _RUN_END_SIZE
    if free + len(gates) > _MAX_TARGET:
        return None
    first_gate = free - _RUN_END_SIZE if runs else free  # the last run's ending is no state
    numbers.update({gate: number for number, gate in enumerate(gates, first_gate)})
    stored = bytearray()
    for run in runs:
        edges = [automaton.states[state].ranges[0] for state in run]
        high, low = divmod(numbers[edges[-1][2]], _RUN_END)
        stored += bytes([*(byte for byte, _, _ in edges), _RUN_END, low, high])
    return Numbering(tabled, numbers, bytes(stored), list(gates.values()))


def literal_edges(stored: bytes, first: int) -> Iterator[tuple[int, int, int]]:
    """The range and the target of each state from `first`, as tkm_literal_edge() gives them."""
    for at, byte in enumerate(stored[:-_RUN_END_SIZE]):
        ends = stored[at + 1] == _RUN_END
        yield byte, byte, stored[at + 2] + _RUN_END * stored[at + 3] if ends else first + at + 1
