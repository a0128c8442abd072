"""Rules for the values of a schema."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.rules import Reference, Rules
from tokmote.grammar.schema.location import Parts
from tokmote.grammar.schema.numerals import numerals_of
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Number, Object, Shape, String
from tokmote.grammar.schema.style import Lexemes, Style
from tokmote.grammar.schema.texts import most_rounds, texts_of
from tokmote.regex.program import TooComplexError
from tokmote.support.errors import InputError

_MAX_RULES = 50_000

# After each key any later one may come, which takes edges for every pair. So a long list of
# optional keys is cut into rules of this many, which the device follows side by side.
_MAX_SKIPPED = 16


@dataclass(frozen=True)
class Member:
    expression: int
    required: bool


class ValueWriter:
    def __init__(
        self, rules: Rules, reader: Reader, style: Style, markers: Mapping[str, int] | None = None
    ) -> None:
        self.rules, self.reader, self.style = rules, reader, style
        self.lexemes = Lexemes(rules, style, markers or {})
        self.gap, self.comma = self.lexemes.gap, self.lexemes.comma
        self.uses: list[tuple[Parts, int]] = []  # each schema that was written, and its rule
        self._names: dict[Shape, str] = {}
        self._pending: list[tuple[Shape, Parts]] = []
        self._numerals = functools.cache(lambda dfa: texts_of(rules, dfa, rules.characters))

    def value(self, parts: Parts) -> int:
        shapes = self.reader.to_write(parts)
        expression = self.rules.share(self.rules.choice(self.shape(s, parts) for s in shapes))
        self.uses.append((parts, expression))
        return expression

    def shape(self, shape: Shape, parts: Parts) -> int:
        """The rule is written by `finish`, so that a schema can refer to itself."""
        if isinstance(shape, Constant):
            return self.constant(shape.value)
        if shape not in self._names:
            self._names[shape] = self.rules.declare("value")
            self.rules.shared.add(self._names[shape])
            self._pending.append((shape, parts))
        return self.rules.add(Reference(self._names[shape]))

    def finish(self) -> None:
        while self._pending:
            shape, parts = self._pending.pop()
            try:
                if len(self.rules.bodies) > _MAX_RULES:
                    raise TooComplexError
                self.rules.bodies[self._names[shape]] = self._write(shape)
            except TooComplexError:
                raise too_complex(parts) from None

    def _write(self, shape: Shape) -> int:
        rules = self.rules
        match shape:
            case Number():
                return rules.choice(
                    rules.sequence([rules.text(sign), self._numerals(numerals)])
                    for sign, numerals in numerals_of(shape).items()
                )
            case String():
                return self.lexemes.string(shape)
            case Array():
                return self._bracketed("[]", self._items(shape))
            case Object():
                return self._bracketed("{}", self._members(shape))
            case _:
                return self.constant(shape.value)

    def _bracketed(self, brackets: str, inside: int) -> int:
        opening, closing = map(self.rules.text, brackets)
        return self.rules.sequence([opening, self.gap, inside, closing])

    def constant(self, value: Any) -> int:
        rules = self.rules
        if isinstance(value, str):
            return self.lexemes.exact_string(value)
        if isinstance(value, list | dict):
            if isinstance(value, list):
                items = [rules.sequence([self.constant(item), self.gap]) for item in value]
            else:
                items = [self._pair(self._key(k), self.constant(v)) for k, v in value.items()]
            inside = self.in_order([Member(item, True) for item in items], None, self.comma)
            return self._bracketed("[]" if isinstance(value, list) else "{}", inside)
        return self.lexemes.word(value)

    def _key(self, key: str | String) -> int:
        """One key, or any of a set of them."""
        if isinstance(key, str):
            return self.lexemes.exact_key(key)
        return self.lexemes.bare_key(key) if self.style.bare_keys else self.shape(key, ())

    def _pair(self, key: int, value: int) -> int:
        colon = self.rules.text(":"), self.lexemes.after_separator
        return self.rules.sequence([key, self.gap, *colon, value, self.gap])

    def _members(self, shape: Object) -> int:
        members = [
            Member(self._pair(self._key(name), self.value(parts)), name in shape.required)
            for name, parts in shape.properties
        ]
        further = [
            self._pair(self.shape(keys, ()), self.value(parts))
            for keys, parts in shape.further_keys()
        ]
        other = self.rules.choice(further) if further else None
        return self.in_order(members, other, self.comma)

    def one_or_more(self, item: int, between: int) -> int:
        """A loop with one copy of `item`."""
        rules = self.rules
        name = rules.declare("loop")
        rules.inline.add(name)
        loop = rules.add(Reference(name))
        rules.bodies[name] = rules.sequence([item, rules.optional(rules.sequence([between, loop]))])
        return loop

    def in_order(self, members: Sequence[Member], other: int | None, between: int) -> int:
        """The required members and any of the rest, in order, then any number of `other`."""
        rules = self.rules
        # One member or more, from some place on.
        onward = rules.choice(()) if other is None else self.one_or_more(other, between)
        may_stop, skippable = True, 0
        for member in reversed(members):
            after = rules.sequence([between, onward])
            here = rules.sequence([member.expression, rules.optional(after) if may_stop else after])
            skippable = 0 if member.required else skippable + 1
            join = rules.share if skippable % _MAX_SKIPPED == _MAX_SKIPPED - 1 else rules.inlined
            onward = join(here if member.required else rules.choice([here, onward]))
            may_stop &= not member.required
        return rules.optional(onward) if may_stop else onward

    def _items(self, shape: Array) -> int:
        """The prefix is spelled out, and at least the first item, which has no comma before it."""
        rules = self.rules
        if shape.least > MAX_ROUNDS:
            raise TooComplexError

        def item(index: int) -> int:
            value = self.value(shape.item(index))
            return rules.sequence([*([self.comma] if index else []), value, self.gap])

        spelled = int(min(max(len(shape.prefix), 1), shape.most))
        rest = rules.sequence(())
        if shape.most > spelled:
            most = most_rounds(shape.most - spelled)
            rest = rules.repeat(item(spelled), max(shape.least - spelled, 0), most)
        for index in reversed(range(spelled)):
            rest = rules.sequence([item(index), rest])
            rest = rest if index < shape.least else rules.optional(rest)
        return rest


def too_complex(parts: Parts) -> InputError:
    problem = "this needs too large an automaton. Simplify its pattern, or lower its minimum."
    return parts[0].error(problem) if parts else InputError(f"In the schema, {problem}")
