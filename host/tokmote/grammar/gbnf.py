"""Parses GBNF, llama.cpp's grammar syntax."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from tokmote.grammar.rules import ROOT, Reference, Rules, Tokens
from tokmote.regex.ranges import ANY_CHARACTER, MAX_CODE_POINT, Range, complement, union
from tokmote.support.errors import InputError, suggest

_MAX_REPEAT = 2000
_MAX_NESTING = 256

_SPACE = re.compile(r"(?:[ \t]|#[^\r\n]*)*")
_SPACE_OR_LINES = re.compile(r"(?:[ \t\r\n]|#[^\r\n]*)*")
_NAME = re.compile(r"[A-Za-z0-9-]+")
_NUMBER = re.compile(r"[0-9]+")
_TOKEN_TEXT = re.compile(r"<[^>]*>")
_HEX_ESCAPE = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})")
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n"} | {character: character for character in '\\"[]-'}
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

TokenFinder = Callable[[bytes], int | None]


def parse_gbnf(text: str, vocab_size: int, find_token: TokenFinder) -> Rules:
    """`find_token` gives the id of a token that the grammar names by its text."""
    return _Parser(text.removeprefix("\ufeff"), vocab_size, find_token).grammar()


@dataclass
class _Group:
    """An open parenthesis, or a rule's right-hand side."""

    start: int
    options: list[list[int]] = field(default_factory=lambda: [[]])


