"""Builds the automata of a grammar's procedures.

A continuation is what is left to match: a list of expressions, ending in a return. A state is
the set of moves that some continuations can make next. Equal continuations are one object, so
common endings, such as the tails of UTF-8 characters, share their states.

Where members come in any order, a continuation is tagged with its key for as long as the text
could still be that of another. An edge on which the tags narrow gets a gate. Once one key is left,
its gate marks it as seen and the tags are dropped, so that equal values share their states too.
"""

import bisect
import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tokmote.grammar import analysis
from tokmote.grammar.key_sets import Gate, GateKind, KeySet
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
    Unordered,
)
from tokmote.regex.ranges import bounds, contains

MAX_STATES = 0xFFFF

# How many moves the builder will examine. A grammar that needs more to become deterministic is
# built again with its choices left open, for the device to follow side by side.
_MAX_EFFORT = 600_000

_END = -1  # as an expression: the continuation is over
_GIVEN = -2  # as an expression: the continuation's moves are set by hand
_NOT_COUNTED = -1

MAX_ROUNDS = 0x7FFE
_NEVER_MET = MAX_ROUNDS + 1  # as a minimum: only a return link ends the procedure

# An expression that reads something, or _END; and the continuation after it.
_Move = tuple[int, int]
_Moves = frozenset[_Move]


