"""The triggers that wake a lazy grammar, and their meaning as expressions over bytes."""

import numbers
from dataclasses import dataclass
from typing import Self

from tokmote.grammar.utf8 import byte_sequences
from tokmote.regex import syntax
from tokmote.regex.dialects import TRIGGER
from tokmote.regex.ranges import ASCII, NON_ASCII, Ranges, intersection
from tokmote.support.errors import InputError
from tokmote.support.tensors import as_number


@dataclass(frozen=True)
class Trigger:
    """What wakes a lazy grammar. Get one from `token`, `word`, `pattern` or `full_pattern`."""

    _kind: str
    _value: int | str

    @classmethod
    def token(cls, token: int) -> Self:
        """Fires when this id is accepted, and replays that token into the grammar."""
        token = as_number(token)
        if isinstance(token, bool) or not isinstance(token, numbers.Integral):
            raise InputError(f"A token trigger is {token!r:.60}. Use an id, or Trigger.word().")
        return cls("token", int(token))

    @classmethod
    def word(cls, text: str) -> Self:
        """Fires when the output contains this text, and replays from its start."""
        return cls("word", _checked(text))

    @classmethod
    def pattern(cls, pattern: str) -> Self:
        """Fires when the output contains a match, and replays from the first capture group that is
        not empty, or else from the start of the match."""
        return cls("pattern", _checked(pattern))

    @classmethod
    def full_pattern(cls, pattern: str) -> Self:
        """Like `pattern`, but the match must span the whole output so far."""
        return cls("full_pattern", _checked(pattern))

    def __repr__(self) -> str:
        return f"Trigger.{self._kind}({self._value!r:.200})"


@dataclass(frozen=True)
class Pattern:
    """A trigger on text, as an expression over bytes."""

    label: str
    node: syntax.Node
    whole: bool  # it must span the whole output


def _checked(text: object) -> str:
    if not isinstance(text, str) or not text:
        raise InputError(f"A trigger is {text!r:.60}. Give it some text.")
    return text


def _class_over_bytes(ranges: Ranges) -> syntax.Node:
    """A class with every non-ASCII character takes any such byte, as std::regex does."""
    if intersection(ranges, NON_ASCII) == NON_ASCII:
        return syntax.Characters((*intersection(ranges, ASCII), (0x80, 0xFF)))
    longer = (
        syntax.Sequence(tuple(syntax.Characters((span,)) for span in sequence))
        for sequence in byte_sequences(intersection(ranges, NON_ASCII))
    )
    return syntax.Choice((syntax.Characters(intersection(ranges, ASCII)), *longer))


def over_bytes(node: syntax.Node) -> syntax.Node:
    """The same expression, matching the bytes of UTF-8 instead of code points."""
    match node:
        case syntax.Characters(ranges):
            return _class_over_bytes(ranges) if intersection(ranges, NON_ASCII) else node
        case syntax.Sequence(parts) | syntax.Choice(parts):
            return type(node)(tuple(map(over_bytes, parts)))
        case syntax.Repeat(body, least, most, greedy):
            return syntax.Repeat(over_bytes(body), least, most, greedy)
        case syntax.Capture(number, body):
            return syntax.Capture(number, over_bytes(body))
        case _:
            return node


def meaning_of(trigger: Trigger) -> int | Pattern:
    """The token id or the pattern that a trigger waits for."""
    if not isinstance(trigger, Trigger):
        raise InputError(f"Expected a Trigger, not {trigger!r:.60}. Use Trigger.word(), for one.")
    value = trigger._value
    if isinstance(value, int):
        return value
    if trigger._kind == "word":
        return Pattern(repr(trigger), over_bytes(syntax.literal(value)), whole=False)
    whole = trigger._kind == "full_pattern" or (value.startswith("^") and value.endswith("$"))
    return Pattern(repr(trigger), over_bytes(syntax.parse(value, TRIGGER)), whole)
