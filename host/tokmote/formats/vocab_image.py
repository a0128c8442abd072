"""The constants of the vocabulary image, which firmware/core/vocab/lookup.h mirrors."""

import enum
from typing import NamedTuple

from tokmote.formats.image import ImageKind

VOCAB_IMAGE = ImageKind(
    name="vocabulary image",
    magic=b"TKMV",
    version=2,
    required=frozenset({"HEAD", "TEXT", "ATTR", "BYTE"}),
    remedy="Make one with `tokmote pack`.",
)

NO_TOKEN = 0xFFFFFFFF
MAX_TOKENS = 1 << 20
MAX_PIECE_SIZE = 2048
MAX_SPECIAL_WINDOW = 65536
ATTRIBUTE_BITS = 12
CLASS_BITS = 8
SLOT_HASH_BITS = 6
SLOT_ID_SHIFT = SLOT_HASH_BITS + 1

# These are for the compact layout, and firmware/core/vocab/compact.h mirrors them.
PLACE_SIZE_BITS = 4
MAX_POOL_SIZE = 1 << 23
ROLE_BITS = 2
ROLE_NONE, ROLE_WHOLE, ROLE_MERGEABLE = range(3)


class Flag(enum.IntFlag):
    """The bits that are missing here are those of Spacing. docs/formats.md explains each."""

    NONE = 0
    ADD_BOS = 0x1
    ADD_EOS = 0x2
    LEFTMOST_SPECIALS = 0x40
    STRIP_TEXT = 0x80
    META_SPACES = 0x100
    DUMMY_PREFIX = 0x200
    TRIM_SPACES = 0x400
    NFC = 0x800
    LSTRIP_TOKENS = 0x1000
    NORMALIZED_TOKENS = 0x2000


class Head(NamedTuple):
    size: int
    kind: int
    flags: int
    bos: int
    eos: int
    longest_piece: int
    special_window: int
