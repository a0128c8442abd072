"""Builds the perfect hash that finds a token by its piece. The core reads it in lookup.c.

Pieces fall into small buckets. Each bucket has a pilot, a byte chosen so that its pieces land on
slots that no other piece has. A look-up therefore reads one pilot and one slot.
"""

from collections.abc import Collection, Sequence

import numpy as np
import numpy.typing as npt

from tokmote.formats.vocab_image import SLOT_HASH_BITS, SLOT_ID_SHIFT
from tokmote.support.errors import InputError
from tokmote.vocab.tables import Integers, pack_bits

_Words = npt.NDArray[np.uint32]

_PIECES_PER_BUCKET = 2
_SLOTS_PER_PIECE = (1.15, 1.2, 1.3, 1.5, 2.0)  # the first nearly always works
_PILOTS = 256
_FNV_BASIS, _FNV_PRIME = 0x811C9DC5, 0x01000193
_SPREAD = np.uint32(0x9E3779B1)


def _hashes(pieces: Sequence[bytes]) -> tuple[_Words, _Words]:
    """FNV-1a, and the sum of its states, which tells apart the pieces that it confuses."""
    text = np.frombuffer(b"".join(pieces), np.uint8)
    sizes = np.array([len(piece) for piece in pieces])
    starts = np.cumsum(sizes) - sizes
    last, total = np.full(len(pieces), _FNV_BASIS, np.uint32), np.zeros(len(pieces), np.uint32)
    going = np.arange(len(pieces))
    for offset in range(sizes.max()):
        going = going[sizes[going] > offset]
        last[going] = (last[going] ^ text[starts[going] + offset]) * np.uint32(_FNV_PRIME)
        total[going] += last[going]
    return last, total * _SPREAD


def _scaled(hashes: _Words, count: int) -> Integers:
    return hashes.astype(np.int64) * count >> 32


def _slots(last: _Words, total: _Words, pilots: _Words | int, count: int) -> Integers:
    return _scaled((last ^ total * np.uint32(pilots)) * _SPREAD, count)


def _choose_pilots(last: _Words, total: _Words, buckets: Integers, count: int) -> _Words | None:
    """For each piece, its bucket's pilot. Full buckets choose first, while most slots are free."""
    order = np.argsort(buckets, kind="stable")
    sizes = np.bincount(buckets)[buckets[order]]
    pilots, taken = np.zeros(len(last), np.uint32), np.zeros(count, bool)
    for size in np.unique(sizes)[::-1]:
        waiting = order[sizes == size].reshape(-1, size)
        for pilot in range(_PILOTS):
            wanted = _slots(last[waiting], total[waiting], pilot, count)
            fits = taken[wanted].sum(axis=1) == 0
            first_claim = np.zeros(wanted[fits].size, bool)
            first_claim[np.unique(wanted[fits], return_index=True)[1]] = True
            fits[fits] = first_claim.reshape(-1, size).all(axis=1)
            taken[wanted[fits]] = True
            pilots[waiting[fits]] = pilot
            if len(waiting := waiting[~fits]) == 0:
                break
        else:
            return None
    return pilots


def index_sections(
    pieces: Sequence[bytes], tokens: Sequence[int], mergeable: Collection[int]
) -> dict[str, bytes]:
    """The PILO and SLOT sections for `tokens`, whose pieces all differ."""
    last, total = _hashes([pieces[token] for token in tokens])
    bucket_pilots = np.zeros(len(tokens) // _PIECES_PER_BUCKET + 1, np.uint8)
    buckets = _scaled(total, len(bucket_pilots))
    entries = (
        np.array(tokens, np.int64) << SLOT_ID_SHIFT
        | np.array([token in mergeable for token in tokens], np.int64) << SLOT_HASH_BITS
        | last % (1 << SLOT_HASH_BITS)
    )
    for spare in _SLOTS_PER_PIECE:
        count = int(len(tokens) * spare) + 8
        if (pilots := _choose_pilots(last, total, buckets, count)) is not None:
            slots = np.full(count, entries[0])  # a look-up compares pieces, so any entry will do
            slots[_slots(last, total, pilots, count)] = entries
            bucket_pilots[buckets] = pilots
            return {"PILO": bucket_pilots.tobytes(), "SLOT": pack_bits(slots)}
    raise InputError("Too many tokens have the same hash. Repair the source.")
