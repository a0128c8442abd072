"""Keeps text that spells one of a vocabulary's markers from becoming that token.

A chat template mixes its own markers with other people's text, in one string. So before it runs,
each marker that such text spells is escaped. Any that is whole afterwards is the template's own.
"""

import re
from collections.abc import Iterable
from typing import Any

from tokmote.vocab.source import HIDDEN
from tokmote.vocab.vocab import Vocab, contents_of

ESCAPE = "\ufdd0"  # a Unicode noncharacter; it follows the first character of an escaped marker


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern for the longest of `texts`. There may be thousands, with few initials."""
    longest_first = sorted(texts, key=len, reverse=True)
    initials = re.escape("".join({text[0] for text in longest_first}))
    return f"(?=[{initials}])(?:{'|'.join(map(re.escape, longest_first))})" if initials else "(?!)"


class Markers:
    """The control tokens of a vocabulary, and its user-defined tokens that are not whitespace."""

    def __init__(self, vocab: Vocab) -> None:
        contents = contents_of(vocab)
        self._ids = {
            piece.decode(errors="replace"): token
            for piece, token in contents.specials.items()
            if piece.strip() or (piece and contents.has(token, HIDDEN))
        }
        controls = (text for text, token in self._ids.items() if contents.has(token, HIDDEN))
        self._control_start = re.compile(f"(?={_any_of(controls)}).", re.DOTALL)
        self._marker_start = re.compile(f"(?={_any_of(self._ids)}).", re.DOTALL)
        longer = _any_of(text for text in self._ids if len(text) > 1)
        single = _any_of(text for text in self._ids if len(text) == 1)
        self._whole = re.compile(f"({longer}|(?:{single})(?!{ESCAPE}))")

    def escaped(self, value: Any, *, controls_only: bool = False) -> Any:
        """Return a copy of JSON data in which no string or key spells a marker."""
        start = self._control_start if controls_only else self._marker_start

        def copied(item: Any) -> Any:
            if isinstance(item, dict):
                return {copied(key): copied(inner) for key, inner in item.items()}
            if isinstance(item, list | tuple):
                return list(map(copied, item))
            return start.sub(rf"\g<0>{ESCAPE}", item) if isinstance(item, str) else item

        return copied(value)

    def split(self, text: str) -> list[int | str]:
        """Return a prompt as the ids of its markers, and the plain texts between them."""
        return [
            self._ids[piece] if index % 2 else unescaped(piece)
            for index, piece in enumerate(self._whole.split(text))
            if piece
        ]


def unescaped(text: str) -> str:
    """Return a prompt as the model reads it, for showing."""
    return text.replace(ESCAPE, "")
