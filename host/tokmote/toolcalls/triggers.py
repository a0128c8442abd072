"""The patterns that hold a tool grammar back until a call begins."""

from collections.abc import Sequence

from tokmote.grammar.lazy.trigger import Pattern, over_bytes
from tokmote.grammar.lazy.trigger_automaton import LEADING_SPACE
from tokmote.regex import syntax
from tokmote.regex.dialects import ASCII_SPACE
from tokmote.regex.ranges import complement, of_characters
from tokmote.toolcalls.formats import Format

_ANY_SPACE = syntax.Repeat(syntax.Characters(ASCII_SPACE), 0, None)


def _unless_declining(opener: str, declines: Sequence[str]) -> syntax.Node:
    """The opener, and what follows it up to the first character that no decline has there.

    So a decline never starts the grammar, and its turn ends with no call. Anything else does
    start it, and is masked unless it is a call.
    """
    following: dict[str, str] = {}
    for text in declines:
        for end in range(len(opener), len(text)):
            following[text[:end]] = following.get(text[:end], "") + text[end]
    return syntax.Choice(
        tuple(
            syntax.Sequence(
                (syntax.literal(start), syntax.Characters(complement(of_characters(c))))
            )
            for start, c in following.items()
        )
    )


def leading_space(call_format: Format, *, fixed: bool) -> syntax.Node:
    """What may stand before a required call, or before the reasoning that leads to it."""
    newline = syntax.Characters(of_characters("\n"))
    return syntax.Repeat(newline, 0, call_format.leading_newlines) if fixed else LEADING_SPACE


def call_triggers(
    call_format: Format, *, fixed: bool, required: bool, anywhere: bool = False
) -> list[Pattern]:
    """A required or bare call counts only at the start of the text, unless `anywhere` is set."""
    declines = [] if required else call_format.declines(fixed=fixed)
    patterns = []
    for opener in call_format.openers:
        node = over_bytes(
            _unless_declining(opener, declines) if declines else syntax.literal(opener)
        )
        if not anywhere and (required or call_format.is_bare):
            space = leading_space(call_format, fixed=fixed) if required else _ANY_SPACE
            node = syntax.Sequence((syntax.Anchor(at_end=False), space, syntax.Capture(1, node)))
        patterns.append(Pattern(opener, node, whole=False))
    return patterns
