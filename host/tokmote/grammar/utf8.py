"""Sets of code points as sequences of byte ranges."""

from collections.abc import Iterator

from tokmote.regex.ranges import MAX_CODE_POINT, Range, Ranges

# The code points that UTF-8 can hold, split where its length changes.
_BANDS = ((0, 0x7F), (0x80, 0x7FF), (0x800, 0xD7FF), (0xE000, 0xFFFF), (0x10000, MAX_CODE_POINT))
_TAIL: Range = (0x80, 0xBF)


def _between(low: bytes, high: bytes) -> Iterator[tuple[Range, ...]]:
    """The encodings from `low` to `high`, which have the same length."""
    if not low:
        yield ()
        return
    first, last, tail = low[0], high[0], len(low) - 1
    lowest, highest = bytes([_TAIL[0]] * tail), bytes([_TAIL[1]] * tail)
    if first == last:
        yield from (((first, first), *rest) for rest in _between(low[1:], high[1:]))
        return
    if low[1:] != lowest:
        yield from _between(low, low[:1] + highest)
        first += 1
    if high[1:] != highest:
        yield from _between(high[:1] + lowest, high)
        last -= 1
    if first <= last:
        yield ((first, last), *[_TAIL] * tail)


def byte_sequences(code_points: Ranges) -> Iterator[tuple[Range, ...]]:
    """Sequences that together match exactly the valid encodings of `code_points`."""
    for low, high in code_points:
        for band_low, band_high in _BANDS:
            if (first := max(low, band_low)) <= (last := min(high, band_high)):
                yield from _between(chr(first).encode(), chr(last).encode())
