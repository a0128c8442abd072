"""The notation in which a format describes the text of a call.

A layout is the text that the model's template writes, with these additions:

- NAME, INDEX, KEY and ARGUMENTS stand for what is filled in.
- `~` is a space and `^` a newline that the template does not write, but that free spacing allows.
- `?` follows a newline that only some of the format's templates write.

Under free spacing every space and newline is optional, except a space between two words.
"""

import enum
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass


class Field(enum.Enum):
    NAME = enum.auto()  # the tool's
    INDEX = enum.auto()  # the call's number
    KEY = enum.auto()  # an argument's name
    ARGUMENTS = enum.auto()


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Marker:
    """Text that a vocabulary may hold as one token."""

    text: str


@dataclass(frozen=True)
class Space:
    text: str
    written: bool | None  # by the format's templates; None if they differ

    def spellings(self, *, fixed: bool) -> tuple[str, ...]:
        """The texts that may stand here, the shortest first."""
        if fixed and self.written is not None:
            return (self.text if self.written else "",)
        return ("", self.text)


Piece = Field | Text | Marker | Space

_PIECE = re.compile(
    r"(NAME|INDEX|KEY|ARGUMENTS)"
    r"|(<[/|]?[\w:]+\|?>|\[/?[A-Z_]+\]|<\w+(?= \w))"
    r"|([~^]|\n\??|(?<!\w) | (?!\w))"
)
_SPACES = {
    " ": Space(" ", written=True),
    "~": Space(" ", written=False),
    "\n": Space("\n", written=True),
    "^": Space("\n", written=False),
    "\n?": Space("\n", written=None),
}


def _split(layout: str) -> Iterator[Piece]:
    at = 0
    for match in _PIECE.finditer(layout):
        if match.start() > at:
            yield Text(layout[at : match.start()])
        field, marker, space = match.groups()
        yield Field[field] if field else Marker(marker) if marker else _SPACES[space]
        at = match.end()
    if at < len(layout):
        yield Text(layout[at:])


@functools.cache
def pieces_of(layout: str) -> tuple[Piece, ...]:
    return tuple(_split(layout))


def first_text(layout: str, *, stop_at_field: bool = False) -> str:
    """A layout's first text or marker, or "" if it has none, or none before its first field."""
    for piece in pieces_of(layout):
        if isinstance(piece, Text | Marker):
            return piece.text
        if stop_at_field and isinstance(piece, Field):
            break
    return ""


def spellings_of(layout: str, *, fixed: bool) -> list[str]:
    """Every text of a layout that has no fields."""
    options = (
        piece.spellings(fixed=fixed) if isinstance(piece, Space) else (piece.text,)
        for piece in pieces_of(layout)
        if not isinstance(piece, Field)
    )
    return ["".join(texts) for texts in itertools.product(*options)]
