"""Sets of integers, as sorted, disjoint, inclusive ranges."""

import bisect
import collections
import itertools
from collections.abc import Iterable

Range = tuple[int, int]
Ranges = tuple[Range, ...]

MAX_CODE_POINT = 0x10FFFF
ANY_CHARACTER: Ranges = ((0, MAX_CODE_POINT),)
ANY_BYTE: Ranges = ((0, 0xFF),)
ASCII: Ranges = ((0, 0x7F),)
NON_ASCII: Ranges = ((0x80, MAX_CODE_POINT),)


def union(ranges: Iterable[Range]) -> Ranges:
    """Sort and join `ranges`, dropping the empty ones."""
    joined: list[Range] = []
    for low, high in sorted(ranges):
        if low > high:
            continue
        if joined and low <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        else:
            joined.append((low, high))
    return tuple(joined)


def complement(ranges: Ranges) -> Ranges:
    """The code points that are not in `ranges`."""
    lows = [0, *(high + 1 for _, high in ranges)]
    highs = [*(min(low - 1, MAX_CODE_POINT) for low, _ in ranges), MAX_CODE_POINT]
    return union(zip(lows, highs, strict=True))


def intersection(left: Ranges, right: Ranges) -> Ranges:
    common, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        low, high = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if low <= high:
            common.append((low, high))
        i, j = (i + 1, j) if left[i][1] == high else (i, j + 1)
    return tuple(common)


def contains(ranges: Ranges, value: int) -> bool:
    index = bisect.bisect_right(ranges, value, key=lambda span: span[0])
    return index > 0 and value <= ranges[index - 1][1]


def partition(sets: Iterable[Ranges]) -> list[Ranges]:
    """All code points, in the classes that none of `sets` tells apart."""
    flips = collections.defaultdict(int, {0: 0, MAX_CODE_POINT + 1: 0})  # a bit for each set
    for number, ranges in enumerate(set(sets)):
        for bound in bounds(ranges):
            flips[bound] ^= 1 << number
    classes, inside = collections.defaultdict(list), 0
    for low, end in itertools.pairwise(sorted(flips)):
        inside ^= flips[low]
        classes[inside].append((low, end - 1))
    return [union(spans) for spans in classes.values()]


def of_characters(characters: str) -> Ranges:
    return union((ord(character), ord(character)) for character in characters)


def bounds(ranges: Ranges) -> list[int]:
    """The ascending values at which membership flips."""
    return [bound for low, high in ranges for bound in (low, high + 1)]
