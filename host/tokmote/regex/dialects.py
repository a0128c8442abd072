"""What the shorthands of a regular expression mean, which depends on whose it is."""

from collections.abc import Callable
from dataclasses import dataclass

from tokmote.regex import unicode
from tokmote.regex.ranges import NON_ASCII, Ranges, of_characters, union

ASCII_SPACE = of_characters(" \t\n\v\f\r")

_ASCII = {
    "s": ASCII_SPACE,
    "d": ((0x30, 0x39),),
    "w": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
}


@dataclass(frozen=True)
class Shorthand:
    """Where engines disagree: what all of them count in, and what any of them might."""

    narrow: Ranges
    extra: Ranges = ()

    def chosen(self, *, wide: bool) -> Ranges:
        return union(self.narrow + self.extra) if wide else self.narrow


@dataclass(frozen=True)
class Dialect:
    shorthand: Callable[[str], Shorthand | None]  # of s, d or w
    line_ends: Shorthand  # what a dot does not match
    looks_ahead: bool = True
    # Both ECMAScript and Python will judge the pattern. It may use look-behind, \b and the long
    # names of Unicode classes, and where the two disagree it takes the cautious reading.
    portable: bool = False


def _unicode_shorthand(letter: str) -> Shorthand | None:
    if letter == "w":
        return None
    return Shorthand(unicode.WHITE_SPACE if letter == "s" else unicode.category("Nd"))


def _cautious_shorthand(letter: str) -> Shorthand:
    if letter == "s":
        return Shorthand(ASCII_SPACE, unicode.WHITE_SPACE + of_characters("\x1c\x1d\x1e\x1f\ufeff"))
    return Shorthand(_ASCII[letter], NON_ASCII)


PRE_TOKENIZER = Dialect(_unicode_shorthand, Shorthand(of_characters("\n")))

# As C++'s std::regex, which llama.cpp uses for triggers.
TRIGGER = Dialect(
    lambda letter: Shorthand(_ASCII[letter]), Shorthand(of_characters("\r\n")), looks_ahead=False
)

# Matches only what ECMAScript and Python both match, so that either kind of validator agrees.
SCHEMA = Dialect(
    _cautious_shorthand,
    Shorthand(of_characters("\n"), of_characters("\r\u2028\u2029")),
    portable=True,
)
