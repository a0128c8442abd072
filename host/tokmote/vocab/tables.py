"""Encodes and decodes the tables of a vocabulary image. See docs/formats.md."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from tokmote.formats.image import words
from tokmote.formats.vocab_image import PLACE_SIZE_BITS

Integers = npt.NDArray[np.int64]

_SPANS_PER_BASE = 32
_LONG_PLACE = (1 << PLACE_SIZE_BITS) - 1


def pack_bits(values: Sequence[int] | Integers) -> bytes:
    """Return a bit-packed array, whose entries are as wide as the largest value needs."""
    array = np.asarray(values, "<u4")
    bits = max(int(array.max(initial=0)).bit_length(), 1)
    digits = np.unpackbits(array.view(np.uint8).reshape(-1, 4), axis=1, bitorder="little")
    body = np.packbits(digits[:, :bits], bitorder="little").tobytes()
    return words([len(array), bits]) + body.ljust(4 * (len(array) * bits // 32 + 2), b"\0")


def unpack_bits(section: bytes) -> Integers:
    """Return the values of a table that `pack_bits` wrote."""
    count, bits = map(int, np.frombuffer(section, "<u4", 2))
    digits = np.unpackbits(np.frombuffer(section, np.uint8, offset=8), bitorder="little")
    values: Integers = digits[: count * bits].reshape(count, bits) @ (1 << np.arange(bits))
    return values


def pack_spans(lengths: Sequence[int] | Integers) -> bytes:
    """Return a table of where consecutive spans of these lengths start.

    Every 32nd start is a 32-bit base, and each start is a 16-bit offset from its base. That is
    enough for lengths of up to 2,048.
    """
    starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    bases = starts[::_SPANS_PER_BASE]
    deltas = starts - np.repeat(bases, _SPANS_PER_BASE)[: len(starts)]
    return words([len(lengths), *bases]) + np.asarray(deltas, "<u2").tobytes()


def unpack_spans(section: bytes) -> Integers:
    """Return the start of each span, and then the end of the last."""
    count = int.from_bytes(section[:4], "little")
    bases = np.frombuffer(section, "<u4", count // _SPANS_PER_BASE + 1, offset=4)
    deltas = np.frombuffer(section, "<u2", count + 1, offset=4 + bases.nbytes)
    starts: Integers = np.repeat(bases.astype(np.int64), _SPANS_PER_BASE)[: count + 1] + deltas
    return starts


def pack_places(starts: Sequence[int], sizes: Sequence[int]) -> bytes:
    """Return a table of spans that may overlap.

    An entry holds a start and a short size. For a long size it points to two entries at the end.
    """
    places = np.array([starts, sizes], np.int64).T
    is_long = places[:, 1] >= _LONG_PLACE
    extra = places[is_long].ravel()
    places[is_long, 0] = len(places) + np.arange(0, len(extra), 2)
    places[is_long, 1] = _LONG_PLACE
    return pack_bits(np.concatenate([places[:, 0] << PLACE_SIZE_BITS | places[:, 1], extra]))


def unpack_places(section: bytes, count: int) -> tuple[Integers, Integers]:
    """Return the starts and the ends of the `count` spans that `pack_places` wrote."""
    entries = unpack_bits(section)
    starts, sizes = entries[:count] >> PLACE_SIZE_BITS, entries[:count] & _LONG_PLACE
    is_long = sizes == _LONG_PLACE
    extra = starts[is_long]
    starts[is_long], sizes[is_long] = entries[extra], entries[extra + 1]
    return starts, starts + sizes


def pack_runs(keys: Integers, values: Sequence[int] | Integers, bits: int) -> bytes:
    """Run-length encode `values`: a word, `key << bits | value`, starts each run."""
    array = np.asarray(values, np.int64)
    changes = np.flatnonzero(np.diff(array, prepend=-1))
    return words(keys[changes] << bits | array[changes])


def unpack_runs(section: bytes, bits: int, count: int) -> Integers:
    """Return the value of every key below `count`, from a table that `pack_runs` wrote."""
    runs = np.frombuffer(section, "<u4").astype(np.int64)
    return np.repeat(runs % (1 << bits), np.diff(runs >> bits, append=count))


def pack_bitmap(members: set[int], size: int) -> bytes:
    """Return `size` bits, lowest first, with those of `members` set."""
    flags = np.zeros(size, bool)
    flags[list(members)] = True
    return np.packbits(flags, bitorder="little").tobytes()
