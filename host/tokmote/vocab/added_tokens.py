"""Added tokens: those that Hugging Face's files list apart from the trained vocabulary."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tokmote.support.errors import InputError
from tokmote.vocab.inputs import require_token_count
from tokmote.vocab.source import Attribute

Token = tuple[str, Attribute]

_MAX_UNUSED = 1 << 16

_OPTIONS = {
    "lstrip": Attribute.LSTRIP,
    "rstrip": Attribute.RSTRIP,
    "single_word": Attribute.SINGLE_WORD,
}


class AddedToken(NamedTuple):
    """An entry of `added_tokens`: text that is matched whole, before any merging."""

    text: str
    attribute: Attribute
    options: frozenset[str]  # the names of the entry's flags that are true

    @classmethod
    def parse(cls, entry: Mapping[str, Any]) -> "AddedToken":
        if not isinstance(entry["content"], str):
            raise TypeError("a token is not text")
        options = frozenset(name for name, value in entry.items() if value is True)
        attribute = Attribute.CONTROL if "special" in options else Attribute.USER_DEFINED
        for option in options & _OPTIONS.keys():
            attribute |= _OPTIONS[option]
        return cls(entry["content"], attribute, options)


def in_id_order(tokens: Mapping[int, Token]) -> tuple[list[str], list[Attribute]]:
    """Return the texts and the attributes, indexed by id. A gap gets an unused token."""
    require_ids(tokens)
    size = max(tokens, default=-1) + 1
    require_token_count(size)
    if size - len(tokens) > _MAX_UNUSED:
        raise InputError(
            f"The ids go up to {size - 1:,}, but there are only {len(tokens):,} tokens. "
            "Repair the source."
        )
    filled = [tokens.get(id_) or (f"[UNUSED_{id_}]", Attribute.UNUSED) for id_ in range(size)]
    return [text for text, _ in filled], [attribute for _, attribute in filled]


def require_ids(ids: Iterable[object]) -> None:
    """Raise ValueError unless every id is a non-negative integer."""
    if not all(type(id_) is int and id_ >= 0 for id_ in ids):
        raise ValueError("an id is not a whole number")
