"""Rows of logits, in the types that hardware gives, and as the payloads of SAMPLE."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from tokmote.formats.image import words
from tokmote.formats.protocol import LOGIT_TYPES, ROW_HEADER, pack_varint
from tokmote.support import tensors, values
from tokmote.support.errors import InputError
from tokmote.support.values import Ids, Logits

_WORD = 4
_MAX_SCALE = 2.0**90  # so that no integer overflows a float32


@dataclass(frozen=True)
class Row:
    """A row of logits in its original type, with the scale that makes floats of integers."""

    raw: npt.NDArray[Any]  # little-endian; bfloat16 is held as its bits
    dtype: str = "float32"
    scale: float = 1.0
    zero_point: int = 0

    @classmethod
    def of(
        cls, row: object, dtype: object = None, scale: object = None, zero_point: object = None
    ) -> Self:
        """Check a caller's row. Floats wider than 32 bits are rounded."""
        row, dtype = tensors.as_row(row, dtype)
        array = _one_position(row)
        name = array.dtype.name
        if dtype is not None and (dtype != "bfloat16" or name not in ("uint16", "int16", dtype)):
            raise InputError(
                f"dtype is {dtype!r:.40} for a row of {name}. It is only for saying that 16-bit "
                "integers hold the bits of 'bfloat16'; leave it out otherwise."
            )
        if "bfloat16" in (name, dtype):
            bits = np.dtype(np.uint16).newbyteorder(array.dtype.byteorder)
            name, array = "bfloat16", array.view(bits)
        elif array.dtype.kind == "f" and name != "float16":
            with np.errstate(over="ignore"):
                name, array = "float32", array.astype(np.float32, copy=False)
        if name not in LOGIT_TYPES:
            raise InputError(f"The row holds {name}. Convert it to: {', '.join(LOGIT_TYPES)}.")
        raw = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return cls(raw, name, *_quantisation(name, scale, zero_point))

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, chosen: Ids | slice) -> Self:
        return replace(self, raw=self.raw[chosen])

    @functools.cached_property
    def logits(self) -> Logits:
        """The floats that the device ranks, before any soft cap."""
        if self.dtype == "bfloat16":
            return (self.raw.astype(np.uint32) << 16).view(np.float32)
        floats = self.raw.astype(np.float32, copy=False)
        if self.raw.dtype.kind == "f":
            return floats
        return (floats - np.float32(self.zero_point)) * np.float32(self.scale)

    def header(self, bound: float) -> bytes:
        """Return the header of the row's first frame. For `bound`, see Pairs."""
        return ROW_HEADER.pack(LOGIT_TYPES.index(self.dtype), self.scale, self.zero_point, bound)


def _one_position(row: object) -> npt.NDArray[Any]:
    """Return `row` as a flat array. It may have leading dimensions of size 1, as a batch does."""
    try:
        array = np.asarray(row)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The row is not an array ({error}). Pass a numpy array.") from error
    if array.ndim == 0 or array.size != array.shape[-1]:
        raise InputError(f"The row has shape {array.shape}. Pass the logits of one position.")
    return array.reshape(-1)


def _quantisation(dtype: str, scale: object, zero_point: object) -> tuple[float, int]:
    factor = 1.0 if scale is None else values.real_number("scale", scale)
    zero = 0 if zero_point is None else values.whole_number("zero_point", zero_point)
    if "float" in dtype and (factor, zero) != (1, 0):
        raise InputError(
            f"The row holds {dtype}, which has no scale or zero_point. Leave them out."
        )
    if not 0 < factor <= _MAX_SCALE:
        raise InputError(f"scale is {scale}. Use a number above 0, and at most 2**90.")
    if not -(1 << 31) <= zero < 1 << 31:
        raise InputError(f"zero_point is {zero}. Use one that fits in an int32.")
    return factor, zero


@dataclass(frozen=True)
class Pairs:
    """A sparse row: some ids and their logits."""

    ids: Ids  # ascending
    row: Row  # of just those
    bound: float  # no logit that is left out, and that the grammar allows, exceeds it


def best_pairs(row: Row, pool: Ids | None, depth: int, required: Ids | None) -> Pairs:
    """Return a sparse row of about `depth` of the best logits, and those of the ids `required`.

    The best are taken from among the ids in `pool`, or from the whole row if that is None.
    """
    logits = row.logits if pool is None else row.logits[pool]
    bound = -np.inf
    if depth < len(logits):
        valid = np.where(logits < np.inf, logits, -np.inf)
        # A masked row is mostly its lowest value, and partition() is slow on so many ties.
        bound = float(valid.min())
        if depth < len(higher := valid[valid > bound]):
            bound = float(np.partition(higher, -depth - 1)[-depth - 1])
    best = np.flatnonzero(~(logits <= bound))  # with any NaN, for the device to refuse
    ids = best if pool is None else pool[best]
    if required is not None:
        ids = np.union1d(ids, required)
    return Pairs(ids, row[ids], bound)


def without_header(payloads: list[bytes]) -> list[bytes]:
    """Return a row's frames for a further pass, which has no header of its own."""
    return [payloads[0][ROW_HEADER.size :], *payloads[1:]]


def dense_payloads(row: Row, room: int) -> list[bytes]:
    """Return the frames of a whole row, of at most `room` bytes each."""
    raw = row.raw
    count = (room - ROW_HEADER.size - _WORD) // raw.itemsize
    payloads = [words([at]) + raw[at : at + count].tobytes() for at in range(0, len(raw), count)]
    return [row.header(0.0) + payloads[0], *payloads[1:]]


def sparse_payloads(pairs: Pairs, room: int) -> list[bytes]:
    """Return a sparse row's frames. Each logit follows a varint of the ids skipped before it."""
    payloads = [bytearray(pairs.row.header(pairs.bound) + words([0]))]
    data, size = pairs.row.raw.tobytes(), pairs.row.raw.itemsize
    expected = 0
    for index, token in enumerate(pairs.ids.tolist()):
        pair = pack_varint(token - expected) + data[index * size : (index + 1) * size]
        if len(payloads[-1]) + len(pair) > room:
            payloads.append(bytearray(words([expected])))
        payloads[-1] += pair
        expected = token + 1
    return [bytes(payload) for payload in payloads]
