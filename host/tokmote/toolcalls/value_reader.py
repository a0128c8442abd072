"""Reads the values that a model writes, in any style, as JSON."""

import json
import math
import re
from typing import Any

from tokmote.grammar.schema.style import KEY_STOPS, Style
from tokmote.support.strict_json import unique_keys
from tokmote.toolcalls.scanner import Reading, Scanner, UnexpectedTextError

_MAX_DEPTH = 100

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_WORD = re.compile(r"[\w.+-]*")
_BARE_KEY = re.compile(f"[^{re.escape(KEY_STOPS)}]*")
_UP_TO_QUOTE = {quote: re.compile(rf"[^{quote}\\]*") for quote in "\"'"}
_SURROGATE = re.compile("[\ud800-\udfff]")

# What must change for the inside of a Python string to be that of a JSON string.
_NOT_JSON = re.compile(
    r'\\(?:x(?P<byte>[0-9a-fA-F]{2})|U(?P<code>00(?:0[1-9a-f]|10)[0-9a-f]{4})|(?P<other>.))|["\t\n\r]',
    re.DOTALL,
)
_JSON_ESCAPES = '"\\/bfnrtu'


class UnreadableValueError(Exception):
    """A value is well formed, but cannot be handed on whole. The message says why."""


def _finite(numeral: str) -> float:
    if not math.isfinite(number := float(numeral)):
        raise ValueError(f"the number {numeral:.40} is too large")
    return number


def _refuse_constant(_: str) -> None:
    raise UnexpectedTextError


def _require_plain(value: Any) -> None:
    """Raises ValueError for what the caller could not print or walk."""
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        if any(isinstance(item, str) and _SURROGATE.search(item) for item in level):
            raise ValueError("a string has half of a surrogate pair, which is no character")
        lists = [item for item in level if isinstance(item, list)]
        lists += [[*item, *item.values()] for item in level if isinstance(item, dict)]
        if not lists:
            return
        level = [item for items in lists for item in items]
    raise RecursionError


def load_value(text: str) -> Any:
    """Raises UnexpectedTextError unless `text` is JSON, or else UnreadableValueError."""
    try:
        value = json.loads(
            text,
            object_pairs_hook=unique_keys,
            parse_float=_finite,
            parse_constant=_refuse_constant,
        )
        _require_plain(value)
    except json.JSONDecodeError:
        raise UnexpectedTextError from None
    except RecursionError:
        raise UnreadableValueError(f"a value nests over {_MAX_DEPTH} deep") from None
    except ValueError as error:
        raise UnreadableValueError(f"{error!s:.200}") from None
    return value


class ValueReader:
    """Turns a value into JSON text, token by token. `load_value` then checks its structure."""

    def __init__(self, scanner: Scanner, style: Style) -> None:
        self._scanner, self._style = scanner, style
        self._quotes = "\"'" if style.python_strings else '"'

    def _as_json(self, match: re.Match[str]) -> str:
        if code := match["byte"] or match["code"]:
            return json.dumps(chr(int(code, 16)))[1:-1]
        if match["other"] == "'":
            return "'"
        is_escape = match["other"] is not None and match["other"] in _JSON_ESCAPES
        literal = match[0] == '"' or (self._style.unescaped and not is_escape)
        return json.dumps(match[0])[1:-1] if literal else match[0]

    def _is_apostrophe(self, quote: str) -> Reading[bool]:
        """Whether the quote just taken stands inside a word."""
        if quote != "'" or not self._style.unescaped:
            return False
        following = yield from self._scanner.peek()
        return following.isascii() and following.isalpha()

    def _quoted(self) -> Reading[str]:
        scanner, pieces = self._scanner, []
        quote = scanner.take(1)
        while True:
            pieces.append((yield from scanner.run_of(_UP_TO_QUOTE[quote])))
            if (mark := (yield from scanner.character())) != quote:
                mark += yield from scanner.character()
            elif not (yield from self._is_apostrophe(quote)):
                return f'"{_NOT_JSON.sub(self._as_json, "".join(pieces))}"'
            pieces.append(mark)

    def _token(self, *, is_key: bool) -> Reading[str]:
        scanner, style = self._scanner, self._style
        if style.delimiter and (yield from scanner.skip(style.delimiter)):
            return json.dumps((yield from scanner.through(style.delimiter)))
        first = yield from scanner.peek()
        if first in "{}[],:":
            return scanner.take(1)
        if first in self._quotes:
            return (yield from self._quoted())
        if is_key and style.bare_keys:
            text = yield from scanner.run_of(_BARE_KEY)
            token = json.dumps(text.rstrip(" "))
        else:
            text = yield from scanner.run_of(_WORD)
            token = _PYTHON_WORDS.get(text, text) if style.python_words else text
        if not text:
            raise UnexpectedTextError
        return token

    def value(self) -> Reading[str]:
        tokens: list[str] = []
        brackets: list[str] = []  # those still open
        while brackets or not tokens:
            yield from self._scanner.space()
            is_key = brackets[-1:] == ["{"] and tokens[-1] in ("{", ",")
            tokens.append((yield from self._token(is_key=is_key)))
            if tokens[-1] in ("{", "["):
                brackets.append(tokens[-1])
            elif tokens[-1] in ("}", "]"):
                del brackets[-1:]
        return " ".join(tokens)


def load_whole(text: str, style: Style) -> Any:
    """The one value that all of `text` spells. Raises as `load_value` does."""
    scanner = Scanner(text)
    spelled = scanner.result(ValueReader(scanner, style).value())
    scanner.result(scanner.space())
    if scanner.release() != text:
        raise UnexpectedTextError
    return load_value(spelled)
