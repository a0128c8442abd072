"""Reads tool calls by following their format's layout."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from tokmote.grammar.schema.location import Location
from tokmote.toolcalls.formats import Format, Tags, split_fields
from tokmote.toolcalls.raw_values import ArgumentTypes, strict_json
from tokmote.toolcalls.scanner import Reading, Scanner, UnexpectedTextError
from tokmote.toolcalls.tool_list import NAME

_FIELDS = {"NAME": NAME, "INDEX": re.compile("[0-9]*"), "KEY": re.compile("[^<>\n]*")}


class Call(NamedTuple):
    name: str
    arguments: str  # a JSON object


def _lead_of(layout: str) -> str:
    """The first text that a layout must have."""
    return split_fields(layout)[0].split()[0]


class CallReader:
    """Each method raises UnexpectedTextError unless the text follows the layout."""

    def __init__(self, scanner: Scanner, layout: Format, schemas: Mapping[str, Location]) -> None:
        self._scanner, self._layout, self._names = scanner, layout, schemas.keys()
        self._types = {name: ArgumentTypes(s) for name, s in schemas.items() if layout.tags}

    def fixed(self, text: str) -> Reading[None]:
        for index, word in enumerate(re.split(r"\s+", text)):
            if index:
                yield from self._scanner.space()
            yield from self._scanner.expect(word)

    def _filled(self, layout: str) -> Reading[dict[str, str]]:
        fields: dict[str, str] = {}
        for index, piece in enumerate(split_fields(layout)):
            if index % 2 == 0:
                yield from self.fixed(piece)
            elif piece == "ARGUMENTS":
                fields[piece] = yield from self._arguments(fields["NAME"])
            else:
                fields[piece] = yield from self._scanner.run_of(_FIELDS[piece])
        return fields

    def _raw_values(self, tags: Tags) -> Reading[dict[str, str]]:
        texts = {}
        while (yield from self._scanner.sees(_lead_of(tags.opening))):
            key = (yield from self._filled(tags.opening))["KEY"]
            pieces: list[str] = []
            yield from self._scanner.until([tags.closing], pieces.append)
            yield from self.fixed(tags.closing + "\n")
            texts[key] = "".join(pieces).removeprefix(tags.padding).removesuffix(tags.padding)
        return texts

    def _arguments(self, name: str) -> Reading[str]:
        if tags := self._layout.tags:
            texts = yield from self._raw_values(tags)
            typed = self._types[name].apply(texts) if name in self._names else texts
            return json.dumps(typed, ensure_ascii=False)
        return (yield from self._scanner.json_object())

    def call(self) -> Reading[Call]:
        """It is judged only at its end, so that nothing inside a bad call is taken for another."""
        fields = yield from self._filled(self._layout.call)
        try:
            strict_json(fields["ARGUMENTS"])
        except ValueError:
            raise UnexpectedTextError from None
        if fields["NAME"] not in self._names:
            raise UnexpectedTextError
        return Call(fields["NAME"], fields["ARGUMENTS"])

    def sees_another(self) -> Reading[bool]:
        """Takes what stands between two calls."""
        yield from self._scanner.space()
        if separator := self._layout.between.strip():
            if not (yield from self._scanner.sees(separator)):
                return False
            yield from self.fixed(separator + " ")
        return (yield from self._scanner.sees(_lead_of(self._layout.call)))
