"""Seeded awkward texts."""

import itertools
import random

_SCRIPTS = (
    *((0x21, 0x7E), (0xA0, 0x24F), (0x300, 0x36F), (0x370, 0x4FF), (0x590, 0x6FF), (0x900, 0x97F)),
    *((0xE00, 0xE7F), (0x2000, 0x218F), (0x3000, 0x30FF), (0x4E00, 0x4FFF), (0xAC00, 0xACFF)),
    *((0xFF00, 0xFFEF), (0x1D400, 0x1D7FF), (0x1F300, 0x1FAFF), (0x2EBE0, 0x2EC00), (0, 0x1F)),
    *((0x530, 0x58F), (0x10A0, 0x10FF), (0x1C80, 0x1CBF), (0x2C00, 0x2D2F), (0xA720, 0xABBF)),
    *((0x7F, 0xA0), (0x1670, 0x1690), (0x9F90, 0xA010), (0x10400, 0x105FF), (0x1E900, 0x1E95F)),
)
_WORDS = (
    *("the", "light", "Hall", "OPEN", "vent", "camelCaseName", "don't", "WE'LL", "it's", "'Re"),
    *("3.14", "1234567", "2024-01-02", "...", "://a.b/c", "({[", "]})", "▁", "▁▁", ">", "</"),
    *("_", "-", "+", "=", "\\n", "\ufffd", "\u017f", "\u212a", "\u200d", "é"),
    *("HTTPServer", "Éa", "aÉ", "x/\n", "`~^|$", "\u01c5", "e\u0301", "\u0663\u0664", "\u3002"),
)
_SPACES = (" ", " ", " ", "\n", "\t", "\r\n", "\x0b", "\x85", "\xa0", "\u2028", "\u3000")


def _fragment(rng, specials, broken):
    kind = rng.random()
    if kind < 0.35:
        return rng.choice(_WORDS).encode()
    if kind < 0.6:
        return rng.choice(_SPACES).encode() * rng.choice((1, 1, 1, 2, 3, 9, 40))
    if kind < 0.85:
        low, high = rng.choice(_SCRIPTS)
        return "".join(chr(rng.randint(low, high)) for _ in range(rng.randint(1, 6))).encode()
    if kind < 0.94 or not broken:
        special = rng.choice(specials).decode()
        return rng.choice((special, special, special[:-1], special[1:])).encode()
    return bytes(
        rng.choice((0x80, 0xBF, 0xC0, 0xC3, 0xE2, 0xED, 0xA0, 0xF0, 0x9F, 0xFF))
        for _ in range(rng.randint(1, 3))
    )


def awkward_texts(seed, count, specials, *, broken=True):
    """Many scripts, emoji, runs of space, look-alikes of `specials` and, if asked, broken UTF-8."""
    rng = random.Random(seed)
    for _ in range(count):
        yield b"".join(_fragment(rng, specials, broken) for _ in range(rng.randint(1, 12)))


def cut_anywhere(rng, text):
    cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, len(text))))
    return [text[start:end] for start, end in itertools.pairwise([0, *cuts, len(text)])]
