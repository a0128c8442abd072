"""Overlaps pieces in one pool of text, in which each is still contiguous.

Most tokens are part of a longer one, and so take no room. The rest are chained wherever the end of
one is the start of another, longest overlap first: the greedy way to a short common superstring.
"""

import bisect
import collections
import itertools
from collections.abc import Sequence

_WINDOW = 32  # bounds the bytes that are compared at each position, and so the time and memory


def _first_with_prefix(ascending: Sequence[bytes], prefix: bytes) -> bytes | None:
    index = bisect.bisect_left(ascending, prefix)
    found = index < len(ascending) and ascending[index].startswith(prefix)
    return ascending[index] if found else None


def _outermost(pieces: Sequence[bytes]) -> list[bytes]:
    """Return the pieces that no other holds."""
    pairs = itertools.pairwise([*sorted(set(pieces)), b""])
    leaves = [piece for piece, following in pairs if not following.startswith(piece)]
    tails = sorted({leaf[at : at + _WINDOW] for leaf in leaves for at in range(1, len(leaf))})
    return [leaf for leaf in leaves if _first_with_prefix(tails, leaf) is None]


def _chained(pieces: Sequence[bytes]) -> bytes:
    """Return a text that holds all of `pieces`, none of which is inside another."""
    links: dict[bytes, tuple[bytes, int]] = {}  # each piece's successor, and their overlap
    last_of = {piece: piece for piece in pieces}  # by the first piece of each chain
    first_of = dict(last_of)  # by the last piece of each chain
    for overlap in range(_WINDOW, 0, -1):
        starting = collections.defaultdict(list)
        for first in last_of:
            if len(first) > overlap:
                starting[first[:overlap]].append(first)
        for last in [last for last in first_of if len(last) > overlap]:
            candidates = starting.get(last[-overlap:], [])
            # A chain must not be linked to itself, so the next best may have to do.
            if others := [first for first in candidates[-2:] if first != first_of[last]]:
                candidates.pop(-1 if others[-1] == candidates[-1] else -2)
                links[last] = others[-1], overlap
                first, end = first_of.pop(last), last_of.pop(others[-1])
                last_of[first], first_of[end] = end, first
    pool = bytearray()
    for piece in last_of:
        pool += piece
        last = piece
        while last in links:
            last, overlap = links[last]
            pool += last[overlap:]
    return bytes(pool)


def pool_pieces(pieces: Sequence[bytes]) -> tuple[bytes, list[int]]:
    """Return the pool, and where each piece starts in it."""
    pool = _chained(_outermost(pieces))
    starts = {pool[at : at + _WINDOW]: at for at in range(len(pool))}
    windows = sorted(starts)
    found = (_first_with_prefix(windows, piece) for piece in pieces)
    return pool, [
        starts[window] if window else pool.index(piece)
        for piece, window in zip(pieces, found, strict=True)
    ]
