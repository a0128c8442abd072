"""Rules for the calls of a list of tools, from the text that opens them."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace

from tokmote.grammar.rules import ROOT, Rules
from tokmote.grammar.schema.build import require_finishable, within_reason
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.members import Member
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Constant, Object, Shape, String
from tokmote.grammar.schema.style import Style
from tokmote.grammar.schema.texts import texts_of
from tokmote.grammar.schema.values import ValueWriter, too_complex
from tokmote.regex.language import spelled
from tokmote.regex.program import TooComplexError
from tokmote.regex.ranges import Ranges
from tokmote.toolcalls.formats import Format, Tags, split_fields, split_markers

_INDEX = r"0|[1-9]\d{0,2}"
_KEY = r"[^<>\x00-\x1f]+"  # in a tag


def argument_shapes(reader: Reader, schema: Location) -> list[Object]:
    """Arguments are an object, with no keys but those that the schema lists or invites."""
    shapes = reader.to_write((schema,))
    objects = [replace(shape, listed=True) for shape in shapes if isinstance(shape, Object)]
    if shapes and not objects:
        raise schema.error(
            'arguments must be an object. Use {"type": "object", "properties": ...}.'
        )
    return objects


class _CallWriter:
    def __init__(
        self,
        rules: Rules,
        reader: Reader,
        layout: Format,
        markers: Mapping[str, int],
        any_order: bool,
    ) -> None:
        self.rules, self.layout, self.markers = rules, layout, markers
        tags = layout.tags
        style = Style()
        if tags:
            style = Style(
                python_words=tags.python_words,
                python_strings=tags.python_strings,
                forbidden=tags.closing,
            )
        self.values = ValueWriter(rules, reader, replace(style, any_order=any_order), markers)
        self._marker = self.values.lexemes.marker
        self.index = rules.share(texts_of(rules, spelled(_INDEX), rules.characters))
        self.keys = spelled(_KEY)
        self.raw_string = functools.cache(self._raw_string)

    def fixed(self, text: str) -> int:
        rules, parts = self.rules, []
        for index, piece in enumerate(split_markers(text)):
            if index % 2:
                parts.append(self._marker(piece))
            else:
                parts += [
                    rules.optional(rules.text(c)) if c.isspace() else rules.text(c) for c in piece
                ]
        return rules.share(rules.sequence(parts))

    def filled(self, pieces: list[str], **fields: int) -> int:
        parts = (fields[p] if index % 2 else self.fixed(p) for index, p in enumerate(pieces))
        return self.rules.sequence(parts)

    def _closed(self, value: int, tags: Tags) -> int:
        closing = self.rules.sequence([self.rules.text(tags.padding), self._marker(tags.closing)])
        return self.rules.sequence([value, closing])

    def _raw_string(self, shape: String, tags: Tags) -> int:
        """Its closing tag is in the same rule, so the automaton tells them apart by itself."""
        return self.rules.share(
            self._closed(self.values.lexemes.raw_string(shape, tags.closing), tags)
        )

    def _raw_shape(self, shape: Shape, parts: Parts) -> int:
        if isinstance(shape, Constant) and isinstance(shape.value, str):
            spoiled = self.values.style.forbidden in shape.value
            return self.rules.choice(()) if spoiled else self.rules.text(shape.value)
        return self.values.shape(shape, parts)

    def _raw_value(self, parts: Parts, tags: Tags) -> int:
        rules, shapes = self.rules, self.values.reader.to_write(parts)
        try:
            strings = [self.raw_string(s, tags) for s in shapes if isinstance(s, String)]
        except TooComplexError:
            raise too_complex(parts) from None
        others = [self._raw_shape(s, parts) for s in shapes if not isinstance(s, String)]
        closing = rules.share(self._closed(rules.sequence(()), tags))
        value = rules.choice(
            [*strings, *([rules.sequence([rules.choice(others), closing])] if others else [])]
        )
        self.values.uses.append((parts, value))
        # In any order each object is a procedure, so objects cannot share a copy of a last value.
        return rules.share(value) if self.values.style.any_order else value

    def _tagged(self, key: int, parts: Parts, tags: Tags) -> int:
        opening = self.filled(split_fields(tags.opening), KEY=key)
        padding, value = self.rules.text(tags.padding), self._raw_value(parts, tags)
        return self.rules.sequence([opening, padding, value, self.fixed("\n")])

    def _tagged_arguments(self, shape: Object, schema: Location, tags: Tags) -> int:
        rules, members = self.rules, []
        for name, parts in shape.properties:
            if not self.keys.matches(name):
                raise schema.error(f"{name!r:.60} cannot be written in a tag. Rename it.")
            members.append(
                Member(self._tagged(rules.text(name), parts, tags), name in shape.required)
            )
        further = [
            self._tagged(
                texts_of(rules, keys.language & self.keys, rules.characters, keys.least, keys.most),
                parts,
                tags,
            )
            for keys, parts in shape.further_keys()
        ]
        other = rules.choice(further) if further else None
        return self.values.in_order(members, other, rules.sequence(()), shape)

    def arguments(self, schema: Location) -> int:
        tags = self.layout.tags
        return self.rules.choice(
            self._tagged_arguments(shape, schema, tags)
            if tags
            else self.values.shape(shape, (schema,))
            for shape in argument_shapes(self.values.reader, schema)
        )

    def call(self, arguments: Mapping[str, int]) -> int:
        before, _, *middle, _, after = split_fields(self.layout.call)
        link = self.filled(middle, INDEX=self.index)
        named = (self.rules.sequence([self.rules.text(n), link, a]) for n, a in arguments.items())
        return self.rules.sequence(
            [self.fixed(before), self.rules.choice(named), self.fixed(after)]
        )


def call_rules(
    schemas: Mapping[str, Location],
    layout: Format,
    markers: Mapping[str, int],
    alphabet: Ranges,
    ignore: Collection[str],
    *,
    parallel: bool,
    any_order: bool,
) -> Rules:
    """`markers` are those of the format that the vocabulary has as control tokens."""
    rules = Rules()
    rules.alphabet = alphabet
    writer = _CallWriter(rules, Reader(ignore), layout, markers, any_order)
    with within_reason():
        arguments = {name: writer.arguments(schema) for name, schema in schemas.items()}
        writer.values.finish()
    calls = writer.call(arguments)
    if parallel:
        calls = writer.values.one_or_more(calls, writer.fixed(layout.between))
    rules.bodies[ROOT] = rules.sequence(
        [writer.fixed(layout.start), calls, writer.fixed(layout.end)]
    )
    named = {name: rules.sequence([rules.text(name), arguments[name]]) for name in schemas}
    require_finishable(writer.values, [(schemas[name], named[name]) for name in schemas])
    return rules
