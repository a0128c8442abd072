"""Lays an automaton out as an image, which firmware/core/grammar/automaton.h mirrors."""

import enum
import itertools
import struct
from collections.abc import Iterable, Mapping

from tokmote.formats.image import ImageKind, words
from tokmote.grammar.automaton import Automaton, State, build_automata
from tokmote.grammar.key_sets import key_sections
from tokmote.grammar.literals import number_states
from tokmote.grammar.lookahead import procedure_starts, stack_needs
from tokmote.grammar.rules import Rules, Tokens, TooLargeError
from tokmote.regex.ranges import bounds, union
from tokmote.support.garbage import collector_paused

GRAMMAR_IMAGE = ImageKind(
    name="grammar image",
    magic=b"TKMG",
    version=1,
    required=frozenset({"HEAD", "STAT", "EDGE"}),
    remedy="Make one with `tokmote grammar`.",
)

_MAX_EDGES = 0xFFFF
_MAX_RANGES = 0xFF
_MAX_OPERAND = 0x3FFF
_MAX_NEED = 0x7F
_HIDES_CONTROL = 0x1

TAIL_CALL = 0xFFFF


class Link(enum.IntEnum):
    RETURN = 0
    AGAIN = 1
    CALL = 2
    TOKEN = 3

    def edge(self, operand: int = 0, target: int = 0) -> int:
        return operand | self << 14 | target << 16


def _links(
    state: State, set_numbers: Mapping[Tokens, int], numbers: Mapping[int, int]
) -> list[int]:
    links = [Link.TOKEN.edge(set_numbers[tokens], numbers[to]) for tokens, to in state.tokens]
    links += [Link.CALL.edge(p, TAIL_CALL if to is None else numbers[to]) for p, to in state.calls]
    links += map(Link.AGAIN.edge, state.rounds)
    return [*links, Link.RETURN.edge()] if state.returns else links


def _automaton_sections(automaton: Automaton, sets: list[Tokens]) -> dict[str, bytes] | None:
    """The sections that hold an automaton, or None if some field would overflow."""
    needs = stack_needs(automaton)
    numbering = number_states(automaton, needs.of_states)
    if numbering is None or max(len(automaton.procedures), len(sets)) > _MAX_OPERAND:
        return None
    set_numbers = {tokens: number for number, tokens in enumerate(sets, start=1)}
    numbers = numbering.numbers
    states: list[int] = []
    edges: list[int] = []
    for state, need in ((automaton.states[old], needs.of_states[old]) for old in numbering.tabled):
        links = _links(state, set_numbers, numbers)
        plain = not links and all(a[1] < b[0] for a, b in itertools.pairwise(state.ranges))
        plain = plain and not any(automaton.states[to].gate for _, _, to in state.ranges)
        states.append(len(edges) | len(state.ranges) << 16 | need << 24 | plain << 31)
        edges += [low | high << 8 | numbers[to] << 16 for low, high, to in state.ranges] + links
        if len(edges) > _MAX_EDGES or len(state.ranges) > _MAX_RANGES or need > _MAX_NEED:
            return None
    return {
        "STAT": words([*states, len(edges)]),
        "EDGE": words(edges),
        "LITS": numbering.literals,
        "PROC": _procedure_section(automaton, numbers),
        **key_sections(automaton.key_sets, numbering.gates, needs.of_keys, numbers),
    }


def _procedure_section(automaton: Automaton, numbers: Mapping[int, int]) -> bytes:
    return b"".join(
        struct.pack("<4H", numbers[each.entry], starts.with_token, each.least, each.most or 0)
        + starts.byte_mask.to_bytes(32, "little")
        for each, starts in zip(automaton.procedures, procedure_starts(automaton), strict=True)
    )


def _set_sections(sets: list[Tokens]) -> dict[str, bytes]:
    """The sets of tokens. Set 0 has every id that any rule names, used or not, as in llama.cpp."""
    named = Tokens(union(span for tokens in sets for span in tokens.ids), negated=False)
    flips = [sorted(set(bounds(s.ids)) ^ ({0} if s.negated else set())) for s in (named, *sets)]
    return {
        "SETS": words(itertools.accumulate(map(len, flips), initial=0)),
        "BNDS": words(itertools.chain.from_iterable(flips)),
    }


@collector_paused()
def write_image(
    rules: Rules,
    vocab_checksum: int,
    trigger_sections: Mapping[str, bytes],
    markers: Iterable[int] | None = None,
) -> bytes:
    """Compile `rules` into a grammar image.

    Only a lazy grammar has trigger sections. With `markers`, no other control token matches.
    """
    sets = [node for node in rules.nodes if isinstance(node, Tokens)]
    for automaton in build_automata(rules):
        if tables := _automaton_sections(automaton, sets):
            sections = {
                "HEAD": words([vocab_checksum, 0, 0 if markers is None else _HIDES_CONTROL]),
                **tables,
                **(_set_sections(sets) if sets else {}),
                "MARK": words(sorted(markers or ())),
                **trigger_sections,
            }
            kept = {
                tag: data for tag, data in sections.items() if data or tag in GRAMMAR_IMAGE.required
            }
            return GRAMMAR_IMAGE.build(kept)
    raise TooLargeError
