"""Keeps text that spells one of a vocabulary's markers from becoming that token.

A chat template mixes its own markers with other people's text, in one string. So before it runs,
each marker that such text spells is escaped. Any that is whole afterwards is the template's own.
"""

import collections
import functools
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


def _with_escapes(value: Any, spoiled: re.Pattern[str]) -> Any:
    """Return a copy of JSON data with an escape after each match in a string or a key."""
    if isinstance(value, dict):
        return {_with_escapes(k, spoiled): _with_escapes(v, spoiled) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_with_escapes(item, spoiled) for item in value]
    return spoiled.sub(rf"\g<0>{ESCAPE}", value) if isinstance(value, str) else value


class Markers:
    """The tokens that tkm_encoder_feed_untrusted() never makes.

    Those are the control tokens, and the user-defined ones but for whitespace and one character.
    """

    def __init__(self, vocab: Vocab) -> None:
        contents = contents_of(vocab)
        ids = {piece.decode(errors="replace"): n for piece, n in contents.specials.items() if piece}
        controls = {text for text, token in ids.items() if contents.has(token, HIDDEN)}
        others = {text for text in ids if text.strip() and len(text) > 1}
        self._controls = controls
        self._control_start = re.compile(f"(?={_any_of(controls)}).(?!{ESCAPE})", re.DOTALL)
        self._marker_start = re.compile(f"(?={_any_of(controls | others)}).(?!{ESCAPE})", re.DOTALL)

    def escaped(self, value: Any, *, controls_only: bool = False) -> Any:
        """Return a copy of JSON data in which no string or key spells a marker."""
        return _with_escapes(value, self._control_start if controls_only else self._marker_start)

    @functools.cached_property
    def _control_fragment(self) -> re.Pattern[str]:
        """Matches a control token's punctuation, and the start of a text that is all its name."""
        punctuation = {*re.findall(r"[^\w\s]", "".join(self._controls))}
        names = {text.strip("".join(punctuation)) for text in self._controls} - {""}
        return re.compile(rf"{_any_of(punctuation)}|\A(?={_any_of(names)}\Z).", re.DOTALL)

    def without_fragments(self, value: Any) -> Any:
        """Return a copy of JSON data in which no string or key can be a part of a control token."""
        return _with_escapes(value, self._control_fragment)

    def count_controls(self, prompt: str) -> collections.Counter[str]:
        """Return how often a prompt has each control token."""
        return collections.Counter(re.findall(_any_of(self._controls), prompt))


def parts_of(prompt: str) -> list[Part]:
    """Return a prompt as the encoder takes it. One untrusted character spoils a marker."""
    texts = re.split(f"(?s)(.){ESCAPE}", prompt)
    return [Part(text.encode(), trusted=index % 2 == 0) for index, text in enumerate(texts)]


def unescaped(text: str) -> str:
    """Return a prompt as the model reads it, for showing."""
    return text.replace(ESCAPE, "")
