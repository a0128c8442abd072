"""Gives the raw texts between a format's tags the types that the schema asks for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tokmote.grammar.schema.build import refusing_deep_nesting
from tokmote.grammar.schema.location import Parts
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Constant, Object, String
from tokmote.grammar.schema.style import Style
from tokmote.support.strict_json import RepeatedKeyError, unique_keys
from tokmote.toolcalls.rules import argument_shapes
from tokmote.toolcalls.scanner import UnexpectedTextError
from tokmote.toolcalls.tool import Tool
from tokmote.toolcalls.value_reader import UnreadableValueError, load_whole

_JSON_OR_PYTHON = Style(python_words=True, python_strings=True)


class RawValue(NamedTuple):
    text: str
    is_string: bool = False  # the format has marked it as one


class ArgumentTypes:
    """Types the raw arguments of a call to one tool."""

    def __init__(self, tool: Tool) -> None:
        self._reader = Reader(ignore=None, thorough=True)
        with refusing_deep_nesting():
            self._shapes = argument_shapes(self._reader, tool.schema)

    def _takes_text(self, parts: Parts) -> bool:
        return any(
            isinstance(shape.value, str)
            if isinstance(shape, Constant)
            else isinstance(shape, String)
            for shape in self._reader.shapes(parts)
        )

    def _typed(self, raw: RawValue, parts: Parts) -> Any:
        """The value of a raw text. If the schema allows both, `null` is null and not a string."""
        text = raw.text
        try:
            other = text if raw.is_string else load_whole(text, _JSON_OR_PYTHON)
        except UnexpectedTextError:
            return text
        except UnreadableValueError:
            if self._reader.admits(parts, text):
                return text
            raise
        if isinstance(other, str):
            return text
        for value in (other, text) if text == text.strip() else (text, other):
            if self._reader.admits(parts, value):
                return value
        return text if self._takes_text(parts) else other

    def _as_object(self, shape: Object, values: dict[str, RawValue]) -> dict[str, Any]:
        return {key: self._typed(raw, shape.member(key)) for key, raw in values.items()}

    def apply(self, members: Sequence[tuple[str, RawValue]]) -> dict[str, Any]:
        """The first reading that the schema accepts, or else the first. Raises
        UnreadableValueError if none is accepted and one would lose a part of the text."""
        try:
            texts = unique_keys([(key, raw.text) for key, raw in members])
        except RepeatedKeyError as error:
            raise UnreadableValueError(str(error)) from None
        readings, failures = [], []
        with refusing_deep_nesting():
            for shape in self._shapes:
                try:
                    readings.append(self._as_object(shape, dict(members)))
                except UnreadableValueError as error:
                    failures.append(error)
                else:
                    if self._reader.holds(shape, readings[-1]):
                        return readings[-1]
        if failures:
            raise failures[0]
        return readings[0] if readings else texts
