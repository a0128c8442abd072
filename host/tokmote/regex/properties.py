"""The names in \\p{...} that a JSON Schema's pattern may use."""

import functools

import unicodedata2

from tokmote.regex import unicode
from tokmote.regex.dialects import Shorthand
from tokmote.regex.ranges import ASCII, NON_ASCII, Ranges, union

_CATEGORIES = {
    "L": "Letter",
    "Lu": "Uppercase_Letter",
    "Ll": "Lowercase_Letter",
    "Lt": "Titlecase_Letter",
    "Lm": "Modifier_Letter",
    "Lo": "Other_Letter",
    "M": "Mark",
    "N": "Number",
    "Nd": "Decimal_Number",
    "P": "Punctuation",
    "S": "Symbol",
    "Sc": "Currency_Symbol",
    "Z": "Separator",
    "Zs": "Space_Separator",
    "C": "Other",
    "Cc": "Control",
}
_SHORT_NAMES = {name: short for short, name in _CATEGORIES.items()} | {"digit": "Nd"}

# How the names of each script's letters begin. Python's tables do not say a letter's script.
_SCRIPTS = {
    **{
        script: f"{script.upper()} "
        for script in (
            *("Latin", "Greek", "Cyrillic", "Armenian", "Hebrew", "Arabic", "Devanagari"),
            *("Thai", "Hangul", "Hiragana", "Katakana"),
        )
    },
    "Han": "CJK UNIFIED IDEOGRAPH",
}


@functools.cache
def _letters_of(script: str) -> Ranges:
    letters = (span for name in ("Lu", "Ll", "Lt", "Lo") for span in unicode.category(name))
    return union(
        (code, code)
        for low, high in letters
        for code in range(low, high + 1)
        if unicodedata2.name(chr(code), "").startswith(_SCRIPTS[script])
    )


def property_named(name: str) -> Shorthand | None:
    """A general category or a script. A later Unicode may give either more members."""
    kind, _, value = name.rpartition("=")
    if kind in ("", "sc", "Script", "scx", "Script_Extensions") and value in _SCRIPTS:
        return Shorthand(_letters_of(value), NON_ASCII)
    if name == "ASCII":
        return Shorthand(ASCII)
    if name in ("Alphabetic", "Alpha"):
        return Shorthand(unicode.category("L"), NON_ASCII)
    members = unicode.category(_SHORT_NAMES.get(value, value))
    if members and kind in ("", "gc", "General_Category"):
        return Shorthand(members, unicode.category("Cn"))
    return None
