"""Seeded noise that is the same on every platform and every version of numpy."""

import numpy as np

from tokmote.support.values import Logits

_LANE = 0xFFFF
_LANE_SHIFTS = (0, 16, 32, 48)
_SCALE = np.float32(3**0.5 / (_LANE + 1))


def bell_noise(seed: int, step: int, count: int) -> Logits:
    """Return values of mean 0 and deviation 1, in a bell curve.

    Each is the sum of the four 16-bit lanes of a SplitMix64 hash. That takes only integer
    arithmetic and one IEEE multiplication, so it is exact everywhere. Stored suites depend on these
    values.
    """
    start = np.uint64((seed << 32 | step) * 0xD1342543DE82EF95 % (1 << 64))
    hashes = start + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes = (hashes ^ hashes >> np.uint64(shift)) * np.uint64(factor)
    total = np.full(count, -2 * _LANE, np.int64)
    for shift in _LANE_SHIFTS:
        total += (hashes >> np.uint64(shift) & np.uint64(_LANE)).astype(np.int64)
    return total.astype(np.float32) * _SCALE
