"""Parses the regular expressions of pre-tokenizers, triggers and JSON Schemas."""

import re
from dataclasses import dataclass
from typing import NoReturn

from tokmote.regex import unicode
from tokmote.regex.dialects import Dialect, Shorthand
from tokmote.regex.properties import property_named
from tokmote.regex.ranges import (
    ANY_CHARACTER,
    MAX_CODE_POINT,
    Range,
    Ranges,
    complement,
    contains,
    of_characters,
    union,
)
from tokmote.support.errors import InputError


@dataclass(frozen=True)
class Characters:
    ranges: Ranges


@dataclass(frozen=True)
class Sequence:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    """Alternatives in order of preference."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    greedy: bool = True


@dataclass(frozen=True)
class Capture:
    number: int
    body: "Node"


@dataclass(frozen=True)
class Ahead:
    """A look-ahead: (?=body) if `positive`, and otherwise (?!body)."""

    body: "Node"
    positive: bool


@dataclass(frozen=True)
class Behind:
    """A look-behind: (?<=body) if `positive`, and otherwise (?<!body)."""

    body: "Node"
    positive: bool


@dataclass(frozen=True)
class Anchor:
    at_end: bool


Node = Characters | Sequence | Choice | Repeat | Capture | Ahead | Behind | Anchor

ANYTHING = Repeat(Characters(ANY_CHARACTER), 0, None)
NEWLINE = Characters(of_characters("\n"))

# What `$` means to Python.
END_OF_LAST_LINE = Choice((Anchor(at_end=True), Ahead(Sequence((NEWLINE, Anchor(True))), True)))

_MAX_COUNT = 100_000
_MAX_NESTING = 64

_QUANTIFIER = re.compile(r"([*+?])|\{([0-9]*)(,([0-9]*))?\}(?<!\{\})")
_SHORT_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHOR = re.compile(r"(\^|\\A)|\$|\\[zZ]")
_GROUP_NAME = re.compile(r"\?P?<\w+>")
_CODE_ESCAPE = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})")
_PORTABLE_CODE_ESCAPE = re.compile(r"u\{([0-9a-fA-F]{1,6})\}|([0-3][0-7]{2}|0[0-7])")
_PROPERTY_ESCAPE = re.compile(r"([pP])(?:\{([\w=]+)\}|([A-Z]))")
_WORD_BOUNDARY = re.compile(r"\\([bB])")
_LOOK_BEHIND = re.compile(r"\?<([=!])")
_LEADING_BRACKET = re.compile(r"\][^\[]*\]")  # as in [^]], where only Python reads one class
_CONTROL_ESCAPES = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "0": "\0"}


def parse(pattern: str, dialect: Dialect, *, wide: bool = False) -> Node:
    """Parse a pattern as what all the dialect's engines match or, if `wide`, what any might."""
    parser = _Parser(pattern, dialect)
    parser.negated = wide
    parser.caseless = dialect.portable and parser.skip("(?i)")
    node = parser.choice()
    if parser.at < len(pattern):
        parser.fail("this ')' closes nothing")
    return node


def literal(text: str) -> Node:
    return Sequence(tuple(Characters(of_characters(character)) for character in text))


def is_anchored(node: Node) -> bool:
    """Whether it plainly matches only at the start of the text."""
    return isinstance(node, Sequence) and node.items[:1] == (Anchor(at_end=False),)


