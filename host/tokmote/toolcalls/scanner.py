"""Reads text that arrives in pieces.

Each reading method is a generator that yields whenever it must wait for more text, so a parser
written with `yield from` never sees where the stream was cut.
"""

import re
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

_T = TypeVar("_T")

Reading = Generator[None, None, _T]

_SPACE = " \t\n\v\f\r"

_SPACES = re.compile(f"[{_SPACE}]*")
_UP_TO_JSON_MARK = re.compile(r'[^"{}]*')
_UP_TO_STRING_MARK = re.compile(r'[^"\\]*')


class UnexpectedTextError(Exception):
    """The text is not what was expected here, or has ended."""


class Scanner:
    def __init__(self, whole: str | None = None) -> None:
        """`whole` is all of the text, if none is still to come."""
        self.ended = whole is not None
        self._text = whole or ""
        self._at = 0
        self._taken: list[str] = []

    def add(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    def result(self, reading: Reading[_T]) -> _T:
        """What a reading returns. The text must have ended, so that it cannot wait."""
        try:
            next(reading)
        except StopIteration as finished:
            value: _T = finished.value
            return value
        raise UnexpectedTextError

    def release(self) -> str:
        """All that has been taken since the last release."""
        taken, self._taken = self._taken, []
        return "".join(taken)

    def take(self, count: int) -> str:
        self._taken.append(self._text[self._at : self._at + count])
        self._at += count
        return self._taken[-1]

    def _could_become(self, wanted: str, at: int) -> bool:
        """Whether the text from `at` stops partway through `wanted`, and more may come."""
        short = len(self._text) - at < len(wanted)
        return short and not self.ended and wanted.startswith(self._text[at:])

    def sees(self, wanted: str) -> Reading[bool]:
        while self._could_become(wanted, self._at):
            yield
        return self._text.startswith(wanted, self._at)

    def skip(self, wanted: str) -> Reading[bool]:
        """Takes `wanted` if it comes next, and says whether it did."""
        if seen := (yield from self.sees(wanted)):
            self.take(len(wanted))
        return seen

    def expect(self, wanted: str) -> Reading[None]:
        if not (yield from self.skip(wanted)):
            raise UnexpectedTextError

    def peek(self) -> Reading[str]:
        """The next character, which is not taken."""
        while self._at == len(self._text):
            if self.ended:
                raise UnexpectedTextError
            yield
        return self._text[self._at]

    def character(self) -> Reading[str]:
        yield from self.peek()
        return self.take(1)

    def run_of(self, characters: re.Pattern[str]) -> Reading[str]:
        """`characters` repeats one class. The run may be empty."""
        parts = []
        while True:
            match = characters.match(self._text, self._at)
            parts.append(self.take(len(match[0]) if match else 0))
            if self._at < len(self._text) or self.ended:
                return "".join(parts)
            yield

    def space(self) -> Reading[str]:
        return self.run_of(_SPACES)

    def until(self, stops: Sequence[str], emit: Callable[[str], None]) -> Reading[str | None]:
        """Emit text as soon as it is known to come before every stop. Returns the stop, which is
        not taken, or None at the end."""
        any_stop = re.compile("|".join(map(re.escape, stops)) or "(?!)")
        while not (found := any_stop.search(self._text, self._at)):
            end = len(self._text)
            starts = range(max(self._at, end - max(map(len, stops), default=0)), end)
            held = (at for at in starts if any(self._could_become(stop, at) for stop in stops))
            emit(self.take(next(held, end) - self._at))
            if self.ended:
                return None
            yield
        emit(self.take(found.start() - self._at))
        return found[0]

    def through(self, closing: str) -> Reading[str]:
        """The text before `closing`, which is taken too."""
        pieces: list[str] = []
        yield from self.until([closing], pieces.append)
        yield from self.expect(closing)
        return "".join(pieces)

    def _string_rest(self) -> Reading[None]:
        while True:
            yield from self.run_of(_UP_TO_STRING_MARK)
            if (yield from self.character()) == '"':
                return
            yield from self.character()

    def json_object(self) -> Reading[str]:
        """From a brace to its partner. What lies between is not checked."""
        first = len(self._taken)
        yield from self.expect("{")
        depth = 1
        while depth:
            yield from self.run_of(_UP_TO_JSON_MARK)
            if (mark := (yield from self.character())) == '"':
                yield from self._string_rest()
            else:
                depth += 1 if mark == "{" else -1
        return "".join(self._taken[first:])
