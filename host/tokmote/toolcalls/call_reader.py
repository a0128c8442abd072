"""Reads tool calls by following their format's layouts."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from tokmote.toolcalls.formats import Format, Keywords, Tags
from tokmote.toolcalls.layout import Field, Space, first_text, pieces_of
from tokmote.toolcalls.raw_values import ArgumentTypes, RawValue
from tokmote.toolcalls.scanner import Reading, Scanner, UnexpectedTextError
from tokmote.toolcalls.tool import NOT_IN_NAMES, Tool
from tokmote.toolcalls.value_reader import ValueReader, load_value


class Call(NamedTuple):
    name: str
    arguments: str  # a JSON object


def _all_but(characters: str) -> re.Pattern[str]:
    return re.compile(rf"[^{re.escape(characters)}\x00-\x1f]*")


class CallReader:
    """Reads the calls of one format. Any amount of whitespace may stand where a layout has some.

    Each method raises UnexpectedTextError unless the text follows the format.
    """

    def __init__(self, scanner: Scanner, call_format: Format, tools: Sequence[Tool]) -> None:
        self._scanner, self._format = scanner, call_format
        self._values = ValueReader(scanner, call_format.style)
        self._names = {tool.name for tool in tools}
        is_raw = isinstance(call_format.arguments, Tags)
        self._types = {tool.name: ArgumentTypes(tool) for tool in tools if is_raw}
        self._fields = {
            Field.NAME: _all_but(NOT_IN_NAMES + call_format.name_stops),
            Field.INDEX: re.compile("[0-9]*"),
            Field.KEY: _all_but(call_format.arguments.key_stops if call_format.arguments else ""),
        }

    def follow(self, layout: str) -> Reading[dict[Field, str]]:
        """Takes the text of a layout that has no ARGUMENTS, and returns its fields."""
        fields = {}
        for piece in pieces_of(layout):
            if isinstance(piece, Field):
                fields[piece] = yield from self._scanner.run_of(self._fields[piece])
            elif isinstance(piece, Space):
                yield from self._scanner.space()
            else:
                yield from self._scanner.expect(piece.text)
        return fields

    def _raw_value(self, tags: Tags) -> Reading[RawValue]:
        if tags.verbatim and (yield from self._scanner.skip(tags.verbatim.opening)):
            text = yield from self._scanner.through(tags.verbatim.closing + tags.closing)
            return RawValue(text, is_string=True)
        text = yield from self._scanner.through(tags.closing)
        return RawValue(text.removeprefix(tags.padding).removesuffix(tags.padding))

    def _tagged(self, tags: Tags) -> Reading[list[tuple[str, RawValue]]]:
        members = []
        while (yield from self._scanner.sees(first_text(tags.opening))):
            key = (yield from self.follow(tags.opening))[Field.KEY]
            members.append((key, (yield from self._raw_value(tags))))
            yield from self._scanner.space()
        return members

    def _keywords(self, keywords: Keywords, closing: str) -> Reading[str]:
        """Takes the arguments of a Python call, and returns them as a JSON object."""
        members: list[str] = []
        while True:
            yield from self._scanner.space()
            if (yield from self._scanner.sees(closing)):
                return f"{{{', '.join(members)}}}"
            if members:
                yield from self.follow(keywords.between)
            key = (yield from self.follow(keywords.opening))[Field.KEY].rstrip(" ")
            members.append(f"{json.dumps(key)}: {(yield from self._values.value())}")

    def _arguments(self, closing: str) -> Reading[str | list[tuple[str, RawValue]]]:
        """Takes the arguments, as JSON text that is not yet checked or as untyped values."""
        match self._format.arguments:
            case Tags() as tags:
                return (yield from self._tagged(tags))
            case Keywords() as keywords:
                return (yield from self._keywords(keywords, closing))
            case _ if self._format.style.is_json:
                return (yield from self._scanner.json_object())
            case _:
                return (yield from self._values.value())

    def _checked(self, name: str, arguments: str | list[tuple[str, RawValue]]) -> Call:
        if name not in self._names:
            raise UnexpectedTextError
        if not isinstance(arguments, str):
            value = self._types[name].apply(arguments)
        elif not isinstance(value := load_value(arguments), dict):
            raise UnexpectedTextError
        elif self._format.style.is_json:
            return Call(name, arguments)
        return Call(name, json.dumps(value, ensure_ascii=False))

    def call(self) -> Reading[Call]:
        """One call, which is judged only at its end, so that nothing inside a bad call is taken
        for another. Raises UnreadableValueError if it would lose a part of its arguments."""
        before, after = self._format.optional_wrapper or ("", "")
        head, _, tail = self._format.unwrapped_call.partition(Field.ARGUMENTS.name)
        if wrapped := (yield from self._scanner.sees(first_text(before))):
            yield from self.follow(before)
        name = (yield from self.follow(head))[Field.NAME]
        arguments = yield from self._arguments(first_text(tail))
        yield from self.follow(tail)
        if not wrapped:
            yield from self._scanner.space()
        if wrapped or (yield from self._scanner.sees(first_text(after))):
            yield from self.follow(after)
        return self._checked(name, arguments)

    def sees_another(self) -> Reading[bool]:
        """Takes what stands between two calls, and says whether a call follows."""
        yield from self._scanner.space()
        if separator := first_text(self._format.between):
            if not (yield from self._scanner.skip(separator)):
                return False
            yield from self._scanner.space()
        lead = first_text(self._format.call, stop_at_field=True)
        return (yield from self._scanner.sees(lead if self._format.start else self._format.opener))