class _Parser:
    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self.pattern = pattern
        self.dialect = dialect
        self.at = 0
        self.captures = 0
        self.depth = 0
        self.negated = False  # what is being parsed will be excluded, not matched
        self.caseless = False
        self.in_look_behind = False

    def fail(self, problem: str) -> NoReturn:
        raise InputError(
            f"Cannot compile the pattern {self.pattern!r:.200} at column {self.at + 1}: {problem}. "
            "Rewrite it without that."
        )

    def skip(self, text: str) -> bool:
        found = self.pattern.startswith(text, self.at)
        self.at += len(text) if found else 0
        return found

    def scan(self, expected: re.Pattern[str]) -> re.Match[str] | None:
        if match := expected.match(self.pattern, self.at):
            self.at = match.end()
        return match

    def take(self) -> str:
        if self.at == len(self.pattern):
            self.fail("it ends too soon")
        self.at += 1
        return self.pattern[self.at - 1]

    def choice(self) -> Node:
        options = [self.sequence()]
        while self.skip("|"):
            options.append(self.sequence())
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def sequence(self) -> Node:
        items = []
        while self.at < len(self.pattern) and self.pattern[self.at] not in "|)":
            items.append(self.quantified(self.atom()))
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def count(self, digits: str) -> int:
        if not digits:
            self.fail("engines disagree on a count with no minimum")
        if len(digits) > len(str(_MAX_COUNT)) or int(digits) > _MAX_COUNT:
            self.fail(f"a count is over {_MAX_COUNT:,}")
        return int(digits)

    def quantified(self, body: Node) -> Node:
        match = self.scan(_QUANTIFIER)
        if match is None:
            return body
        if match[1]:
            least, most = _SHORT_QUANTIFIERS[match[1]]
        else:
            least = self.count(match[2])
            most = least if match[3] is None else self.count(match[4]) if match[4] else None
        if most is not None and most < least:
            self.fail("the counts are in the wrong order")
        return Repeat(body, least, most, greedy=not self.skip("?"))

    def atom(self) -> Node:
        if self.skip("("):
            return self.group()
        if self.skip("["):
            return Characters(self.character_class())
        if anchor := self.scan(_ANCHOR):
            if not anchor[1]:
                self.refuse_in_look_behind()
            if anchor[0] == "$" and self.negated and self.dialect.portable:
                return END_OF_LAST_LINE
            return Anchor(at_end=not anchor[1])
        if self.dialect.portable and (letter := self.scan(_WORD_BOUNDARY)):
            self.refuse_in_look_behind()
            boundary = _word_boundary(self.dialect, (letter[1] == "b") ^ self.negated)
            return Ahead(boundary, positive=False) if self.negated else boundary
        if self.skip("."):
            return Characters(complement(self.dialect.line_ends.chosen(wide=not self.negated)))
        if _QUANTIFIER.match(self.pattern, self.at):
            self.fail(f"this '{self.pattern[self.at]}' has nothing to repeat")
        return Characters(self.in_any_case(self.member()))

    def refuse_in_look_behind(self) -> None:
        if self.in_look_behind:
            self.fail("a look-behind cannot hold another assertion")

    def look_behind(self, *, positive: bool) -> Node:
        self.refuse_in_look_behind()
        self.in_look_behind = True
        body = self.group_body(negate=not positive)
        self.in_look_behind = False
        return Behind(body, positive)

    def group(self) -> Node:
        if self.skip("?:"):
            return self.group_body()
        if self.skip("?i:"):
            return self.group_body(caseless=True)
        if self.pattern.startswith(("?=", "?!"), self.at):
            if not self.dialect.looks_ahead:
                self.fail("look-ahead is not supported")
            self.refuse_in_look_behind()
            positive = self.skip("?=") or not self.skip("?!")
            return Ahead(self.group_body(negate=not positive), positive)
        if self.dialect.portable and (behind := self.scan(_LOOK_BEHIND)):
            return self.look_behind(positive=behind[1] == "=")
        if not self.scan(_GROUP_NAME) and self.skip("?"):
            kinds = "flags" if self.dialect.portable else "flags and look-behind"
            self.fail(f"{kinds} are not supported")
        self.captures += 1
        return Capture(self.captures, self.group_body())

    def group_body(self, *, negate: bool = False, caseless: bool = False) -> Node:
        if self.depth == _MAX_NESTING:
            self.fail(f"groups nest over {_MAX_NESTING} deep")
        outside = self.depth, self.negated, self.caseless
        self.depth += 1
        self.negated ^= negate
        self.caseless |= caseless
        body = self.choice()
        self.depth, self.negated, self.caseless = outside
        if not self.skip(")"):
            self.fail("a group is not closed")
        return body

    def in_any_case(self, ranges: Ranges) -> Ranges:
        if not self.caseless:
            return ranges
        ranges = unicode.in_any_case(ranges) or self.fail("(?i:...) can only hold ASCII")
        if self.dialect.portable and self.negated and contains(ranges, ord("i")):
            return union(ranges + of_characters("\u0130\u0131"))  # which Python folds to i
        return ranges

    def character_class(self) -> Ranges:
        portable, negated = self.dialect.portable, self.skip("^")
        if portable and _LEADING_BRACKET.match(self.pattern, self.at):
            self.fail("engines disagree on a class that starts with ']'")
        self.negated ^= negated
        ranges: list[Range] = []
        while not self.skip("]"):
            if self.pattern.startswith("[:" if portable else ("[:", "&&"), self.at):
                self.fail("engines disagree on nested classes")
            ranges += self.member_or_range()
        members = self.in_any_case(union(ranges))
        self.negated ^= negated
        return complement(members) if negated else members

    def member_or_range(self) -> Ranges:
        first = self.member()
        if not _is_single(first) or self.pattern.startswith("-]", self.at) or not self.skip("-"):
            return first
        last = self.member()
        if self.dialect.portable and not _is_single(last):  # as in [.-\w]
            return first + of_characters("-") + last
        if not _is_single(last) or last < first:
            self.fail("this is not a range")
        return ((first[0][0], last[0][0]),)

    def chosen(self, shorthand: Shorthand, *, inverted: bool) -> Ranges:
        ranges = shorthand.chosen(wide=self.negated ^ inverted)
        return complement(ranges) if inverted else ranges

    def named_class(self, name: str) -> Shorthand:
        if self.dialect.portable:
            return property_named(name) or self.fail(f"the class {name} is not supported")
        return Shorthand(unicode.category(name) or self.fail(f"{name} is not a general category"))

    def member(self) -> Ranges:
        """One character, or one escape that stands for a set of them."""
        if not self.skip("\\"):
            return of_characters(self.take())
        if code := self.scan(_CODE_ESCAPE):
            return of_characters(chr(int(code[1] or code[2], 16)))
        if self.dialect.portable and (code := self.scan(_PORTABLE_CODE_ESCAPE)):
            value = int(code[1], 16) if code[1] else int(code[2], 8)
            return ((value, value),) if value <= MAX_CODE_POINT else self.fail("no such character")
        if name := self.scan(_PROPERTY_ESCAPE):
            return self.chosen(self.named_class(name[2] or name[3]), inverted=name[1] == "P")
        letter = self.take()
        if letter in "sSdDwW" and (shorthand := self.dialect.shorthand(letter.lower())):
            return self.chosen(shorthand, inverted=letter.isupper())
        if letter in "123456789k":
            self.fail("back-references are not supported")
        if letter.isascii() and letter.isalpha() and letter not in _CONTROL_ESCAPES:
            self.fail(f"\\{letter} is not supported")
        return of_characters(_CONTROL_ESCAPES.get(letter, letter))


def _word_boundary(dialect: Dialect, wanted: bool) -> Node:
    """Where every engine sees a word boundary or, if not `wanted`, sees none."""
    shorthand = dialect.shorthand("w") or Shorthand(())
    word, maybe = (Characters(shorthand.chosen(wide=wide)) for wide in (False, True))
    before = Behind(word, True), Behind(maybe, False)
    after = Ahead(word, True), Ahead(maybe, False)
    pairs = zip(before, reversed(after) if wanted else after, strict=True)
    return Choice(tuple(map(Sequence, pairs)))


def _is_single(ranges: Ranges) -> bool:
    return len(ranges) == 1 and ranges[0][0] == ranges[0][1]
