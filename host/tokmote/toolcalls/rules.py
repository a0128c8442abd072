"""The rules for a turn's calls, from the text that opens them."""

import functools
import itertools
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tokmote.grammar.rules import ROOT, Rules
from tokmote.grammar.schema.build import refusing_deep_nesting, require_finishable
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.members import Member, one_or_more
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Constant, Object, Shape, String
from tokmote.grammar.schema.style import texts_without, trimmed_key
from tokmote.grammar.schema.texts import texts_of
from tokmote.grammar.schema.values import ValueWriter, too_complex
from tokmote.regex.language import spelled
from tokmote.regex.program import TooComplexError
from tokmote.regex.ranges import Ranges
from tokmote.support.errors import InputError
from tokmote.toolcalls.bounds import BoundedReader, Bounds
from tokmote.toolcalls.formats import Format, Keywords, Tags
from tokmote.toolcalls.layout import Field, Marker, Space, Text, pieces_of
from tokmote.toolcalls.tool import Tool

_log = logging.getLogger(__name__)

_INDEX = r"0|[1-9]\d{0,2}"


def argument_shapes(reader: Reader, schema: Location) -> list[Object]:
    """The shapes of a tool's arguments: objects with only keys that the schema lists or invites."""
    shapes = reader.to_write((schema,))
    objects = [replace(shape, listed=True) for shape in shapes if isinstance(shape, Object)]
    if shapes and not objects:
        raise schema.error(
            'arguments must be an object. Use {"type": "object", "properties": ...}.'
        )
    return objects


def _key_pattern(arguments: Tags | Keywords) -> str:
    if isinstance(arguments, Keywords):
        return trimmed_key(arguments.key_stops)
    return rf"[^{re.escape(arguments.key_stops)}\x00-\x1f]+"


class _CallWriter:
    def __init__(self, values: ValueWriter, call_format: Format, bounds: Bounds | None) -> None:
        self.values, self.rules = values, values.rules
        self.format, self.bounds = call_format, bounds
        self.index = self.rules.share(texts_of(self.rules, spelled(_INDEX), self.rules.characters))
        self._raw_string = functools.cache(self._write_raw_string)

    def _piece(self, piece: Text | Marker | Space) -> int:
        if isinstance(piece, Marker):
            return self.values.lexemes.marker(piece.text)
        if isinstance(piece, Text):
            return self.rules.text(piece.text)
        *absent, text = piece.spellings(fixed=self.values.style.fixed)
        return self.rules.optional(self.rules.text(text)) if absent else self.rules.text(text)

    def filled(self, layout: str, **fields: int) -> int:
        """The texts of a layout. What stands between two fields is a rule that its users share."""
        rules, parts = self.rules, []
        for is_field, run in itertools.groupby(pieces_of(layout), lambda p: isinstance(p, Field)):
            each = [fields[p.name] if isinstance(p, Field) else self._piece(p) for p in run]
            parts += each if is_field else [rules.share(rules.sequence(each))]
        return rules.sequence(parts)

    def _closed(self, value: int, tags: Tags) -> int:
        closing = [self.rules.text(tags.padding), self.values.lexemes.marker(tags.closing)]
        return self.rules.sequence([value, *closing])

    def _raw_texts(self, shape: String, tags: Tags) -> int:
        """A string as it is, or between the format's verbatim brackets."""
        rules, raw = self.rules, self.values.lexemes.raw_string
        if tags.verbatim is None:
            return raw(shape, tags.closing)
        opening, closing = tags.verbatim.opening, tags.verbatim.closing
        # Outside the brackets, two characters of a tag are ruled out; all would take more states.
        plain = replace(shape, language=shape.language & texts_without(opening[:2]))
        verbatim = [rules.text(opening), raw(shape, closing + tags.closing), rules.text(closing)]
        return rules.choice([raw(plain, tags.closing[:2]), rules.sequence(verbatim)])

    def _write_raw_string(self, shape: String, tags: Tags) -> int:
        """A string and its closing tag, in one rule so that the automaton can tell them apart."""
        return self.rules.share(self._closed(self._raw_texts(shape, tags), tags))

    def _raw_constant(self, text: str, tags: Tags) -> int:
        spellings = [] if tags.closing in text else [text]
        if verbatim := tags.verbatim:
            spellings = [] if verbatim.opening in text else spellings
            if verbatim.is_used(text) and verbatim.closing + tags.closing not in text:
                spellings.append(verbatim.around(text))
        return self.rules.choice(map(self.rules.text, spellings))

    def _raw_shape(self, shape: Shape, parts: Parts, tags: Tags) -> int:
        if isinstance(shape, Constant) and isinstance(shape.value, str):
            return self._raw_constant(shape.value, tags)
        return self.values.shape(shape, parts)

    def _raw_value(self, parts: Parts, tags: Tags) -> int:
        """A value and its closing tag."""
        rules, shapes = self.rules, self.values.reader.to_write(parts)
        try:
            shapes = self.bounds.raw_shapes(parts, shapes) if self.bounds else shapes
            strings = [self._raw_string(s, tags) for s in shapes if isinstance(s, String)]
        except TooComplexError:
            raise too_complex(parts) from None
        others = [self._raw_shape(s, parts, tags) for s in shapes if not isinstance(s, String)]
        closing = rules.share(self._closed(rules.sequence(()), tags))
        value = rules.choice(
            [*strings, *([rules.sequence([rules.choice(others), closing])] if others else [])]
        )
        self.values.uses.append((parts, value))
        # In any order each object is a procedure, so objects cannot share a copy of a last value.
        return rules.share(value) if self.values.style.any_order else value

    def _member(self, key: int, parts: Parts, arguments: Tags | Keywords) -> int:
        opening = self.filled(arguments.opening, KEY=key)
        if isinstance(arguments, Keywords):
            return self.rules.sequence([opening, self.values.value(parts)])
        padding, value = self.rules.text(arguments.padding), self._raw_value(parts, arguments)
        return self.rules.sequence([opening, padding, value, self.filled(arguments.after)])

    def _members(self, shape: Object, schema: Location, arguments: Tags | Keywords) -> int:
        rules, writable, members = self.rules, spelled(_key_pattern(arguments)), []
        for name, parts in shape.properties:
            if not writable.matches(name):
                raise schema.error(
                    f"this format cannot write the key {name!r:.60}. Rename it, with none of "
                    f"{' '.join(arguments.key_stops)}"
                )
            member = self._member(rules.text(name), parts, arguments)
            members.append(Member(member, name in shape.required))
        further = []
        for keys, parts in shape.further_keys():
            key = texts_of(rules, keys.language & writable, rules.characters, keys.least, keys.most)
            further.append(self._member(key, parts, arguments))
        other = rules.choice(further) if further else None
        between = self.filled(arguments.between if isinstance(arguments, Keywords) else "")
        return self.values.in_order(members, other, between, shape)

    def _warn_of_impossible(self, shapes: Sequence[Object]) -> None:
        """Warn of each optional argument whose own keywords contradict each other."""
        members = ((s, name, parts) for s in shapes for name, parts in s.properties if parts)
        places = (parts[0] for shape, name, parts in members if name not in shape.required)
        for place in dict.fromkeys(places):
            is_meant = place.negated or place.is_false or place.has("not")
            if not is_meant and not self.values.reader.to_write((place,)):
                _log.warning(
                    place.error("no value satisfies this, so no call can have it. Relax it.")
                )

    def arguments(self, schema: Location) -> int:
        arguments, shapes = self.format.arguments, argument_shapes(self.values.reader, schema)
        self._warn_of_impossible(shapes)
        return self.rules.choice(
            self._members(shape, schema, arguments)
            if arguments
            else self.values.shape(shape, (schema,))
            for shape in shapes
        )

    def call(self, arguments: Mapping[str, int]) -> int:
        """One call to any of the tools, given the rule for each one's arguments."""
        rules = self.rules
        head, _, rest = self.format.unwrapped_call.partition(Field.NAME.name)
        middle, _, tail = rest.partition(Field.ARGUMENTS.name)
        link = self.filled(middle, INDEX=self.index)
        named = (rules.sequence([rules.text(name), link, each]) for name, each in arguments.items())
        call = rules.sequence([self.filled(head), rules.choice(named), self.filled(tail)])
        if self.format.optional_wrapper is None:
            return call
        call, (before, after) = rules.share(call), map(self.filled, self.format.optional_wrapper)
        return rules.choice(
            [rules.sequence([before, call, after]), rules.sequence([call, rules.optional(after)])]
        )


