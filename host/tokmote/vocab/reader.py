"""Parses a vocabulary image, so that the host can look its tokens up."""

import functools
import struct

import numpy as np

from tokmote.formats import vocab_image
from tokmote.formats.options import OPTIONS, STORED_TOP_K_OFF
from tokmote.regex.ranges import Ranges, union
from tokmote.support.files import StrPath
from tokmote.vocab.source import HIDDEN, SPECIAL, Attribute, Spacing
from tokmote.vocab.tables import Integers, unpack_bits, unpack_places, unpack_runs, unpack_spans


class Contents:
    """The tables of a vocabulary image. A piece is the bytes that a token decodes to."""

    def __init__(self, image: bytes, origin: StrPath) -> None:
        self.sections = vocab_image.VOCAB_IMAGE.parse(image, origin)
        try:
            self.head = vocab_image.Head(*struct.unpack_from("<7I", self.sections["HEAD"]))
            self._starts, self._ends = self._piece_bounds()
            if len(self._starts) != self.head.size:
                raise ValueError("the piece count is wrong")
            self._index = self.sections["ROLE" if self.is_compact else "SLOT"]
            self.attributes = unpack_runs(
                self.sections["ATTR"], vocab_image.ATTRIBUTE_BITS, self.head.size
            )
        except (struct.error, ValueError, LookupError) as error:
            raise vocab_image.VOCAB_IMAGE.damaged(origin) from error

    def _piece_bounds(self) -> tuple[Integers, Integers]:
        if self.is_compact:
            return unpack_places(self.sections["PLAC"], self.head.size)
        starts = unpack_spans(self.sections["OFFS"])
        return starts[:-1], starts[1:]

    @property
    def is_compact(self) -> bool:
        return "PLAC" in self.sections

    @functools.cached_property
    def pieces(self) -> list[bytes]:
        text = self.sections["TEXT"]
        bounds = zip(self._starts.tolist(), self._ends.tolist(), strict=True)
        return [text[start:end] for start, end in bounds]

    @property
    def roles(self) -> Integers:
        """Each token's ROLE_ value: whether text can encode to it, and merging can form it."""
        if self.is_compact:
            return unpack_runs(self._index, vocab_image.ROLE_BITS, self.head.size)
        slots, roles = unpack_bits(self._index), np.full(self.head.size, vocab_image.ROLE_NONE)
        roles[slots >> vocab_image.SLOT_ID_SHIFT] = np.where(
            slots >> vocab_image.SLOT_HASH_BITS & 1,
            vocab_image.ROLE_MERGEABLE,
            vocab_image.ROLE_WHOLE,
        )
        return roles

    @property
    def has_normalizer(self) -> bool:
        return "NORM" in self.sections

    @property
    def has_newer_rules(self) -> bool:
        """Whether release 0.1 packed the same source as an image that behaves otherwise."""
        return self.has_normalizer or self.head.flags >= vocab_image.Flag.STRIP_TEXT

    def having(self, attributes: Attribute) -> list[int]:
        """Return the ids of the tokens that have any of `attributes`."""
        return [int(token) for token in np.flatnonzero(self.attributes & attributes.value)]

    def bytes_without_token(self) -> list[int]:
        """Return the byte values that no single token stands for."""
        tokens = np.frombuffer(self.sections["BYTE"], "<u4")
        return [int(byte) for byte in np.flatnonzero(tokens == vocab_image.NO_TOKEN)]

    def has(self, token: int, attributes: Attribute) -> bool:
        """Return whether `token` has any of `attributes`."""
        return bool(self.attributes[token] & attributes.value)

    def piece(self, token: int) -> bytes:
        return self.sections["TEXT"][self._starts[token] : self._ends[token]]

    @functools.cached_property
    def byte_tokens(self) -> dict[int, int]:
        """The ordinary one-byte tokens, by byte. NUL is left out, as no grammar can match it."""
        single = np.flatnonzero(self._ends - self._starts == 1).tolist()
        ordinary = (token for token in single if not self.has(token, HIDDEN | Attribute.END))
        return {byte: token for token in ordinary if (byte := self.piece(token)[0])}

    @property
    def spellable_bytes(self) -> Ranges:
        """The bytes that the model can write one at a time."""
        return union((byte, byte) for byte in self.byte_tokens)

    @functools.cached_property
    def specials(self) -> dict[bytes, int]:
        """The id of each control, unknown or user-defined token, by its piece."""
        return {self.piece(token): token for token in self.having(SPECIAL)}

    @functools.cached_property
    def _ordinary_tokens(self) -> dict[bytes, int]:
        indexed = np.flatnonzero(self.roles != vocab_image.ROLE_NONE)
        return {self.pieces[token]: token for token in indexed.tolist()}

    def single_token(self, text: bytes) -> int | None:
        """Return the token that `text` encodes to with `parse_special`, if it is just one."""
        if text in self.specials:
            return self.specials[text]
        spacing = Spacing(self.head.flags)
        has_space = Spacing.UNLESS_PRESENT in spacing and text.startswith(b" ")
        prefix = b" " if Spacing.ADD in spacing and not has_space else b""
        return self._ordinary_tokens.get(prefix + text)

    @property
    def sampler_defaults(self) -> dict[str, float]:
        """The model's own sampler options."""
        stored = self._stored_defaults
        return stored | {"top_k": 0} if stored.get("top_k") == STORED_TOP_K_OFF else stored

    @property
    def asks_for_top_k(self) -> bool:
        """Whether the device cannot run those options, so that a user must choose top_k."""
        return self._stored_defaults.get("top_k") == 0

    @property
    def _stored_defaults(self) -> dict[str, float]:
        section = self.sections.get("dflt", b"")
        stored = dict(struct.iter_unpack("<I4s", section[: len(section) // 8 * 8]))
        return {name: o.unpack(stored[o.key]) for name, o in OPTIONS.items() if o.key in stored}
