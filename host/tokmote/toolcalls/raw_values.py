"""Gives the raw texts between a format's tags the types that the schema asks for."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from tokmote.grammar.schema.build import within_reason
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Constant, String
from tokmote.toolcalls.rules import argument_shapes

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_WORD_OR_STRING = re.compile(r"""True|False|None|(["'])((?:(?!\1)[^\\]|\\.)*+)(\1?)""", re.DOTALL)
_ESCAPE_OR_QUOTE = re.compile(r'\\(?:x(..)|U(.{8})|(.))|"', re.DOTALL)


def _finite(numeral: str) -> float:
    if not math.isfinite(number := float(numeral)):
        raise ValueError("JSON has no such number")
    return number


def strict_json(text: str) -> Any:
    """Raises ValueError for anything but JSON."""
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def _json_escape(match: re.Match[str]) -> str:
    if code := match[1] or match[2]:
        return json.dumps(chr(min(int(code, 16), 0x110000)))[1:-1]
    return {"'": "'", None: '\\"'}.get(match[3], match[0])


def _json_spelling(match: re.Match[str]) -> str:
    if not match[3]:
        return _PYTHON_WORDS.get(match[0], match[0])
    return f'"{_ESCAPE_OR_QUOTE.sub(_json_escape, match[2])}"'


def _other_reading(text: str) -> list[Any]:
    """The value other than a string that the whole text spells, in JSON or as Python prints."""
    try:
        value = strict_json(_WORD_OR_STRING.sub(_json_spelling, text))
    except ValueError:
        return []
    return [] if isinstance(value, str) else [value]


class ArgumentTypes:
    """Of one tool."""

    def __init__(self, schema: Location) -> None:
        self._reader = Reader(ignore=None)
        with within_reason():
            self._shapes = argument_shapes(self._reader, schema)

    def _takes_text(self, parts: Parts) -> bool:
        return any(
            isinstance(shape.value, str)
            if isinstance(shape, Constant)
            else isinstance(shape, String)
            for shape in self._reader.shapes(parts)
        )

    def _typed(self, text: str, parts: Parts) -> Any:
        """A text that could be either, such as null for an optional string, is not the string."""
        other = _other_reading(text)
        readings = [*other, text] if text == text.strip() else [text, *other]
        for value in readings:
            if self._reader.admits(parts, value):
                return value
        return other[0] if other and not self._takes_text(parts) else text

    def apply(self, texts: Mapping[str, str]) -> dict[str, Any]:
        with within_reason():
            readings = [
                {key: self._typed(text, shape.member(key)) for key, text in texts.items()}
                for shape in self._shapes
            ]
            valid = (
                r for r, s in zip(readings, self._shapes, strict=True) if self._reader.holds(s, r)
            )
            return next(valid, readings[0] if readings else dict(texts))
