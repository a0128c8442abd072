"""Builds the automaton that firmware/core/grammar/trigger.c runs.

It is a DFA. As in a Pike VM, each state holds the NFA's threads that are still alive, in order of
preference. A thread's "age" is how many bytes back its replay would start. While that is a fixed
number it is part of the state. Inside a loop it becomes a "mark", which the device counts.
"""

import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tokmote.formats.image import words
from tokmote.formats.vocab_image import NO_TOKEN
from tokmote.grammar.lazy.matching import MAX_REPLAY, NfaState, Patterns
from tokmote.grammar.lazy.trigger import Pattern, over_bytes
from tokmote.regex import syntax
from tokmote.regex.ranges import bounds, contains, of_characters
from tokmote.support.errors import InputError

_MAX_MARKS = 8
_MAX_ENTRIES = 0xFFFF
_MAX_EFFORT = 1_500_000
_FROM_MARK = 0x8000  # added to a mark's index, wherever an age could stand
_UNLIMITED = 0xFFFFFFFF

_CLOSING_BYTE_SHIFT = 16
_FIRES, _REASONING, _MAY_END, _ANY_BYTE = (1 << bit for bit in range(24, 28))

# What may come before a required call or its reasoning.
LEADING_SPACE = syntax.Repeat(syntax.Characters(of_characters(" \n")), 0, 4)


@dataclass(frozen=True)
class Reasoning:
    opening: str
    closing: str
    closing_token: int | None
    budget: int | None
    interrupting: Sequence[Pattern]  # the triggers that fire inside the block


@dataclass(frozen=True)
class TriggerSpec:
    patterns: Sequence[Pattern]
    tokens: Sequence[int] = ()
    reasoning: Reasoning | None = None
    required: bool = False  # text that leads to neither a trigger nor the block is masked
    leading_space: syntax.Node = LEADING_SPACE  # if `required`, what may come before the block


_Thread = tuple[NfaState, int | None]  # and its age


@dataclass(frozen=True)
class _State:
    threads: tuple[_Thread, ...]
    at_start: bool = False
    closed: int | None = None  # in the reasoning block: how much of its closing tag has come
    in_prompt: bool = False


@dataclass
class _Edge:
    low: int
    high: int
    target: int
    sources: tuple[int, ...]


def _too_complex() -> InputError:
    return InputError("The triggers need too large an automaton. Use fewer or simpler patterns.")


def _entry(nfa_states: Sequence[NfaState]) -> _State:
    return _State(tuple((nfa_state, None) for nfa_state in nfa_states), at_start=True)


