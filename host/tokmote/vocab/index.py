"""Builds the perfect hash that finds a token by its piece. The core reads it in lookup.c.

A piece is a token's bytes. The scheme is hash-and-displace, as in PTHash: pieces fall into small
buckets, and each bucket has a pilot, a byte that is mixed into the hash and chosen so that the
bucket's pieces land on free slots. A look-up therefore reads one pilot and one slot.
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
_GOLDEN_RATIO = np.uint32(0x9E3779B1)


def _hashes(pieces: Sequence[bytes]) -> tuple[_Words, _Words]:
    """Return two hashes of each piece: FNV-1a, and the scrambled sum of FNV-1a's states.

    The second tells apart the pieces that collide in the first.
    """
    text = np.frombuffer(b"".join(pieces), np.uint8)
    sizes = np.array([len(piece) for piece in pieces])
    starts = np.cumsum(sizes) - sizes
    fnv, sums = np.full(len(pieces), _FNV_BASIS, np.uint32), np.zeros(len(pieces), np.uint32)
    unfinished = np.arange(len(pieces))
    for offset in range(sizes.max()):
        unfinished = unfinished[sizes[unfinished] > offset]
        next_bytes = text[starts[unfinished] + offset]
        fnv[unfinished] = (fnv[unfinished] ^ next_bytes) * np.uint32(_FNV_PRIME)
        sums[unfinished] += fnv[unfinished]
    return fnv, sums * _GOLDEN_RATIO


def _scaled(hashes: _Words, count: int) -> Integers:
    """Map 32-bit hashes onto `range(count)` by a multiply and a shift, with no division."""
    return hashes.astype(np.int64) * count >> 32


def _slots(fnv: _Words, sums: _Words, pilots: _Words | int, count: int) -> Integers:
    """Return the slot, of `count`, that each piece gets with these pilots."""
    return _scaled((fnv ^ sums * np.uint32(pilots)) * _GOLDEN_RATIO, count)


def _choose_pilots(fnv: _Words, sums: _Words, buckets: Integers, count: int) -> _Words | None:
    """Return each piece's pilot, or None if `count` slots are too few.

    The largest buckets choose first, while most slots are still free.
    """
    order = np.argsort(buckets, kind="stable")
    sizes = np.bincount(buckets)[buckets[order]]
    pilots, taken = np.zeros(len(fnv), np.uint32), np.zeros(count, bool)
    for size in np.unique(sizes)[::-1]:
        unplaced = order[sizes == size].reshape(-1, size)
        for pilot in range(_PILOTS):
            wanted = _slots(fnv[unplaced], sums[unplaced], pilot, count)
            fits = taken[wanted].sum(axis=1) == 0
            first_claim = np.zeros(wanted[fits].size, bool)
            first_claim[np.unique(wanted[fits], return_index=True)[1]] = True
            fits[fits] = first_claim.reshape(-1, size).all(axis=1)
            taken[wanted[fits]] = True
            pilots[unplaced[fits]] = pilot
            if len(unplaced := unplaced[~fits]) == 0:
                break
        else:
            return None
    return pilots


def index_sections(
    pieces: Sequence[bytes], tokens: Sequence[int], mergeable: Collection[int]
) -> dict[str, bytes]:
    """Return the PILO and SLOT sections for `tokens`, whose pieces must all differ."""
    fnv, sums = _hashes([pieces[token] for token in tokens])
    bucket_pilots = np.zeros(len(tokens) // _PIECES_PER_BUCKET + 1, np.uint8)
    buckets = _scaled(sums, len(bucket_pilots))
    entries = (
        np.array(tokens, np.int64) << SLOT_ID_SHIFT
        | np.array([token in mergeable for token in tokens], np.int64) << SLOT_HASH_BITS
        | fnv % (1 << SLOT_HASH_BITS)
    )
    for slots_per_piece in _SLOTS_PER_PIECE:
        count = int(len(tokens) * slots_per_piece) + 8
        if (pilots := _choose_pilots(fnv, sums, buckets, count)) is not None:
            # A look-up compares the piece itself, so an empty slot can hold any entry.
            slots = np.full(count, entries[0])
            slots[_slots(fnv, sums, pilots, count)] = entries
            bucket_pilots[buckets] = pilots
            return {"PILO": bucket_pilots.tobytes(), "SLOT": pack_bits(slots)}
    raise InputError("Too many tokens have the same hash. Repair the source.")
