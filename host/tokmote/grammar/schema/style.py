"""How values are written: JSON, or one of the variants of it that models use in their calls."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tokmote.grammar.rules import Rules, Tokens
from tokmote.grammar.schema.shapes import String
from tokmote.grammar.schema.spelling import Quote, one_character
from tokmote.grammar.schema.texts import texts_of
from tokmote.regex import language, syntax
from tokmote.regex.dfa import Dfa
from tokmote.regex.ranges import Ranges, complement, intersection, of_characters, union

KEY_STOPS = '",:<>[]{}'  # the characters that a key with no quotes cannot hold


def trimmed_key(stops: str) -> str:
    """A pattern for the keys that have none of `stops`, and no space at either end."""
    character = rf"[^\x00-\x20{re.escape(stops)}]"
    return f"{character}(?: *{character})*"


BARE_KEY = trimmed_key(KEY_STOPS)

_LINE_SPACE = of_characters("\t\n\r")
_LETTERS: Ranges = ((ord("A"), ord("Z")), (ord("a"), ord("z")))
_NOT_ESCAPES = complement(union(((0, 0x1F), *of_characters("\\/bfnrtux"))))


@dataclass(frozen=True)
class Style:
    """How a value's text differs from JSON, which the defaults describe."""

    whitespace: int = 1  # the most between two tokens; over 1, it may hold tabs and newlines
    fixed: bool = False  # instead, there is only `separator_space`
    separator_space: str = " "  # what the model's template writes after a comma or a colon
    python_words: bool = False  # True, False and None too
    python_strings: bool = False  # single quotes and \x escapes too
    unescaped: bool = False  # the template leaves a string's newlines and backslashes as they are
    delimiter: str = ""  # a marker that replaces quotes; the text between two has no escapes
    bare_keys: bool = False  # keys have no quotes
    any_order: bool = False  # keys need not follow the schema
    forbidden: str = ""  # a text that no string may hold

    @property
    def is_json(self) -> bool:
        return not (self.python_words or self.python_strings or self.delimiter or self.bare_keys)


@functools.cache
def texts_without(text: str) -> Dfa:
    return ~language.containing(syntax.literal(text))


class Lexemes:
    """Rules for the smallest parts of a value in one style: punctuation, words, strings and keys.

    `markers` has the id of each marker that the vocabulary holds as a control token.
    """

    def __init__(self, rules: Rules, style: Style, markers: Mapping[str, int]) -> None:
        self._rules, self._style, self._markers = rules, style, markers
        space = rules.characters(of_characters(" " if style.whitespace == 1 else " \t\n"))
        self.gap = rules.repeat(space, 0, 0 if style.fixed else style.whitespace)
        self.after_separator = rules.text(style.separator_space) if style.fixed else self.gap
        self.comma = rules.sequence([rules.text(","), self.after_separator])
        self._quotes = (Quote.DOUBLE, Quote.SINGLE) if style.python_strings else (Quote.DOUBLE,)
        self._forbidden = style.delimiter or style.forbidden
        self._bare_keys = language.spelled(BARE_KEY) if style.bare_keys else None
        self._character = functools.cache(one_character)

    def marker(self, text: str) -> int:
        """A marker, spelled out or as its one token."""
        token = self._markers.get(text)
        whole = [] if token is None else [self._rules.add(Tokens(((token, token),), negated=False))]
        return self._rules.choice([self._rules.text(text), *whole])

    def word(self, value: float | bool | None) -> int:
        """One number, truth value or null."""
        spellings = [json.dumps(value), *([repr(value)] if self._style.python_words else [])]
        return self._rules.choice(map(self._rules.text, spellings))

    def _delimited(self, inside: int) -> int:
        delimiter = self.marker(self._style.delimiter)
        return self._rules.sequence([delimiter, inside, delimiter])

    def _unescaped(self, ranges: Ranges, quote: Quote, shape: String) -> list[int]:
        """What a template that escapes nothing writes, where that has only one reading.

        A backslash or an apostrophe is told by the character after it. The two count as one, so
        they are offered only in a string with no constraint.
        """
        rules = self._rules
        options = [rules.characters(space)] if (space := intersection(ranges, _LINE_SPACE)) else []
        if shape == String():
            options.append(rules.sequence([rules.text("\\"), rules.characters(_NOT_ESCAPES)]))
            if quote == Quote.SINGLE:
                options.append(rules.sequence([rules.text(quote), rules.characters(_LETTERS)]))
        return options

    def _quoted(self, shape: String, quote: Quote, forbidden: str) -> int:
        rules, style = self._rules, self._style

        def character(ranges: Ranges) -> int:
            more = self._unescaped(ranges, quote, shape) if style.unescaped and quote else []
            return rules.choice(
                [self._character(rules, ranges, quote, style.python_strings), *more]
            )

        inside = texts_of(
            rules,
            shape.language & texts_without(forbidden) if forbidden else shape.language,
            character,
            shape.least,
            shape.most,
        )
        return rules.sequence([rules.text(quote), inside, rules.text(quote)])

    def raw_string(self, shape: String, forbidden: str) -> int:
        """The strings of `shape` that do not hold `forbidden`, with no quotes or escapes."""
        return self._quoted(shape, Quote.NONE, forbidden)

    def string(self, shape: String) -> int:
        if self._style.delimiter:
            return self._delimited(self.raw_string(shape, self._forbidden))
        return self._rules.choice(self._quoted(shape, q, self._forbidden) for q in self._quotes)

    def exact_string(self, text: str) -> int:
        if self._forbidden and self._forbidden in text:
            return self._rules.choice(())
        if self._style.delimiter:
            return self._delimited(self._rules.text(text))
        spellings = [json.dumps(text, ensure_ascii=False)]
        spellings += [repr(text)] if self._style.python_strings and text.isprintable() else []
        if self._style.unescaped and re.fullmatch(r"(?:[^'\\\x00-\x1f]|'[A-Za-z])*", text):
            spellings.append(f"'{text}'")
        return self._rules.choice(map(self._rules.text, spellings))

    def exact_key(self, name: str) -> int:
        """A name that cannot be a bare key is written as a string."""
        is_bare = self._bare_keys is not None and self._bare_keys.matches(name)
        return self._rules.text(name) if is_bare else self.exact_string(name)

    def bare_key(self, shape: String) -> int:
        """The strings of `shape` that can be a key with no quotes."""
        keys = shape.language & language.spelled(BARE_KEY)
        return self._rules.share(self.raw_string(replace(shape, language=keys), ""))
