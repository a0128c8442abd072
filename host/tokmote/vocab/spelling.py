"""Converts a token's text, as a model's files store it, to the bytes that it stands for."""

import re

from tokmote.formats.vocab_image import MAX_PIECE_SIZE
from tokmote.support.errors import InputError
from tokmote.vocab.source import SPECIAL, Attribute, Kind

META_SPACE = "\u2581"  # how SentencePiece stores a space

# GPT-2's alphabet: a visible Latin-1 byte is itself, and the others count up from U+0100.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_INVISIBLE = [byte for byte in range(256) if byte not in _VISIBLE]
ALPHABET = "".join(chr(b if b in _VISIBLE else 0x100 + _INVISIBLE.index(b)) for b in range(256))
_BYTE_OF = {character: byte for byte, character in enumerate(ALPHABET)}

BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def _utf8(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise InputError(f"The token {text!r:.60} is not valid text. Repair the source.") from error


def input_bytes(kind: Kind, text: str) -> bytes | None:
    """Return the input bytes that match a token's stored `text`, or None if none can."""
    if kind == Kind.BYTE_BPE:
        try:
            return bytes(map(_BYTE_OF.__getitem__, text))
        except KeyError:
            return None
    return None if " " in text else _utf8(text.replace(META_SPACE, " "))


def _byte_level_piece(text: str) -> bytes:
    """Decode GPT-2's alphabet. Any other character gives llama.cpp's [UNK_BYTE_...] text."""
    if len(text) > MAX_PIECE_SIZE:  # too long to store, and the spelling below is quadratic
        return _utf8(text)
    return input_bytes(Kind.BYTE_BPE, text) or b"".join(
        bytes([_BYTE_OF[c]]) if c in _BYTE_OF else _utf8(f"[UNK_BYTE_0x{_utf8(c).hex()}{text}]")
        for c in text
    )


def piece(kind: Kind, text: str, attribute: Attribute) -> bytes:
    """Return the bytes that a token decodes to, with special tokens spelled out."""
    if attribute != Attribute.NORMAL and attribute & SPECIAL:
        return _utf8(text)
    if Attribute.NORMAL in attribute:
        if kind == Kind.BYTE_BPE:
            return _byte_level_piece(text)
        return _utf8(text.replace(META_SPACE, " "))
    if Attribute.BYTE in attribute and (match := BYTE_TOKEN.fullmatch(text)):
        return bytes.fromhex(match[1])
    return b""
