"""Builds the automata of a grammar's procedures.

A continuation is what is left to match: a list of expressions, ending in a return. A state is
the set of moves that some continuations can make next. Equal continuations are one object, so
common endings, such as the tails of UTF-8 characters, share their states.
"""

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from tokmote.grammar import analysis
from tokmote.grammar.rules import (
    ROOT,
    Bytes,
    Choice,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Tokens,
    TooLargeError,
)
from tokmote.regex.ranges import bounds, contains

MAX_STATES = 0xFFFF

# How many moves the builder will examine. A grammar that needs more to become deterministic is
# built again with its choices left open, for the device to follow side by side.
_MAX_EFFORT = 600_000

_END = -1  # as an expression: the continuation is over
_NOT_COUNTED = -1

MAX_ROUNDS = 0x7FFE
_NEVER_MET = MAX_ROUNDS + 1  # as a minimum: only a return link ends the procedure

# An expression that reads something, or _END; and the continuation after it.
_Move = tuple[int, int]


@dataclass
class State:
    ranges: list[tuple[int, int, int]] = field(default_factory=list)  # low, high, target
    tokens: list[tuple[Tokens, int]] = field(default_factory=list)  # set, target
    calls: list[tuple[int, int | None]] = field(default_factory=list)  # procedure, target or tail
    returns: bool = False
    rounds: list[int] = field(default_factory=list)  # counted procedures that may follow a round


@dataclass(frozen=True)
class Procedure:
    entry: int
    least: int
    most: int | None


@dataclass(frozen=True)
class Automaton:
    states: list[State]  # the first is the start
    procedures: list[Procedure]


