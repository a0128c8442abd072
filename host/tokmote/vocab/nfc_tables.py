"""The tables for Normalization Form C, which firmware/core/tokenizer/nfc.c reads.

The `tokenizers` library normalizes by Unicode 9.0. Unicode never changes how an assigned character
normalizes, so these are the tables of a later version without the characters that came since.
"""

import functools
from typing import NamedTuple

import numpy as np
import unicodedata2

from tokmote.formats.vocab_image import CLASS_BITS
from tokmote.regex.unicode import added_later
from tokmote.vocab.tables import pack_bits, pack_runs

# The characters of Unicode 10.0 to 15.1 that combine or decompose, as (first, last).
_SINCE_UNICODE_9 = (
    *((0x07FD, 0x07FD), (0x0898, 0x089F), (0x08CA, 0x08D3), (0x09FE, 0x09FE), (0x0C3C, 0x0C3C)),
    *((0x0D3B, 0x0D3C), (0x0EBA, 0x0EBA), (0x1715, 0x1715), (0x1ABF, 0x1ACE), (0x1DF6, 0x1DFA)),
    *((0xA82C, 0xA82C), (0x10D24, 0x10D27), (0x10EAB, 0x10EAC), (0x10EFD, 0x10EFF)),
    *((0x10F46, 0x10F50), (0x10F82, 0x10F85), (0x11070, 0x11070), (0x1133B, 0x1133B)),
    *((0x1145E, 0x1145E), (0x11839, 0x1183A), (0x11938, 0x11943), (0x119E0, 0x119E0)),
    *((0x11A34, 0x11A99), (0x11D42, 0x11D97), (0x11F41, 0x11F42), (0x16FF0, 0x16FF1)),
    *((0x1E08F, 0x1E08F), (0x1E130, 0x1E136), (0x1E2AE, 0x1E2EF), (0x1E4EC, 0x1E4EF)),
)
_END_OF_PLANE_2 = 0x30000  # no later character combines or decomposes
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
_HANGUL_VOWELS, _HANGUL_TRAILS = range(0x1161, 0x1176), range(0x11A8, 0x11C3)

_ATTACHES, _DECOMPOSES = 0x40, 0x80


class NfcTables(NamedTuple):
    combining: bytes = b""
    decompositions: bytes = b""
    compositions: bytes = b""


class _Decomposition(NamedTuple):
    whole: int
    first: int
    second: int = 0

    @property
    def composes(self) -> bool:
        """False for a singleton and for a composition exclusion."""
        return bool(unicodedata2.normalize("NFC", chr(self.whole)) == chr(self.whole))


def _known_characters() -> list[int]:
    later = {code for first, last in _SINCE_UNICODE_9 for code in range(first, last + 1)}
    later |= added_later()
    return [code for code in range(_END_OF_PLANE_2) if code not in later]


def _decompositions(codes: list[int]) -> list[_Decomposition]:
    """Return the canonical decompositions, of one step each. Hangul's are not listed."""
    mappings = zip(codes, map(unicodedata2.decomposition, map(chr, codes)), strict=True)
    return [
        _Decomposition(code, *(int(part, 16) for part in mapping.split()))
        for code, mapping in mappings
        if mapping and not mapping.startswith("<") and code not in _HANGUL_SYLLABLES
    ]


@functools.cache
def nfc_tables() -> NfcTables:
    codes = _known_characters()
    rows = _decompositions(codes)
    composing = [number for number, row in enumerate(rows) if row.composes]
    classes = np.zeros(_END_OF_PLANE_2, np.int64)
    classes[codes] = list(map(unicodedata2.combining, map(chr, codes)))
    combining = np.unique(classes, return_inverse=True)[1] | (classes > 0) * _ATTACHES
    combining[[*(rows[n].second for n in composing), *_HANGUL_VOWELS, *_HANGUL_TRAILS]] |= _ATTACHES
    combining[[row.whole for row in rows]] |= _DECOMPOSES
    return NfcTables(
        pack_runs(np.arange(_END_OF_PLANE_2), combining, CLASS_BITS),
        pack_bits([code for row in rows for code in row]),
        pack_bits(sorted(composing, key=lambda number: rows[number][1:])),
    )
