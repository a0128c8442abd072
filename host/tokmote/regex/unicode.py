"""Unicode 15.1 properties, the version in llama.cpp's tables.

unicodedata2 15.1 has no wheel for newer Pythons, so any release up to 18 is taken, and what the
later versions of Unicode changed is undone here.
"""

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

# Unassigned in 15.1. These ranges hold every character that was added up to Unicode 18.
_ADDED_LATER = """
0558 058B-058C 05C8-05C9 088F 0897 0B53-0B54 0C5C 0CDC 1ACF-1AF0 1B4E-1B4F 1B7F 1C89-1C8A 208F
209D-209F 20C1-20C4 2427-2429 2B96 2E60-2E63 31E4-31E5 A7CB-A7CF A7D2 A7D4 A7DA-A7F1 AB6C-AB6D
FBC3-FBD2 FD90-FD91 FDC8-FDCE 105C0-105F3 107BB-107BF 10940-10959 10D40-10D8F 10EC2-10EFC
11380-113E2 116D0-116E3 11B0A-11BF9 11DB0-11DF1 11F5A 1246F 12475-1247F 12550-12686 13460-143FA
16100-16139 16D40-16D79 16EA0-16ED3 16FF2-16FF6 187F8-187FF 18CD6-18CFF 18D09-191D2 1B123-1B128
1B168 1CC00-1CEFD 1D127-1D128 1D1EB-1D1FF 1D250-1D281 1D6A6 1DB00-1DB1C 1DF1F-1DF24 1DF2B-1DFFF
1E5D0-1E6FF 1F1AE 1F6D8-1F6D9 1F777-1F77A 1F7DA-1F7DB 1F7F1-1F7FF 1F8B2-1F8D8 1FA54-1FA57
1FA89-1FA8F 1FABE 1FAC6-1FACD 1FADC-1FADF 1FAE9-1FAEF 1FAF9-1FAFA 1FBCB-1FBEF 1FBFA 2B73A-2B73F
2B81E 2CEA2-2CEAD 323B0-3FC3F
"""
_CHANGED_LATER = {0x0295: "Ll", 0x1171E: "Mn"}  # with their categories in 15.1


def added_later() -> set[int]:
    """The code points that unicodedata2 may know and that Unicode 15.1 does not."""
    spans = ([int(bound, 16) for bound in span.split("-")] for span in _ADDED_LATER.split())
    return {code for span in spans for code in range(span[0], span[-1] + 1)}


@functools.cache
def _runs() -> list[tuple[str, Range]]:
    runs, low = [], 0
    categories = list(map(unicodedata2.category, map(chr, range(MAX_CODE_POINT + 1))))
    for code, name in (dict.fromkeys(added_later(), "Cn") | _CHANGED_LATER).items():
        categories[code] = name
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