class _Builder:
    def __init__(self, rules: Rules, nullable: set[int], called: set[int], merge: bool) -> None:
        self.rules = rules
        self.nullable = nullable
        self.called = called
        self.merge = merge  # whether moves on one symbol lead to one state
        self.alphabet = ((0, 0xFF),) if rules.alphabet is None else rules.alphabet
        self.dead: set[int] = set()
        if rules.alphabet is not None:
            finishable = analysis.find_finishable(rules, rules.alphabet)
            self.dead = set(range(len(rules.nodes))) - finishable
        self.effort = 0
        self.cells: list[_Move] = []  # continuations, as (first expression, rest)
        self.cell_numbers: dict[_Move, int] = {}
        self.closures: dict[int, frozenset[_Move]] = {}
        self.move_sets: list[frozenset[_Move]] = []
        self.state_numbers: dict[frozenset[_Move], int] = {}
        self.procedures: list[Procedure] = []
        self.procedure_numbers: dict[Hashable, int] = {}
        self.plain_return = self.prepend(_END, _NOT_COUNTED)

    def spend(self, effort: int) -> None:
        self.effort += effort
        if self.effort > _MAX_EFFORT or len(self.move_sets) > MAX_STATES:
            raise TooLargeError

    def prepend(self, expression: int, rest: int) -> int:
        """The continuation `expression` then `rest`. After _END, `rest` is a procedure."""
        number = self.cell_numbers.setdefault((expression, rest), len(self.cells))
        if number == len(self.cells):
            self.cells.append((expression, rest))
        return number

    def expand(self, expression: int, rest: int) -> list[int]:
        """The continuations that take apart a compound expression."""
        match self.rules.nodes[expression]:
            case Sequence(parts):
                self.spend(len(parts))
                for part in reversed(parts):
                    rest = self.prepend(part, rest)
                return [rest]
            case Choice(parts):
                return [self.prepend(part, rest) for part in parts]
            case Repeat(body, least, most):
                fewer = self.rules.repeat(body, max(least - 1, 0), most and most - 1)
                once = self.prepend(body, rest if most == 1 else self.prepend(fewer, rest))
                return [once, rest] if least == 0 else [once]
            case Reference(name):
                return [self.prepend(self.rules.bodies[name], rest)]
            case _:
                raise AssertionError("only compound expressions expand")

    def closure(self, start: int) -> frozenset[_Move]:
        """The moves that a continuation can make next."""
        if start not in self.closures:
            moves = set()
            pending, seen = [start], {start}
            while pending:
                expression, rest = self.cells[pending.pop()]
                if expression in self.dead:
                    successors = []
                elif expression in self.called:
                    moves.add((expression, rest))
                    successors = [rest] if expression in self.nullable else []
                elif expression == _END or isinstance(self.rules.nodes[expression], Bytes | Tokens):
                    moves.add((expression, rest))
                    successors = []
                else:
                    successors = self.expand(expression, rest)
                pending += [successor for successor in successors if successor not in seen]
                seen.update(successors)
                self.spend(1)
            self.closures[start] = frozenset(moves)
        return self.closures[start]

    def state_of(self, moves: frozenset[_Move]) -> int:
        number = self.state_numbers.setdefault(moves, len(self.move_sets))
        if number == len(self.move_sets):
            self.move_sets.append(moves)
        return number

    def successors(self, continuations: Iterable[int]) -> list[frozenset[_Move]]:
        closures = [self.closure(continuation) for continuation in continuations]
        self.spend(sum(map(len, closures)))
        if self.merge and len(closures) > 1:
            return [frozenset().union(*closures)]
        return list(dict.fromkeys(closures))

    def procedure_of(self, expression: int) -> int:
        """A procedure matches its expression except for empty text, which callers skip."""
        node = self.rules.nodes[expression]
        key = (node.name, node.most) if isinstance(node, Reference) else expression
        if key not in self.procedure_numbers:
            number = self.procedure_numbers[key] = len(self.procedures)
            if isinstance(node, Repeat):
                start = self.prepend(node.body, self.prepend(_END, number))
                counts = 1 if expression in self.nullable else node.least, node.most
            else:
                (start,) = self.expand(expression, self.plain_return)
                counts = (
                    (_NEVER_MET, node.most) if isinstance(node, Reference) and node.most else (1, 1)
                )
            reading = frozenset(move for move in self.closure(start) if move[0] != _END)
            self.procedures.append(Procedure(self.state_of(reading), *counts))
        return self.procedure_numbers[key]

    def byte_ranges(self, tests: list[tuple[Bytes, list[int]]]) -> list[tuple[int, int, int]]:
        cuts = sorted(
            {cut for test, _ in tests for cut in (test.low, test.high + 1)}.union(
                bounds(self.alphabet)
            )
        )
        by_target: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
        for low, end in itertools.pairwise(cuts):
            rests = [
                rest for test, rests in tests if test.low <= low <= test.high for rest in rests
            ]
            if not rests or not contains(self.alphabet, low):
                continue
            for target in map(self.state_of, self.successors(rests)):
                spans = by_target[target]
                joined = spans.pop()[0] if spans and spans[-1][1] == low - 1 else low
                spans.append((joined, end - 1))
        return sorted((*span, target) for target, spans in by_target.items() for span in spans)

    def build_state(self, moves: frozenset[_Move]) -> State:
        state = State()
        byte_tests = []
        only_returns = self.closure(self.plain_return)
        for expression, group in itertools.groupby(sorted(moves), key=lambda move: move[0]):
            rests = [rest for _, rest in group]
            node = self.rules.nodes[expression]
            if expression == _END:
                state.returns = rests == [_NOT_COUNTED]
                state.rounds += [] if state.returns else rests
            elif isinstance(node, Bytes):
                byte_tests.append((node, rests))
            elif isinstance(node, Tokens):
                state.tokens += [(node, self.state_of(after)) for after in self.successors(rests)]
            elif isinstance(node, Reference) and node.again:
                state.rounds.append(self.procedure_of(expression))
            else:
                procedure = self.procedure_of(expression)
                state.calls += [
                    (procedure, None if after == only_returns else self.state_of(after))
                    for after in self.successors(rests)
                ]
        state.ranges = self.byte_ranges(byte_tests)
        return state

    def build(self) -> Automaton:
        root = self.rules.add(Reference(ROOT))
        self.state_of(self.closure(self.prepend(root, self.plain_return)))
        return Automaton([self.build_state(moves) for moves in self.move_sets], self.procedures)


def build_automata(rules: Rules) -> Iterator[Automaton]:
    """Equivalent automata, the deterministic one first. Any that is too large is left out."""
    rules.add(Reference(ROOT))
    nullable = analysis.find_nullable(rules)
    analysis.refuse_left_recursion(rules, nullable)
    called = analysis.choose_procedures(rules)
    for merge in (True, False):
        try:
            yield _Builder(rules, nullable, called, merge).build()
        except TooLargeError:
            continue