class _Parser:
    def __init__(self, text: str, vocab_size: int, find_token: TokenFinder) -> None:
        self.text = text
        self.at = 0
        self.vocab_size = vocab_size
        self.find_token = find_token
        self.rules = Rules()
        self.first_uses: dict[str, int] = {}

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        before = self.text[: self.at if at is None else at]
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        raise InputError(f"Line {line}, column {column}: {problem}")

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def skip(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        self.at += len(expected) if found else 0
        return found

    def scan(self, expected: re.Pattern[str]) -> str:
        match = expected.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def unexpected(self, wanted: str) -> NoReturn:
        hints = {
            "_": " Names hold only letters, digits and '-'.",
            "|": " End the line before with the bar, or put the alternatives in parentheses.",
            "'": " Put text in double quotes.",
        }
        found = repr(self.peek()) if self.peek() else "the end"
        self.fail(f"expected {wanted}, but found {found}.{hints.get(self.peek(), '')}")

    def grammar(self) -> Rules:
        self.scan(_SPACE_OR_LINES)
        while self.peek():
            name = self.scan(_NAME) or self.unexpected("the name of a rule")
            self.scan(_SPACE)
            if not self.skip("::="):
                self.unexpected("'::='")
            self.scan(_SPACE_OR_LINES)
            self.rules.bodies[name] = self.body()
            self.scan(_SPACE_OR_LINES)
        if ROOT not in self.rules.bodies:
            raise InputError(f"The grammar has no rule named '{ROOT}'. Add '{ROOT} ::= ...'.")
        for name, at in self.first_uses.items():
            if name not in self.rules.bodies:
                self.fail(
                    f"the rule '{name}' is not defined. {suggest(name, self.rules.bodies)}", at
                )
        return self.rules

    def body(self) -> int:
        """A right-hand side, which a newline ends unless it follows a bar or is in parentheses."""
        groups = [_Group(self.at)]
        while self.peek() not in ("", "\r", "\n"):
            items = groups[-1].options[-1]
            space = _SPACE_OR_LINES if len(groups) > 1 else _SPACE
            if self.skip("|"):
                groups[-1].options.append([])
                space = _SPACE_OR_LINES
            elif self.skip("("):
                if len(groups) > _MAX_NESTING:
                    self.fail(f"parentheses nest over {_MAX_NESTING} deep. Move some into rules.")
                groups.append(_Group(self.at - 1))
                space = _SPACE_OR_LINES
            elif len(groups) > 1 and self.skip(")"):
                closed = self.close(groups.pop())
                groups[-1].options[-1].append(closed)
                space = _SPACE_OR_LINES if len(groups) > 1 else _SPACE
            elif self.peek() in "*+?{":
                if not items:
                    self.fail(f"'{self.peek()}' has nothing to repeat. Put an item before it.")
                items[-1] = self.rules.repeat(items[-1], *self.counts(space))
            else:
                items.append(self.item())
            self.scan(space)
        if len(groups) > 1:
            self.fail("this '(' is never closed. Add a ')'.", groups[-1].start)
        return self.close(groups[0])

    def close(self, group: _Group) -> int:
        return self.rules.choice(map(self.rules.sequence, group.options))

    def number(self, limit: int, what: str) -> int:
        start = self.at
        digits = (self.scan(_NUMBER) or self.unexpected("a number")).lstrip("0") or "0"
        if len(digits) > 10 or int(digits) > limit:
            self.fail(
                f"{digits:.20} is over the highest {what}, {limit:,}. Use a lower one.", start
            )
        return int(digits)

    def counts(self, space: re.Pattern[str]) -> tuple[int, int | None]:
        start, self.at = self.at, self.at + 1
        if self.text[start] in _QUANTIFIERS:
            return _QUANTIFIERS[self.text[start]]
        self.scan(space)
        least = self.number(_MAX_REPEAT, "repeat count")
        most: int | None = least
        self.scan(space)
        if self.skip(","):
            self.scan(space)
            most = None if self.peek() == "}" else self.number(_MAX_REPEAT, "repeat count")
            self.scan(space)
        if not self.skip("}"):
            self.unexpected("'}'")
        if most is not None and most < least:
            self.fail(f"the maximum {most} is below the minimum {least}. Swap them.", start)
        return least, most

    def item(self) -> int:
        start = self.at
        if self.skip('"'):
            characters = []
            while not self.skip('"'):
                code_point = self.character(start)
                characters.append(self.rules.characters(((code_point, code_point),)))
            return self.rules.sequence(characters)
        if self.skip("["):
            return self.character_class(start)
        if self.skip("."):
            return self.rules.characters(ANY_CHARACTER)
        if self.peek() in "<!":
            negated = self.skip("!")
            return self.rules.add(Tokens(union(self.token_ids()), negated))
        name = self.scan(_NAME) or self.unexpected("text, a class, a token or the name of a rule")
        self.first_uses.setdefault(name, start)
        return self.rules.add(Reference(name))

    def character(self, opened_at: int) -> int:
        if not self.peek():
            self.fail(f"this {self.text[opened_at]} is never closed. Close it.", opened_at)
        if not self.skip("\\"):
            self.at += 1
            return ord(self.text[self.at - 1])
        if escape := self.scan(_HEX_ESCAPE):
            return min(int(escape[1:], 16), MAX_CODE_POINT + 1)
        if self.peek() not in _ESCAPES:
            self.fail(
                f"'\\{self.peek()}' is not an escape. "
                'Use \\t \\r \\n \\\\ \\" \\[ \\] \\- \\xHH \\uHHHH or \\UHHHHHHHH.',
                self.at - 1,
            )
        self.at += 1
        return ord(_ESCAPES[self.text[self.at - 1]])

    def character_class(self, start: int) -> int:
        negated = self.skip("^")
        ranges: list[Range] = []
        while not self.skip("]"):
            low = high = self.character(start)
            if not self.text.startswith("-]", self.at) and self.skip("-"):
                high = self.character(start)
            ranges.append((low, high))
        if not ranges:  # llama.cpp reads both [] and [^] as empty text
            return self.rules.sequence(())
        return self.rules.characters(complement(union(ranges)) if negated else union(ranges))

    def token_ids(self) -> list[Range]:
        start = self.at
        if not self.skip("<["):
            text = self.scan(_TOKEN_TEXT) or self.unexpected("a token such as <think> or <[7]>")
            token = self.find_token(text.encode(errors="surrogatepass"))
            if token is None:
                self.fail(
                    f"{text:.60} is not one token of this vocabulary. Quote it to match its text.",
                    start,
                )
            return [(token, token)]
        ranges: list[Range] = []
        while not ranges or self.skip(","):
            low = high = self.number(0xFFFFFFFF, "token id")
            if self.skip("-") and (high := self.number(0xFFFFFFFF, "token id")) < low:
                self.fail(f"the ids {low}-{high} are in the wrong order. Swap them.", start)
            ranges.append((low, min(high, self.vocab_size - 1)))
        if not self.skip("]>"):
            self.unexpected("']>'")
        return ranges