class _Tag(NamedTuple):
    key_set: int
    keys: frozenset[int]  # one, or all of them in the text between two members
    in_member: bool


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
    def __init__(self, rules: Rules, nullable: set[int], called: set[int], merge: bool) -> None:
        self.rules = rules
        self.nullable = nullable
        self.called = called
        self.merge = merge  # whether moves on one symbol lead to one state
        self.alphabet = ((0, 0xFF),) if rules.alphabet is None else rules.alphabet
        self.alphabet_cuts = set(bounds(self.alphabet))
        self.spellable = [contains(self.alphabet, byte) for byte in range(0x100)]
        self.terminals = {
            n for n, node in enumerate(rules.nodes) if isinstance(node, Bytes | Tokens)
        }
        self.dead: set[int] = set()
        if rules.alphabet is not None:
            finishable = analysis.find_finishable(rules, rules.alphabet)
            self.dead = set(range(len(rules.nodes))) - finishable
        self.effort = 0
        self.cells: list[_Move] = []  # continuations, as (first expression, rest)
        self.cell_numbers: dict[_Move, int] = {}
        self.closures: dict[int, _Moves] = {}
        self.move_sets: list[_Moves | Gate] = []
        self.state_numbers: dict[_Moves | Gate, int] = {}
        self.key_sets: list[KeySet] = []
        self.tags: dict[int, tuple[_Tag, int]] = {}  # of a tagged continuation, and what it wraps
        self.tagged: dict[tuple[_Tag, int], int] = {}  # the reverse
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

    def given(self) -> int:
        """A new continuation, whose moves the caller puts in `closures`."""
        return self.prepend(_GIVEN, len(self.cells))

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

    def closure(self, start: int) -> _Moves:
        """The moves that a continuation can make next."""
        if start not in self.closures:
            moves: set[_Move] = set()
            pending, seen = [start], {start}
            while pending:
                expression, rest = cell = self.cells[continuation := pending.pop()]
                if expression in self.dead:
                    continue
                if expression in self.terminals or expression == _END:
                    moves.add(cell)
                elif expression == _GIVEN:
                    moves |= self.closures[continuation]
                elif expression in self.called:
                    moves.add(cell)
                    if expression in self.nullable and rest not in seen:
                        seen.add(rest)
                        pending.append(rest)
                else:
                    successors = self.expand(expression, rest)
                    pending += [successor for successor in successors if successor not in seen]
                    seen.update(successors)
            self.spend(len(seen))
            self.closures[start] = frozenset(moves)
        return self.closures[start]

    def state_of(self, moves: _Moves | Gate) -> int:
        number = self.state_numbers.setdefault(moves, len(self.move_sets))
        if number == len(self.move_sets):
            self.move_sets.append(moves)
        return number

    def merged(self, continuations: Iterable[int]) -> list[_Moves]:
        closures = [self.closure(continuation) for continuation in continuations]
        self.spend(sum(map(len, closures)))
        if self.merge and len(closures) > 1:
            return [frozenset().union(*closures)]
        return list(dict.fromkeys(closures))

    def tagged_moves(self, tag: _Tag, continuation: int) -> Iterator[_Move]:
        """The continuation's moves. Each gets `tag` unless it has one."""
        for expression, rest in self.closure(continuation):
            if rest in self.tags:
                yield expression, rest
                continue
            if (tag, rest) not in self.tagged:
                wrapper = self.tagged[tag, rest] = self.given()
                self.tags[wrapper] = tag, rest
            yield expression, self.tagged[tag, rest]

    def keys_of(self, moves: _Moves) -> frozenset[int] | None:
        """The keys that a state is choosing between; None if it can do anything else."""
        if any(expression == _END or rest not in self.tags for expression, rest in moves):
            return None
        return frozenset().union(*{self.tags[rest][0].keys for _, rest in moves})

    def gated(self, tagged: list[int], checked: frozenset[int] | None) -> Iterator[_Moves | Gate]:
        """Where tagged continuations lead. One of the `checked` keys is known to be allowed."""
        by_tag = collections.defaultdict(list)
        for continuation in tagged:
            tag, rest = self.tags[continuation]
            by_tag[tag].append(rest)
        number = next(iter(by_tag)).key_set
        key_set = self.key_sets[number]
        # A member that can end here, as 1 can beside 12, goes its own way.
        ending = _END, key_set.procedure
        ended = [t for t, rests in by_tag.items() if any(ending in self.closure(r) for r in rests)]
        taken = {tag: by_tag.pop(tag) for tag in ended}
        if len(by_tag) == 1 and next(iter(by_tag)).in_member:
            taken.update([by_tag.popitem()])
        for tag, rests in taken.items():
            for target in map(self.state_of, self.merged(rests)):
                key_set.ways[min(tag.keys)].add((target, 0))
                yield Gate(GateKind.TAKE, number, tag.keys, target)
        if by_tag:
            moves = frozenset(
                move
                for t, rests in by_tag.items()
                for r in rests
                for move in self.tagged_moves(t, r)
            )
            self.spend(len(moves))
            keys = frozenset().union(*(tag.keys for tag in by_tag))
            yield (
                moves if keys == checked else Gate(GateKind.ANY, number, keys, self.state_of(moves))
            )

    def successors(self, rests: list[int], checked: frozenset[int] | None) -> list[_Moves | Gate]:
        """Where the moves on one symbol lead. `checked` is as for `gated`."""
        if self.tags.keys().isdisjoint(rests):
            return [*self.merged(rests)]
        plain = [rest for rest in rests if rest not in self.tags]
        return [*self.merged(plain), *self.gated([r for r in rests if r in self.tags], checked)]

    def key_set_entry(self, node: Unordered, procedure: int) -> int:
        """Its procedure ends as a counted one does, but the gates say when the count is met."""
        number, key_set = len(self.key_sets), KeySet(node, procedure)
        self.key_sets.append(key_set)
        before_member, after_member = self.given(), self.given()
        usable = [key for key, member in enumerate(node.members) if member not in self.dead]
        self.closures[before_member] = frozenset(
            move
            for key in usable
            for move in self.tagged_moves(
                _Tag(number, frozenset({key}), in_member=True),
                self.prepend(node.members[key], after_member),
            )
        )
        onward = self.tagged_moves(
            _Tag(number, frozenset(usable), in_member=False),
            self.prepend(node.between, before_member),
        )
        self.closures[after_member] = frozenset({(_END, procedure), *onward})
        key_set.first_state = self.state_of(self.closures[before_member])
        if not key_set.cells:
            return key_set.first_state
        key_set.cell_state = self.state_of(self.closure(self.plain_return))
        return self.state_of(Gate(GateKind.OPEN, number, frozenset(), key_set.first_state))

    def note_call(self, procedure: int, rests: list[int]) -> None:
        """A key needs the frames of whatever is called before it is told from the others."""
        for tag in {self.tags[rest][0] for rest in rests if rest in self.tags}:
            for key in tag.keys:
                self.key_sets[tag.key_set].ways[key].add((self.procedures[procedure].entry, 1))

    def procedure_of(self, expression: int) -> int:
        """A procedure matches its expression except for empty text, which callers skip."""
        node = self.rules.nodes[expression]
        key = (node.name, node.most) if isinstance(node, Reference) else expression
        if key not in self.procedure_numbers:
            number = self.procedure_numbers[key] = len(self.procedures)
            if isinstance(node, Unordered):
                self.procedures.append(Procedure(self.key_set_entry(node, number), 1, 1))
                return number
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

    def byte_ranges(
        self, tests: list[tuple[Bytes, list[int]]], checked: frozenset[int] | None
    ) -> list[tuple[int, int, int]]:
        by_byte: dict[int, list[int]] = collections.defaultdict(
            list
        )  # for the first byte of each class
        cuts = sorted(self.alphabet_cuts.union(*((t.low, t.high + 1) for t, _ in tests)))
        for test, rests in tests:
            for low in cuts[bisect.bisect_left(cuts, test.low) : bisect.bisect(cuts, test.high)]:
                by_byte[low] += rests
        by_target: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
        for low, end in itertools.pairwise(cuts):
            if low not in by_byte or not self.spellable[low]:
                continue
            for target in map(self.state_of, self.successors(by_byte[low], checked)):
                spans = by_target[target]
                joined = spans.pop()[0] if spans and spans[-1][1] == low - 1 else low
                spans.append((joined, end - 1))
        return sorted((*span, target) for target, spans in by_target.items() for span in spans)

    def literal_state(self, expression: int, rest: int) -> State | None:
        """A shortcut for the commonest state, whose one move takes one byte of some text."""
        node = self.rules.nodes[expression] if expression in self.terminals else None
        if not isinstance(node, Bytes) or node.low != node.high or rest in self.tags:
            return None
        self.spend(len(after := self.closure(rest)))
        return State([(node.low, node.high, self.state_of(after))])

    def build_state(self, moves: _Moves | Gate) -> State:
        if isinstance(moves, Gate):
            return State(gate=moves)
        if len(moves) == 1 and (literal := self.literal_state(*min(moves))):
            return literal
        return self.general_state(moves)

    def general_state(self, moves: _Moves) -> State:
        state, checked = State(), self.keys_of(moves)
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
                state.tokens += [
                    (node, self.state_of(after)) for after in self.successors(rests, checked)
                ]
            elif isinstance(node, Reference) and node.again:
                state.rounds.append(self.procedure_of(expression))
            else:
                procedure = self.procedure_of(expression)
                self.note_call(procedure, rests)
                state.calls += [
                    (procedure, None if after == only_returns else self.state_of(after))
                    for after in self.successors(rests, checked)
                ]
        state.ranges = self.byte_ranges(byte_tests, checked)
        return state

    def build(self) -> Automaton:
        root = self.rules.add(Reference(ROOT))
        self.state_of(self.closure(self.prepend(root, self.plain_return)))
        states = [self.build_state(moves) for moves in self.move_sets]
        return Automaton(states, self.procedures, self.key_sets)


def build_automata(rules: Rules) -> Iterator[Automaton]:
    """Equivalent automata, the deterministic one first. Any that is too large is left out."""
    rules.add(Reference(ROOT))
    nullable = analysis.find_nullable(rules)
    analysis.refuse_left_recursion(rules, nullable)
    called = analysis.choose_procedures(rules)
    for merge in (True, False):
        builder = _Builder(rules, nullable, called, merge)
        try:
            yield builder.build()
        except TooLargeError:
            # With its choices left open, nearly every continuation would be a state of its own.
            if len(set(builder.closures.values())) > MAX_STATES:
                return
