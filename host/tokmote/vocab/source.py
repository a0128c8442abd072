"""A vocabulary as its source describes it, whatever the file format."""

import enum
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from tokmote.formats.vocab_image import Flag


class Kind(enum.IntEnum):
    """The tokenizer's algorithm."""

    BYTE_BPE = 0  # ranked merges over bytes, as in GPT-2
    SPM = 1  # SentencePiece: merges over characters, by each token's score
    CHAR_BPE = 2  # ranked merges over characters, as in Gemma 4


class Lines(enum.Enum):
    """How a CHAR_BPE vocabulary treats a run of line breaks."""

    JOINED = enum.auto()  # it merges like any other text
    APART = enum.auto()  # it never merges with its neighbours
    WHOLE_BREAKS = enum.auto()  # as APART, and a run that spells a token skips merging


class Spacing(enum.IntFlag):
    """The space that some tokenizers put before text. These are bits of the image's flags."""

    NONE = 0
    ADD = 0x04  # at the start, and after each special token
    STRIP = 0x08  # drop it from the first token, when decoding
    UNLESS_PRESENT = 0x10  # not if the text already starts with a space
    AT_START_ONLY = 0x20  # not after special tokens


class Attribute(enum.IntFlag):
    """The TKM_ATTR_ bits of tokmote/vocab.h."""

    UNKNOWN = 0x001
    UNUSED = 0x002
    NORMAL = 0x004
    CONTROL = 0x008
    USER_DEFINED = 0x010
    BYTE = 0x020
    NORMALIZED = 0x040
    LSTRIP = 0x080
    RSTRIP = 0x100
    SINGLE_WORD = 0x200
    END = 0x400


# Tokens that are matched in text, or decoded, only when the caller asks for special tokens.
HIDDEN = Attribute.UNKNOWN | Attribute.CONTROL

# Tokens that are matched whole, before the text is split and merged.
SPECIAL = HIDDEN | Attribute.USER_DEFINED


@dataclass(frozen=True)
class Source:
    """What every reader returns, and `write_image` packs. A token's id is its index in `texts`."""

    kind: Kind
    texts: Sequence[str]  # as stored; bytes that are not UTF-8 are surrogate escapes
    attributes: Sequence[Attribute]
    merges: Sequence[tuple[str, str]] = ()  # BPE, best first
    scores: Sequence[float | None] = ()  # SPM; a token with None never forms by merging
    patterns: Sequence[str] = ()  # byte-level BPE
    ignore_merges: bool = False  # a pre-token that is already a token is not merged
    bos: int | None = None
    eos: int | None = None
    add_bos: bool = False
    add_eos: bool = False
    spacing: Spacing = Spacing.NONE
    lines: Lines = Lines.JOINED
    ascii_rstrip: bool = False  # RSTRIP swallows only ASCII whitespace, as in llama.cpp
    leftmost_specials: bool = False  # if two special tokens overlap, the first wins, not the longer
    rules: Flag = Flag.NONE  # how text is normalized and decoded; any needs version 2 of the image
    reserved: Set[int] = frozenset()  # special tokens that merging never gives, however short
    unmatched: Set[int] = frozenset()  # special tokens that no text gives
    unknown: int | None = None  # stands for text with no token, which is otherwise dropped
    unknown_text: str = ""  # what that decodes to
    sampler_defaults: Mapping[str, float] = field(default_factory=dict)
    differences: Sequence[str] = ()  # where the device will depart from the source, in sentences


def listed(texts: Sequence[str], most: int = 4) -> str:
    """Return the first few of `texts`, quoted for a message, and a count of the rest."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(f"{text!r:.40}" for text in texts[:most]) + rest
