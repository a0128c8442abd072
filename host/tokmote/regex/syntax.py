"""Parses the regular expressions of pre-tokenizers, triggers and JSON Schemas."""

import re
from dataclasses import dataclass
from typing import NoReturn

from tokmote.regex import unicode
from tokmote.regex.dialects import Dialect
from tokmote.regex.ranges import (
    ANY_CHARACTER,
    Range,
    Ranges,
    complement,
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
    """Matches nothing, if `body` matches next or, when not `positive`, does not."""

    body: "Node"
    positive: bool


@dataclass(frozen=True)
class Anchor:
    at_end: bool


Node = Characters | Sequence | Choice | Repeat | Capture | Ahead | Anchor

ANYTHING = Repeat(Characters(ANY_CHARACTER), 0, None)

_MAX_COUNT = 100_000
_MAX_NESTING = 64

_QUANTIFIER = re.compile(r"([*+?])|\{([0-9]*)(,([0-9]*))?\}(?<!\{\})")
_SHORT_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHOR = re.compile(r"(\^|\\A)|\$|\\[zZ]")
_GROUP_NAME = re.compile(r"\?P?<\w+>")
_CODE_ESCAPE = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})")
_PROPERTY_ESCAPE = re.compile(r"([pP])\{(\w+)\}")
_CONTROL_ESCAPES = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "0": "\0"}


def parse(pattern: str, dialect: Dialect) -> Node:
    parser = _Parser(pattern, dialect)
    node = parser.choice()
    if parser.at < len(pattern):
        parser.fail("this ')' closes nothing")
    return node


def literal(text: str) -> Node:
    return Sequence(tuple(Characters(of_characters(character)) for character in text))


class _Parser:
    def __init__(self, pattern: str, dialect: Dialect) -> None:
        self.pattern = pattern
        self.dialect = dialect
        self.at = 0
        self.captures = 0
        self.depth = 0
        self.negated = False  # what is being parsed will be excluded, not matched
        self.caseless = False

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
            return Anchor(at_end=not anchor[1])
        if self.skip("."):
            return Characters(complement(self.dialect.line_ends.chosen(wide=not self.negated)))
        if _QUANTIFIER.match(self.pattern, self.at):
            self.fail(f"this '{self.pattern[self.at]}' has nothing to repeat")
        return Characters(self.in_any_case(self.member()))

    def group(self) -> Node:
        if self.skip("?:"):
            return self.group_body()
        if self.skip("?i:"):
            return self.group_body(caseless=True)
        if self.pattern.startswith(("?=", "?!"), self.at):
            if not self.dialect.looks_ahead:
                self.fail("look-ahead is not supported")
            positive = self.skip("?=") or not self.skip("?!")
            return Ahead(self.group_body(negate=not positive), positive)
        if not self.scan(_GROUP_NAME) and self.skip("?"):
            self.fail("flags and look-behind are not supported")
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
        return unicode.in_any_case(ranges) or self.fail("(?i:...) can only hold ASCII")

    def character_class(self) -> Ranges:
        negated = self.skip("^")
        self.negated ^= negated
        ranges: list[Range] = []
        while not self.skip("]"):
            if self.pattern.startswith(("[:", "&&"), self.at):
                self.fail("engines disagree on nested classes")
            member = self.member()
            if _is_single(member) and not self.pattern.startswith("-]", self.at) and self.skip("-"):
                last = self.member()
                if not _is_single(last) or last < member:
                    self.fail("this is not a range")
                member = ((member[0][0], last[0][0]),)
            ranges += member
        self.negated ^= negated
        members = self.in_any_case(union(ranges))
        return complement(members) if negated else members

    def member(self) -> Ranges:
        """One character, or one escape that stands for a set of them."""
        if not self.skip("\\"):
            return of_characters(self.take())
        if code := self.scan(_CODE_ESCAPE):
            return of_characters(chr(int(code[1] or code[2], 16)))
        if name := self.scan(_PROPERTY_ESCAPE):
            ranges = unicode.category(name[2]) or self.fail(f"{name[2]} is not a general category")
            return ranges if name[1] == "p" else complement(ranges)
        letter = self.take()
        if letter in "sSdDwW" and (shorthand := self.dialect.shorthand(letter.lower())):
            ranges = shorthand.chosen(wide=self.negated ^ letter.isupper())
            return complement(ranges) if letter.isupper() else ranges
        if letter in "123456789k":
            self.fail("back-references are not supported")
        if letter.isascii() and letter.isalpha() and letter not in _CONTROL_ESCAPES:
            self.fail(f"\\{letter} is not supported")
        return of_characters(_CONTROL_ESCAPES.get(letter, letter))


def _is_single(ranges: Ranges) -> bool:
    return len(ranges) == 1 and ranges[0][0] == ranges[0][1]
