"""Keeps text that spells one of a vocabulary's markers from becoming that token.

A chat template mixes its own markers with other people's text, in one string. So before it runs,
each marker that such text spells is escaped. Any that is whole afterwards is the template's own.
"""

import re
from collections.abc import Iterable
from typing import Any

from tokmote.device.encoder import Part
from tokmote.vocab.source import HIDDEN
from tokmote.vocab.vocab import Vocab, contents_of

ESCAPE = "\ufdd0"  # a Unicode noncharacter; it follows the first character of an escaped marker


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern for the longest of `texts`. There may be thousands, with few initials."""
    longest_first = sorted(texts, key=len, reverse=True)
    initials = re.escape("".join({text[0] for text in longest_first}))
    return f"(?=[{initials}])(?:{'|'.join(map(re.escape, longest_first))})" if initials else "(?!)"


class Markers:
    """The tokens that tkm_encoder_feed_untrusted() never makes.

    Those are the control tokens, and the user-defined ones but for whitespace and one character.
    """

    def __init__(self, vocab: Vocab) -> None:
        contents = contents_of(vocab)
        ids = {piece.decode(errors="replace"): n for piece, n in contents.specials.items() if piece}
        controls = {text for text, token in ids.items() if contents.has(token, HIDDEN)}
        others = {text for text in ids if text.strip() and len(text) > 1}
        self._control_start = re.compile(f"(?={_any_of(controls)}).(?!{ESCAPE})", re.DOTALL)
        self._marker_start = re.compile(f"(?={_any_of(controls | others)}).(?!{ESCAPE})", re.DOTALL)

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


def parts_of(prompt: str) -> list[Part]:
    """Return a prompt as the encoder takes it. One untrusted character spoils a marker."""
    texts = re.split(f"(?s)(.){ESCAPE}", prompt)
    return [Part(text.encode(), trusted=index % 2 == 0) for index, text in enumerate(texts)]


def unescaped(text: str) -> str:
    """Return a prompt as the model reads it, for showing."""
    return text.replace(ESCAPE, "")
