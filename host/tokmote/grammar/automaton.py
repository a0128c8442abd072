"""Builds the automata of a grammar's procedures."""

import bisect
import collections
import contextlib
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from tokmote.grammar import analysis
from tokmote.grammar.continuations import END, MAX_STATES, NOT_COUNTED, Continuations, Moves
from tokmote.grammar.gating import Gating
from tokmote.grammar.key_sets import Gate, KeySet
from tokmote.grammar.rules import (
    ROOT,
    Bytes,
    Reference,
    Repeat,
    Rules,
    Tokens,
    TooLargeError,
    Unordered,
)
from tokmote.regex.ranges import ANY_BYTE, bounds, contains

MAX_ROUNDS = 0x7FFE
_NEVER_MET = MAX_ROUNDS + 1  # as a minimum: only a return link ends the procedure


@dataclass(slots=True)
class State:
    ranges: list[tuple[int, int, int]] = field(default_factory=list)  # low, high, target
    tokens: list[tuple[Tokens, int]] = field(default_factory=list)  # set, target
    calls: list[tuple[int, int | None]] = field(default_factory=list)  # procedure, target or tail
    returns: bool = False
    rounds: list[int] = field(default_factory=list)  # counted procedures that may follow a round
    gate: Gate | None = None  # if set, this is no state but a gate, and the rest is empty


@dataclass(frozen=True)
class Procedure:
    entry: int
    least: int
    most: int | None


@dataclass(frozen=True)
class Automaton:
    states: list[State]  # the first is the start
    procedures: list[Procedure]
    key_sets: list[KeySet]


class _Builder:
    """Gives each state its edges, which finds further states and procedures."""

    def __init__(self, graph: Continuations) -> None:
        self.rules, self.graph, self.gating = graph.rules, graph, Gating(graph)
        alphabet = ANY_BYTE if self.rules.alphabet is None else self.rules.alphabet
        self.alphabet_cuts = set(bounds(alphabet))
        self.spellable = [contains(alphabet, byte) for byte in range(0x100)]
        self.procedures: list[Procedure] = []
        self.procedure_numbers: dict[Hashable, int] = {}

    def procedure_of(self, expression: int) -> int:
        """The number of an expression's procedure, which is added if it is new.

        It matches all that the expression does but empty text, for which callers skip the call.
        """
        node = self.rules.nodes[expression]
        key = (node.name, node.most) if isinstance(node, Reference) else expression
        if key not in self.procedure_numbers:
            number = self.procedure_numbers[key] = len(self.procedures)
            if isinstance(node, Unordered):
                self.procedures.append(Procedure(self.gating.entry_of(node, number), 1, 1))
                return number
            if isinstance(node, Repeat):
                start = self.graph.prepend(node.body, self.graph.prepend(END, number))
                counts = 1 if expression in self.graph.nullable else node.least, node.most
            else:
                (start,) = self.graph.expand(expression, self.graph.plain_return)
                counts = (
                    (_NEVER_MET, node.most) if isinstance(node, Reference) and node.most else (1, 1)
                )
            reading = frozenset(move for move in self.graph.closure(start) if move[0] != END)
            self.procedures.append(Procedure(self.graph.state_of(reading), *counts))
        return self.procedure_numbers[key]

    def byte_ranges(
        self, tests: list[tuple[Bytes, list[int]]], checked: frozenset[int] | None
    ) -> list[tuple[int, int, int]]:
        """Cut the bytes into classes that pass the same tests, and find where each leads."""
        by_byte: dict[int, list[int]] = collections.defaultdict(list)
        cuts = sorted(self.alphabet_cuts.union(*((t.low, t.high + 1) for t, _ in tests)))
        for test, rests in tests:
            for low in cuts[bisect.bisect_left(cuts, test.low) : bisect.bisect(cuts, test.high)]:
                by_byte[low] += rests
        by_target: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
        for low, end in itertools.pairwise(cuts):
            if low not in by_byte or not self.spellable[low]:
                continue
            for target in map(self.graph.state_of, self.gating.successors(by_byte[low], checked)):
                spans = by_target[target]
                joined = spans.pop()[0] if spans and spans[-1][1] == low - 1 else low
                spans.append((joined, end - 1))
        return sorted((*span, target) for target, spans in by_target.items() for span in spans)

    def literal_state(self, expression: int, rest: int) -> State | None:
        """A shortcut for the commonest state, whose one move takes one byte of some text."""
        node = self.rules.nodes[expression] if expression in self.graph.terminals else None
        if not isinstance(node, Bytes) or node.low != node.high or rest in self.gating.tags:
            return None
        self.graph.spend(len(after := self.graph.closure(rest)))
        return State([(node.low, node.high, self.graph.state_of(after))])

    def build_state(self, moves: Moves | Gate) -> State:
        if isinstance(moves, Gate):
            return State(gate=moves)
        if len(moves) == 1 and (literal := self.literal_state(*min(moves))):
            return literal
        return self.general_state(moves)

    def general_state(self, moves: Moves) -> State:
        state, checked = State(), self.gating.keys_of(moves)
        byte_tests = []
        only_returns = self.graph.closure(self.graph.plain_return)
        for expression, group in itertools.groupby(sorted(moves), key=lambda move: move[0]):
            rests = [rest for _, rest in group]
            node = self.rules.nodes[expression]
            if expression == END:
                state.returns = rests == [NOT_COUNTED]
                state.rounds += [] if state.returns else rests
            elif isinstance(node, Bytes):
                byte_tests.append((node, rests))
            elif isinstance(node, Tokens):
                state.tokens += [
                    (node, self.graph.state_of(after))
                    for after in self.gating.successors(rests, checked)
                ]
            elif isinstance(node, Reference) and node.again:
                state.rounds.append(self.procedure_of(expression))
            else:
                procedure = self.procedure_of(expression)
                self.gating.note_call(self.procedures[procedure].entry, rests)
                state.calls += [
                    (procedure, None if after == only_returns else self.graph.state_of(after))
                    for after in self.gating.successors(rests, checked)
                ]
        state.ranges = self.byte_ranges(byte_tests, checked)
        return state

    def build(self) -> Automaton:
        root = self.rules.add(Reference(ROOT))
        self.graph.state_of(self.graph.closure(self.graph.prepend(root, self.graph.plain_return)))
        states = [self.build_state(moves) for moves in self.graph.move_sets]
        return Automaton(states, self.procedures, self.gating.key_sets)


def build_automata(rules: Rules) -> Iterator[Automaton]:
    """Equivalent automata, the deterministic one first. Any that is too large is left out."""
    rules.add(Reference(ROOT))
    nullable = analysis.find_nullable(rules)
    analysis.refuse_left_recursion(rules, nullable)
    called = analysis.choose_procedures(rules)
    for merge in (True, False):
        graph = Continuations(rules, nullable, called, merge)
        too_many = MAX_STATES
        with contextlib.suppress(TooLargeError):
            yield _Builder(graph).build()
            too_many = max(len(graph.move_sets), MAX_STATES // 2)
        # With its choices left open, nearly every continuation would be a state of its own. That
        # cannot help if they outnumber the states of a large automaton that has just been refused.
        if len(set(graph.closures.values())) > too_many:
            return
