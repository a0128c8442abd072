"""Rules for the values of a schema."""

import collections
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.rules import Reference, Rules
from tokmote.grammar.schema.finite import MAX_IN_RANGE, distinct_values
from tokmote.grammar.schema.location import Parts
from tokmote.grammar.schema.members import Member, Members
from tokmote.grammar.schema.numerals import numerals_of
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Number, Object, Shape, String
from tokmote.grammar.schema.style import Lexemes, Style
from tokmote.grammar.schema.texts import most_rounds, texts_of
from tokmote.regex.program import TooComplexError
from tokmote.support.errors import InputError

_MAX_RULES = 50_000

# Each alternative of an object copies its members' values. A large grammar calls large ones.
_MAX_COPIES = 2
_MANY_NODES = 2000
_FEW_SHAPES = 16


class ValueWriter:
    """Adds to `rules` the expressions that match a schema's values, written in one style."""

    def __init__(
        self, rules: Rules, reader: Reader, style: Style, markers: Mapping[str, int] | None = None
    ) -> None:
        self.rules, self.reader, self.style = rules, reader, style
        self.lexemes = Lexemes(rules, style, markers or {})
        self.gap, self.comma = self.lexemes.gap, self.lexemes.comma
        self.uses: list[tuple[Parts, int]] = []  # each schema that was written, and its rule
        self._copies = collections.Counter[Parts]()
        self._names: dict[Shape, str] = {}
        self._pending: list[tuple[Shape, Parts]] = []
        self._numerals = functools.cache(lambda dfa: texts_of(rules, dfa, rules.characters))

    def value(self, parts: Parts) -> int:
        shapes = self.reader.to_write(parts)
        expression = self.rules.share(self.rules.choice(self.shape(s, parts) for s in shapes))
        self.uses.append((parts, expression))
        is_large = len(shapes) > _FEW_SHAPES or any(isinstance(s, Array | Object) for s in shapes)
        self._copies[parts] += bool(parts) and is_large
        if self._copies[parts] > _MAX_COPIES and len(self.rules.nodes) > _MANY_NODES:
            return self.rules.call(expression)
        return expression

    def shape(self, shape: Shape, parts: Parts) -> int:
        """A reference to a shape's rule. `finish` writes it later, so that a schema can recur."""
        if isinstance(shape, Constant):
            return self.constant(shape.value)
        if shape not in self._names:
            self._names[shape] = self.rules.declare("value")
            self.rules.shared.add(self._names[shape])
            self._pending.append((shape, parts))
        return self.rules.add(Reference(self._names[shape]))

    def finish(self) -> None:
        """Write the rule of every shape that has been referred to."""
        while self._pending:
            shape, parts = self._pending.pop()
            try:
                if len(self.rules.bodies) > _MAX_RULES:
                    raise TooComplexError
                self.rules.bodies[self._names[shape]] = self._write(shape)
            except TooComplexError:
                self.reader.obstacles.note(too_complex(parts))
                self.rules.bodies[self._names[shape]] = self.rules.sequence(())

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
            case Array(unique=True) if shape.most > 1:
                return self._bracketed("[]", self._unique_items(shape))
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
        if isinstance(value, list):
            items = [Member(rules.sequence([self.constant(v), self.gap]), True) for v in value]
            return self._bracketed("[]", Members(rules, items, None, self.comma).in_listed_order())
        if isinstance(value, dict):
            pairs = [self._pair(self._key(k), self.constant(v)) for k, v in value.items()]
            members = [Member(pair, True) for pair in pairs]
            return self._bracketed("{}", self.in_order(members, None, self.comma, Object()))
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
            self._pair(self._key(keys), self.value(parts)) for keys, parts in shape.further_keys()
        ]
        other = self.rules.choice(further) if further else None
        return self.in_order(members, other, self.comma, shape)

    def in_order(
        self, listed: Sequence[Member], other: int | None, between: int, shape: Object
    ) -> int:
        """The members of an object, in the style's order of keys. Every format joins them here.

        `listed` has one for each of the shape's properties, and `other` matches any further one.
        """
        least = shape.least
        if len(listed) + 1 < least <= shape.most and other is not None:
            why = "A key that is not under 'properties' could repeat, so all such count as one."
            if self.reader.shapes(shape.extra) or shape.patterns:
                least = 0 if self._give_up(shape, "minProperties", least, why) else least
        members = Members(self.rules, listed, other, between, least, shape.most)
        return members.in_any_order() if self.style.any_order else members.in_listed_order()

    def _give_up(self, shape: Shape, keyword: str, value: object, why: str) -> bool:
        """Note an obstacle at each of the shape's schemas that has this value for the keyword."""
        schemas = [each for each in shape.sources if each.value.get(keyword) == value]
        for schema in schemas:
            self.reader.obstacles.give_up(schema, keyword, why)
        return bool(schemas)

    def _unique_items(self, shape: Array) -> int:
        """Each value is a member that may come once, like a key."""
        rules = self.rules
        groups = None if shape.prefix else distinct_values(self.reader.to_write(shape.rest))
        if groups is None:
            why = (
                "All items must come from one finite set: an enum, booleans, or a range of up to "
                f"{MAX_IN_RANGE} numbers."
            )
            noted = self._give_up(shape, "uniqueItems", True, why)
            return self._items(shape) if noted else rules.choice(())
        items = [
            Member(rules.sequence([rules.choice(map(self.constant, group)), self.gap]), False)
            for group in groups
        ]
        return Members(rules, items, None, self.comma, shape.least, shape.most).in_any_order()

    def _items(self, shape: Array) -> int:
        """An array's items. The first, and any in the prefix, are unrolled. The rest repeat."""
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
