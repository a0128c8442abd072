"""Keeps text that spells one of a vocabulary's markers from becoming that token.

A chat template mixes its own markers with other people's text, in one string. So before it runs,
each marker that such text spells is escaped. Any that is whole afterwards is the template's own.
"""

import collections
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Set
from typing import Any

from tokmote.device.encoder import Part
from tokmote.vocab.source import HIDDEN, Attribute
from tokmote.vocab.vocab import Vocab, contents_of

ESCAPE = "\ufdd0"  # a Unicode noncharacter; it follows the first character of an escaped marker


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern for the longest of `texts`. There may be thousands, with few initials."""
    longest_first = sorted(texts, key=len, reverse=True)
    initials = re.escape("".join({text[0] for text in longest_first}))
    return f"(?=[{initials}])(?:{'|'.join(map(re.escape, longest_first))})" if initials else "(?!)"


def _with_escapes(value: Any, escape: Callable[[str], str]) -> Any:
    """Return a copy of JSON data with `escape` applied to each string and key."""
    if isinstance(value, dict):
        return {_with_escapes(k, escape): _with_escapes(v, escape) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_with_escapes(item, escape) for item in value]
    return escape(value) if isinstance(value, str) else value


def _escape_matches(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(rf"\g<0>{ESCAPE}", text)


@functools.lru_cache(maxsize=4096)
def _base_of(character: str) -> str:
    """Return what no normalizer changes: a character's decomposition, less marks and spaces."""
    parts = unicodedata.normalize("NFD", character)
    return "".join(c for c in parts if c not in " \u2581" and not unicodedata.combining(c))


class _Escaper:
    """Escapes some of a vocabulary's markers. Those in `normalized` have other spellings too."""

    def __init__(self, markers: Set[str], normalized: Set[str]) -> None:
        self._start = re.compile(f"(?={_any_of(markers)}).(?!{ESCAPE})", re.DOTALL)
        bases = {"".join(map(_base_of, text)) for text in markers & normalized}
        self._base_start = re.compile(f"(?={_any_of(bases - {''})})") if bases else None

    def __call__(self, text: str) -> str:
        text = _escape_matches(self._start, text)
        if self._base_start is None:
            return text
        # This also catches text that only resembles a marker, whose ids an escape does not change.
        bases = list(map(_base_of, text))
        origins = [at for at, base in enumerate(bases) for _ in base]
        starts = {origins[match.start()] for match in self._base_start.finditer("".join(bases))}
        return "".join(
            character + ESCAPE * (at in starts and not text.startswith(ESCAPE, at + 1))
            for at, character in enumerate(text)
        )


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
        normalized = {t for t, token in ids.items() if contents.has(token, Attribute.NORMALIZED)}
        self._escape_controls = _Escaper(controls, normalized)
        self._escape_all = _Escaper(controls | others, normalized)

    def escaped(self, value: Any, *, controls_only: bool = False) -> Any:
        """Return a copy of JSON data in which no string or key spells a marker."""
        return _with_escapes(value, self._escape_controls if controls_only else self._escape_all)

    @functools.cached_property
    def _control_fragment(self) -> re.Pattern[str]:
        """Matches a control token's punctuation, and the start of a text that is all its name."""
        punctuation = {*re.findall(r"[^\w\s]", "".join(self._controls))}
        names = {text.strip("".join(punctuation)) for text in self._controls} - {""}
        return re.compile(rf"{_any_of(punctuation)}|\A(?={_any_of(names)}\Z).", re.DOTALL)

    def without_fragments(self, value: Any) -> Any:
        """Return a copy of JSON data in which no string or key can be a part of a control token."""
        return _with_escapes(value, functools.partial(_escape_matches, self._control_fragment))

    def count_controls(self, prompt: str) -> collections.Counter[str]:
        """Return how often a prompt has each control token."""
        return collections.Counter(re.findall(_any_of(self._controls), prompt))


def parts_of(prompt: str) -> list[Part]:
    """Return a prompt as the encoder takes it.

    The character before each escape is untrusted, which keeps its marker from becoming a token.
    """
    texts = re.split(f"(?s)(.){ESCAPE}", prompt)
    return [Part(text.encode(), trusted=index % 2 == 0) for index, text in enumerate(texts)]


def unescaped(text: str) -> str:
    """Return a prompt as the model reads it, for showing."""
    return text.replace(ESCAPE, "")
