"""The strings that a `pattern` allows.

Validators differ on details such as whether \\d takes Arabic digits. Each function gives the
strings that all of them accept or, if `wide`, those that any of them might.
"""

import functools
import math

from tokmote.grammar.schema.shapes import String
from tokmote.regex import language, syntax
from tokmote.regex.dfa import Dfa
from tokmote.regex.dialects import SCHEMA
from tokmote.regex.program import TooComplexError
from tokmote.regex.syntax import Ahead, Anchor, Capture, Characters, Node, Repeat, Sequence
from tokmote.support.errors import InputError

_START, _END = Anchor(at_end=False), Anchor(at_end=True)
_MAX_UNROLLED = 300  # a longer count would take too many states, so the device counts it


def _flattened(node: Node) -> list[Node]:
    match node:
        case Sequence(items):
            return [inner for item in items for inner in _flattened(item)]
        case Capture(_, body):
            return _flattened(body)
        case _:
            return [node]


def _counted(node: Node, *, long_only: bool) -> list[String] | None:
    """The one count of a pattern such as ^[a-z]\\w{1,500}$ as a length, which the device counts."""
    items = _flattened(node)
    if items[:1] != [_START] or items[-1] not in (_END, syntax.END_OF_LAST_LINE):
        return None
    inside = items[1:-1]
    match [item for item in inside if not isinstance(item, Characters)]:
        case [Repeat(Characters() as body, least, most) as count]:
            if long_only and (most or least) <= _MAX_UNROLLED:
                return None
        case _:
            return None
    free = [Repeat(body, 0, None) if item is count else item for item in inside]
    spellings = [free] if items[-1] == _END else [free, [*free, syntax.NEWLINE]]
    return [
        String(
            least + len(spelling) - 1,
            (math.inf if most is None else most) + len(spelling) - 1,
            language.matching_whole(Sequence(tuple(spelling))),
        )
        for spelling in spellings
    ]


def _with_length_ahead(node: Node) -> list[String] | None:
    """The look-ahead of a pattern such as ^(?=.{1,253}$)... as a length."""
    match _flattened(node):
        case [Anchor(False), Ahead(body, True), *rest]:
            match _counted(Sequence((_START, body)), long_only=False):
                case [length]:
                    texts = length.language & language.containing(Sequence((_START, *rest)))
                    return [String(length.least, length.most, texts.minimized())]
    return None


class PatternError(InputError):
    """A pattern that cannot be compiled."""

    def __init__(self, error: InputError) -> None:
        super().__init__(str(error))
        self.cause = str(error).rpartition(". ")[0] + "."  # without the remedy


def _strings_matching(node: Node) -> list[String]:
    match node:
        case Sequence((_, Repeat(), _)):
            strings = _counted(node, long_only=False)
        case _:
            strings = _counted(node, long_only=True)
    try:
        return strings or [String(language=language.containing(node))]
    except TooComplexError:
        if strings := _with_length_ahead(node):
            return strings
        raise


@functools.lru_cache(maxsize=1024)
def strings_matching(pattern: str, *, wide: bool) -> tuple[String, ...]:
    try:
        return tuple(_strings_matching(syntax.parse(pattern, SCHEMA, wide=wide)))
    except InputError as error:
        raise PatternError(error) from None


@functools.lru_cache(maxsize=1024)
def keys_matching(pattern: str, *, wide: bool) -> Dfa:
    try:
        return language.containing(syntax.parse(pattern, SCHEMA, wide=wide)).minimized()
    except InputError as error:
        raise PatternError(error) from None