def _require_writable_names(tools: Sequence[Tool], call_format: Format) -> None:
    for tool, stop in itertools.product(tools, call_format.name_stops):
        if stop in tool.name:
            raise InputError(
                f"In this format {stop!r} ends a tool's name, so {tool.name!r:.60} cannot be "
                "called. Rename the tool."
            )


def call_rules(
    tools: Sequence[Tool],
    call_format: Format,
    markers: Mapping[str, int],
    alphabet: Ranges,
    ignore: Collection[str],
    *,
    parallel: bool,
    fixed: bool,
    any_order: bool,
    bounds: Bounds | None = None,
) -> Rules:
    """The rules of a turn's calls. `markers` has the format's markers that are control tokens."""
    _require_writable_names(tools, call_format)
    rules = Rules()
    rules.alphabet = alphabet
    forbidden = call_format.arguments.closing if isinstance(call_format.arguments, Tags) else ""
    style = replace(call_format.style, fixed=fixed, any_order=any_order, forbidden=forbidden)
    reader = (BoundedReader if bounds else Reader)(ignore, thorough=any_order)
    values = ValueWriter(rules, reader, style, markers)
    writer = _CallWriter(values, call_format, bounds)
    arguments = {tool.name: rules.sequence(()) for tool in tools}
    with refusing_deep_nesting():
        for tool in tools:
            with values.reader.obstacles.noting():
                arguments[tool.name] = writer.arguments(tool.schema)
        values.finish()
    calls = writer.call(arguments)
    if parallel and bounds:
        call = rules.share(calls)
        another = rules.sequence([writer.filled(call_format.between), call])
        calls = rules.sequence([call, rules.repeat(another, 0, bounds.calls - 1)])
    elif parallel:
        calls = one_or_more(rules, calls, writer.filled(call_format.between))
    start, end = writer.filled(call_format.start), writer.filled(call_format.end)
    rules.bodies[ROOT] = rules.sequence([start, calls, end])
    require_finishable(
        values,
        [(t.schema, rules.sequence([rules.text(t.name), arguments[t.name]])) for t in tools],
    )
    return rules
