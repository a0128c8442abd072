"""What version 2 of the image adds: the NORM section, for the encoder's normalizer."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tokmote.formats.image import words
from tokmote.formats.vocab_image import CLASS_BITS, NO_TOKEN, Flag
from tokmote.regex.ranges import MAX_CODE_POINT, Ranges, union
from tokmote.regex.unicode import WHITE_SPACE, category
from tokmote.vocab.nfc_tables import NfcTables, nfc_tables
from tokmote.vocab.source import Attribute, Source, Spacing
from tokmote.vocab.tables import pack_runs

_MATCHING = Attribute.NORMALIZED | Attribute.LSTRIP | Attribute.RSTRIP | Attribute.SINGLE_WORD
_SPACE, _WORD = 1, 2

# In Unicode's regular expressions, \w is these categories, the joiners and the enclosed letters.
_WORD_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")
_OTHER_WORD_CHARACTERS = (
    *((0x200C, 0x200D), (0x24B6, 0x24E9)),
    *((0x1F130, 0x1F149), (0x1F150, 0x1F169), (0x1F170, 0x1F189)),
)

_STATE_SIZE = 72  # TKM_NORMALIZER_STATE_SIZE
_BYTES_PER_CELL = 5
_CHARACTER_SIZE = 4


def _word_characters() -> Ranges:
    by_category = (span for name in _WORD_CATEGORIES for span in category(name))
    return union([*by_category, *_OTHER_WORD_CHARACTERS])


@functools.cache
def category_table(*, spaces: bool, word_characters: bool) -> bytes:
    """Return the table of each character's category. Those not asked for are left out."""
    values = np.zeros(MAX_CODE_POINT + 1, np.int64)
    for low, high in WHITE_SPACE if spaces else ():
        values[low : high + 1] = _SPACE
    for low, high in _word_characters() if word_characters else ():
        values[low : high + 1] = _WORD
    return pack_runs(np.arange(len(values)), values, CLASS_BITS)


class Normalizer:
    """What a vocabulary asks of the normalizer. `specials` are its special tokens' pieces."""

    def __init__(self, source: Source, specials: Sequence[bytes]) -> None:
        self._source = source
        self._longest = max(map(len, specials), default=1)
        self._options = functools.reduce(operator.or_, set(source.attributes)) & _MATCHING

    @property
    def is_needed(self) -> bool:
        """Whether the image needs a NORM section.

        Two things need none: dropping ASCII whitespace after a special token, and dropping the
        first space when decoding.
        """
        source = self._source
        options = self._options & ~Attribute.RSTRIP if source.ascii_rstrip else self._options
        return bool(options or source.rules & ~Flag.STRIP_TEXT) or source.unknown is not None

    @property
    def flags(self) -> Flag:
        return Flag(
            (Attribute.LSTRIP in self._options) * Flag.LSTRIP_TOKENS
            | (Attribute.NORMALIZED in self._options) * Flag.NORMALIZED_TOKENS
        )

    @property
    def window(self) -> int:
        """The bytes of work area that the normalizer takes, however short the run.

        They hold its state, the text of one special token, and for each search for special tokens
        the characters that decide a match: the token's, and one more.
        """
        searches = 2 if Attribute.NORMALIZED in self._options else 1
        look_ahead = searches * (self._longest + 1) + _CHARACTER_SIZE
        return _STATE_SIZE + self._longest + _CHARACTER_SIZE + _BYTES_PER_CELL * look_ahead

    def section(self) -> bytes:
        source = self._source
        tables = [
            source.unknown_text.encode(),
            category_table(
                spaces=bool(self._options & (Attribute.LSTRIP | Attribute.RSTRIP)),
                word_characters=Attribute.SINGLE_WORD in self._options,
            ),
            *(nfc_tables() if Flag.NFC in source.rules else NfcTables()),
        ]
        head = [self._longest, NO_TOKEN if source.unknown is None else source.unknown]
        start, body = len(head) + 2 * len(tables), b""
        for table in tables:
            head += [start + len(body) // 4, len(table)]
            body += table + bytes(-len(table) % 4)
        return words(head) + body


def for_version_1(source: Source) -> Source:
    """Return `source` as release 0.1 packed it: without all that needs version 2 of the image."""
    if not (source.rules or source.unmatched or Normalizer(source, ()).is_needed):
        return source
    only_trims = Flag.TRIM_SPACES in source.rules and Spacing.ADD not in source.spacing
    dropped = _MATCHING & ~Attribute.RSTRIP
    warning = (
        "A suite of version 1 packs this vocabulary as release 0.1 did, so spaces, combining marks "
        "and added tokens may not give the ids or the text of the source's library. To get those, "
        "raise the suite's version."
    )
    return replace(
        source,
        attributes=[attribute & ~dropped for attribute in source.attributes],
        spacing=Spacing.NONE if only_trims else source.spacing,
        ascii_rstrip=True,
        rules=Flag.NONE,
        reserved=frozenset(),
        unmatched=frozenset(),
        unknown=None,
        differences=[*source.differences, warning],
    )
