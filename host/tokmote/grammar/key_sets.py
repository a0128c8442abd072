"""The gates that let keys come in any order. firmware/core/grammar/key_set.h says how they work."""

import collections
import enum
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokmote.formats.image import words
from tokmote.grammar.rules import TooLargeError, Unordered

KEY_SET = struct.Struct("<6H")  # required, listed, least, most, cells and the cells' state

_KEYS_PER_WORD = 16
_MAX_ENTRIES = 0xFFFF

# States that must all be finished, each with the frames that are pushed first.
Way = Iterable[tuple[int, int]]


class GateKind(enum.IntEnum):
    ANY = 0
    TAKE = 1
    OPEN = 2


class Gate(NamedTuple):
    kind: GateKind
    key_set: int
    keys: frozenset[int]
    target: int


@dataclass
class KeySet:
    """The procedure of one `Unordered`. A key is the index of a member."""

    node: Unordered
    procedure: int
    first_state: int = 0
    cell_state: int = 0
    # For each key that can come, the `Way` to finish its member.
    ways: dict[int, set[tuple[int, int]]] = field(
        default_factory=lambda: collections.defaultdict(set)
    )

    @property
    def cells(self) -> int:
        """The frames that hold the seen keys that do not fit in a branch, and count repeats."""
        return (self.node.listed + 1) // _KEYS_PER_WORD + (self.node.most is not None)

    def need(self, key_needs: Mapping[int, int]) -> int | None:
        """The fewest frames for the whole object, from those of the keys that can be finished."""
        node = self.node
        required = [need for key, need in key_needs.items() if key < node.required]
        optional = sorted(need for key, need in key_needs.items() if key >= node.required)
        chosen = required + optional[: node.fewest_optional]
        return max(chosen) if len(chosen) == node.required + node.fewest_optional else None


def _lay_out(lists: Iterable[frozenset[int]]) -> tuple[list[int], dict[frozenset[int], int]]:
    """One table of keys, and where each list starts in it.

    The lists are those of a trie's nodes, so in the right order most are slices of the longest.
    """
    longest_first = sorted(set(lists), key=lambda keys: (-len(keys), sorted(keys)))
    path_of = collections.defaultdict(list)
    for index, keys in enumerate(longest_first):
        for key in keys:
            path_of[key].append(index)
    table = sorted(path_of, key=lambda key: (path_of[key], key))
    places = {key: place for place, key in enumerate(table)}
    starts = {}
    for keys in longest_first:
        starts[keys] = start = min((places[key] for key in keys), default=0)
        if keys != set(table[start : start + len(keys)]):
            starts[keys] = len(table)
            table += sorted(keys)
    return table, starts


def key_sections(
    key_sets: Sequence[KeySet],
    gates: Sequence[Gate],
    key_needs: Sequence[Mapping[int, int]],
    numbers: Mapping[int, int],
) -> dict[str, bytes]:
    """The image's sections for `gates`, in that order. `numbers` renumbers the states."""
    lists = collections.defaultdict(list)
    for gate in gates:
        lists[gate.key_set].append(gate.keys)
    entries: list[int] = []
    starts = []
    for index, needs in enumerate(key_needs):
        table, own = _lay_out(lists[index])
        starts.append({keys: len(entries) + start for keys, start in own.items()})
        entries += [key | needs.get(key, 0) << 16 for key in table]
    if len(entries) > _MAX_ENTRIES:
        raise TooLargeError
    gate_words = []
    for kind, key_set, keys, target in gates:
        gate_words.append(key_set | kind << 14 | numbers[target] << 16)
        gate_words.append(starts[key_set][keys] | len(keys) << 16)
    records = (
        KEY_SET.pack(
            *(each.node.required, each.node.listed, each.node.least, each.node.most or 0),
            *(each.cells, numbers[each.cell_state]),
        )
        for each in key_sets
    )
    return {"GATE": words(gate_words), "KEYS": words(entries), "KSET": b"".join(records)}
