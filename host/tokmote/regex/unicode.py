"""Unicode 15.1 properties, the version in llama.cpp's tables."""

import functools
import itertools

import unicodedata2

from tokmote.regex.ranges import MAX_CODE_POINT, Range, Ranges, contains, of_characters, union

WHITE_SPACE = union(
    (
        (0x09, 0x0D),
        (0x2000, 0x200A),
        *of_characters(" \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"),
    )
)


@functools.cache
def _runs() -> list[tuple[str, Range]]:
    runs, low = [], 0
    categories = map(unicodedata2.category, map(chr, range(MAX_CODE_POINT + 1)))
    for name, members in itertools.groupby(categories):
        count = sum(1 for _ in members)
        runs.append((name, (low, low + count - 1)))
        low += count
    return runs


@functools.cache
def category(name: str) -> Ranges:
    """The code points of a general category such as `L` or `Nd`; empty for an unknown name."""
    return union(run for run_name, run in _runs() if name in (run_name, run_name[0]))


def in_any_case(ranges: Ranges) -> Ranges:
    """`ranges` and whatever folds to them; empty if they are not all ASCII."""
    if not ranges or ranges[-1][1] >= 0x80:
        return ()
    members = "".join(chr(code) for code in range(0x80) if contains(ranges, code))
    folding = "".join(other for other in "\u017f\u212a" if other.casefold() in members.lower())
    return of_characters(members + members.swapcase() + folding)
