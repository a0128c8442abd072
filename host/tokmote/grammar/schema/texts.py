"""Rules for the texts of an automaton, within bounds on their length."""

import collections
import contextlib
import math
from collections.abc import Callable

from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.rules import Reference, Rules
from tokmote.regex.dfa import Dfa
from tokmote.regex.program import TooComplexError
from tokmote.regex.ranges import MAX_CODE_POINT, Ranges

# Writes one character of a class.
Speller = Callable[[Ranges], int]

_MAX_UNROLLED = 8  # optional characters; more are counted
_MAX_PLACES = 8192  # pairs of a state and a length, up to the minimum length

# A grammar with this many states gives up some speed for size, in its larger automata.
_MANY_STATES = 1000
_FEW_EDGES = 16


def most_rounds(most: int | float) -> int | None:
    """A maximum as the device counts it: None for no limit, and otherwise at most MAX_ROUNDS."""
    return None if most == math.inf else int(min(most, MAX_ROUNDS))


def _calling(rules: Rules, spell: Speller) -> Speller:
    """`spell`, but calling each class beyond ASCII, since a copy takes some 200 bytes."""
    return lambda ranges: rules.call(spell(ranges)) if _is_wide(ranges) else spell(ranges)


def _is_wide(ranges: Ranges) -> bool:
    return ranges[-1][1] == MAX_CODE_POINT


def _graph(rules: Rules, dfa: Dfa, spell: Speller) -> int:
    """The texts of `dfa`, with a rule for each of its states."""
    wide = sum(_is_wide(ranges) for edges in dfa.edges for ranges, _ in edges)
    if wide > _FEW_EDGES and len(rules.inline) + len(dfa.edges) > _MANY_STATES:
        spell = _calling(rules, spell)
    names = [rules.declare("state") for _ in dfa.edges]
    rules.inline.update(names)
    for state, edges in enumerate(dfa.edges):
        ways = [rules.sequence([spell(c), rules.add(Reference(names[to]))]) for c, to in edges]
        stop = [rules.sequence(())] if state in dfa.accepting else []
        rules.bodies[names[state]] = rules.choice([*ways, *stop])
    return rules.add(Reference(names[0]))


class _Counted:
    """Follows an automaton for at most `most` characters, one round each.

    A round is allowed only while enough rounds are left to finish from where it leads, so there
    is one rule for each state and each such distance.
    """

    def __init__(self, rules: Rules, dfa: Dfa, spell: Speller, most: int) -> None:
        self.rules, self.dfa, self.most = rules, dfa, most
        distances = dfa.distances()
        self.names: dict[int, dict[int, str]] = collections.defaultdict(dict)
        for state, edges in enumerate(dfa.edges):
            for distance in sorted({distances[to] for _, to in edges if distances[to] < most}):
                self.names[state][distance] = rules.declare("round")
        for state, edges in enumerate(dfa.edges):
            for distance, name in self.names[state].items():
                rules.bodies[name] = rules.choice(
                    rules.sequence([spell(ranges), self.rest_from(to, again=True)])
                    for ranges, to in edges
                    if distances[to] == distance
                )

    def rest_from(self, state: int, *, again: bool = False) -> int:
        rounds = [
            self.rules.add(Reference(name, self.most - distance, again))
            for distance, name in self.names[state].items()
        ]
        stop = [self.rules.sequence(())] if state in self.dfa.accepting else []
        return self.rules.choice([*rounds, *stop])


def _spell_out_then_count(rules: Rules, dfa: Dfa, spell: Speller, least: int, most: int) -> int:
    """The first `least` characters get a rule for each state at each length."""
    counted = _Counted(rules, dfa, spell, most - least)
    layers = [{0}]
    for _ in range(least):
        layers.append({to for state in layers[-1] for _, to in dfa.edges[state]})
        if sum(map(len, layers)) > _MAX_PLACES:
            raise TooComplexError
    rests = {state: counted.rest_from(state) for state in layers.pop()}
    for layer in reversed(layers):
        rests = {
            state: rules.inlined(
                rules.choice(rules.sequence([spell(c), rests[to]]) for c, to in dfa.edges[state])
            )
            for state in sorted(layer)
        }
    return rests[0]


def texts_of(
    rules: Rules, dfa: Dfa, spell: Speller, least: int = 0, most: int | float = math.inf
) -> int:
    """The texts of `dfa` with `least` to `most` characters."""
    limit = most_rounds(most)
    if least > MAX_ROUNDS:
        raise TooComplexError
    if dfa.accepting and len(dfa.edges) == len(dfa.edges[0]) == 1:
        return rules.repeat(spell(dfa.edges[0][0][0]), least, limit)
    if limit is None:
        return _graph(rules, dfa.with_length(least, limit), spell)
    if limit - least <= _MAX_UNROLLED or dfa.is_acyclic:
        with contextlib.suppress(TooComplexError):
            return _graph(rules, dfa.with_length(least, limit), spell)
    return _spell_out_then_count(rules, dfa, spell, least, limit)