class _Builder:
    """Finds the DFA's states by subset construction. `cuts` divides the bytes into classes."""

    def __init__(self, spec: TriggerSpec) -> None:
        self.spec = spec
        self.patterns = patterns = Patterns()
        self.effort = 0
        triggers = [patterns.add_trigger(pattern) for pattern in spec.patterns]
        self.start = self.after_block = _entry(triggers)
        self.block = self.prompt = self.start
        self.opened = patterns.program.add(None)  # reached when the opening tag is complete
        self.closing = b""
        if reasoning := spec.reasoning:
            self.closing = reasoning.closing.encode()
            tag = over_bytes(syntax.literal(reasoning.opening))
            opens = patterns.compile(tag, self.opened, anywhere=True)
            self.prompt = replace(_entry([opens]), in_prompt=True)
            if spec.required:
                spaced = syntax.Sequence((spec.leading_space, tag))
                opens = patterns.compile(spaced, self.opened, anywhere=False)
            self.start = _entry([*triggers, opens])
            self.after_block = self.after_block if spec.required else self.start
            interrupting = [patterns.add_trigger(pattern) for pattern in reasoning.interrupting]
            self.block = replace(_entry(interrupting), closed=0)
        tests = (position.test for position in patterns.program.positions)
        edges = (bounds(test.ranges) for test in tests if isinstance(test, syntax.Characters))
        singles = (bound for byte in self.closing for bound in (byte, byte + 1))
        self.cuts = sorted({0, 0x100}.union(singles, *edges))

    def _advance(self, state: _State, byte: int) -> list[tuple[NfaState, int | None, bool]]:
        """The threads after `byte`, each with its age and whether that can stay a fixed number."""
        arrivals, seen = [], set()
        for nfa_state, age in state.threads:
            moves = self.patterns.closure(nfa_state, state.at_start).moves
            self.effort += len(moves) + 1
            for move in moves:
                if move.position in seen or not contains(move.ranges, byte):
                    continue
                seen.add(move.position)
                older = age if age is None or age >= _FROM_MARK else age + 1
                kept = (
                    (1 if move.marks else older)
                    if move.target in self.patterns.worth_marking
                    else None
                )
                fixed = not self.patterns.program.positions[move.position].in_loop
                arrivals.append((move.target, kept, fixed and (kept or 0) <= MAX_REPLAY))
                if move.target[0] == self.patterns.matched:
                    return arrivals  # it can no longer fail, so those after it cannot win
        return arrivals

    def _closed_after(self, closed: int, byte: int) -> int:
        text = self.closing[:closed] + bytes([byte])
        return next(n for n in range(len(text), -1, -1) if text.endswith(self.closing[:n]))

    def _matches(self, nfa_state: NfaState) -> bool:
        return self.patterns.closure(nfa_state, False).matches

    def step(self, state: _State, byte: int) -> tuple[_State, tuple[int, ...]] | None:
        """The next state, and where each of its marks comes from. The first is the one to fire."""
        arrivals = self._advance(state, byte)
        winners = [age for nfa_state, age, _ in arrivals if self._matches(nfa_state)]
        closed = None if state.closed is None or winners else self._closed_after(state.closed, byte)
        if closed == len(self.closing):
            return (self.prompt if state.in_prompt else self.after_block), ()
        if not winners and any(nfa_state[0] == self.opened for nfa_state, _, _ in arrivals):
            return (_State((), closed=0, in_prompt=True) if state.in_prompt else self.block), ()
        if not arrivals and closed is None and self.spec.required:
            return None
        sources = [age or 0 for age in winners[:1]]
        threads = []
        for nfa_state, age, fixed in arrivals:
            if age is not None and not fixed:
                sources += [] if age in sources else [age]
                age = _FROM_MARK + sources.index(age)
            threads.append((nfa_state, age))
        if len(sources) > _MAX_MARKS or self.effort > _MAX_EFFORT:
            raise _too_complex()
        return _State(tuple(threads), closed=closed, in_prompt=state.in_prompt), tuple(sources)

    def flags(self, state: _State, edges: list[_Edge]) -> int:
        fires = not state.at_start and any(
            self._matches(nfa_state) for nfa_state, _ in state.threads
        )
        flags = fires * _FIRES | (sum(e.high - e.low + 1 for e in edges) == 0x100) * _ANY_BYTE
        if state.closed is not None:
            return flags | _REASONING | self.closing[state.closed] << _CLOSING_BYTE_SHIFT
        return flags | (not self.spec.required) * _MAY_END

    def edges(self, state: _State, states: list[_State], numbers: dict[_State, int]) -> list[_Edge]:
        """The edges of `state`. Any new target is added to `states` and `numbers`."""
        edges: list[_Edge] = []
        for low, end in itertools.pairwise(self.cuts):
            if (stepped := self.step(state, low)) is None:
                continue
            if numbers.setdefault(stepped[0], len(states)) == len(states):
                states.append(stepped[0])
            edge = _Edge(low, end - 1, numbers[stepped[0]], stepped[1])
            if (
                edges
                and replace(edges[-1], low=low, high=end - 1) == edge
                and edges[-1].high == low - 1
            ):
                edges[-1].high = edge.high
            else:
                edges.append(edge)
        return edges


def compile_triggers(spec: TriggerSpec) -> dict[str, bytes]:
    """The sections that make a grammar lazy."""
    builder = _Builder(spec)
    entries = builder.start, builder.block, builder.prompt
    states = list(dict.fromkeys(entries))
    numbers = {state: number for number, state in enumerate(states)}
    state_words: list[int] = []
    packed_edges: list[bytes] = []
    sources: list[int] = []
    source_starts: dict[tuple[int, ...], int] = {}
    for state in states:
        edges = builder.edges(state, states, numbers)
        state_words.append(len(packed_edges) | builder.flags(state, edges))
        for edge in edges:
            if edge.sources not in source_starts:
                source_starts[edge.sources] = len(sources)
                sources += edge.sources
            if max(len(states), len(packed_edges) + 1, len(sources)) > _MAX_ENTRIES:
                raise _too_complex()
            marks = source_starts[edge.sources], len(edge.sources)
            packed_edges.append(struct.pack("<BBHHH", edge.low, edge.high, edge.target, *marks))
    budget = closing = None
    if spec.reasoning:
        budget, closing = spec.reasoning.budget, spec.reasoning.closing_token
    head = struct.pack("<4H", *map(numbers.__getitem__, entries), builder.patterns.lookback)
    return {
        "LAZY": head
        + words(
            [_UNLIMITED if budget is None else budget, NO_TOKEN if closing is None else closing]
        ),
        "WSTA": words([*state_words, len(packed_edges)]),
        "WEDG": b"".join(packed_edges),
        "WSRC": struct.pack(f"<{len(sources)}H", *sources),
        "WTOK": words(sorted(set(spec.tokens))),
    }
