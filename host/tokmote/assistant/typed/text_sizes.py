"""The most bytes that the text of a value can take."""

import graphlib
import json
from collections.abc import Sequence

from tokmote.assistant.typed.c_types import Text, utf8
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Number, Shape, String
from tokmote.regex.dfa import Dfa

_ESCAPE_SIZE = 6  # a control character in JSON, as \u001f
_NUMERAL_SIZE = 48  # with a sign, 19 digits, 20 decimal places and an exponent
_MAX_DEPTH = 4


def _longest(language: Dfa) -> int:
    """The most characters in a text of a finite language."""
    targets = {state: [to for _, to in edges] for state, edges in enumerate(language.edges)}
    longest: dict[int, int] = {}
    for state in graphlib.TopologicalSorter(targets).static_order():
        longest[state] = max((1 + longest[to] for to in targets[state]), default=0)
    return longest[0]


def _characters(shape: String) -> int:
    is_finite = shape.language.is_acyclic
    return int(min(shape.most, _longest(shape.language)) if is_finite else shape.most)


def _widest(shape: String) -> int:
    """The most UTF-8 bytes of one character."""
    ends = (ranges[-1][1] for edges in shape.language.edges for ranges, _ in edges)
    return len(utf8(chr(max(ends, default=0))))


def string_size(shapes: Sequence[Shape]) -> Text:
    """The type that holds any string of these bounded shapes."""
    sizes = [(_characters(s) * _widest(s), _characters(s)) for s in shapes if isinstance(s, String)]
    sizes += [(len(utf8(s.value)), len(s.value)) for s in shapes if isinstance(s, Constant)]
    return Text(max(room for room, _ in sizes), max(characters for _, characters in sizes))


def json_size(shapes: Sequence[Shape], reader: Reader, limit: int, depth: int = 0) -> int:
    """An upper bound for JSON with no spaces. Any figure over `limit` may stand for a larger."""

    def size(shape: Shape) -> int:
        match shape:
            case Constant():  # the reader writes \n as \u000a
                text = utf8(json.dumps(shape.value, ensure_ascii=False))
                return len(text) + text.count(b"\\") * (_ESCAPE_SIZE - 2)
            case Number():
                ends = (abs(end) for end in (shape.low, shape.high) if abs(end) < float("inf"))
                return _NUMERAL_SIZE + max((len(str(int(end))) for end in ends), default=0)
            case String():
                return 2 + _characters(shape) * _ESCAPE_SIZE
            case Array() if depth < _MAX_DEPTH:
                options = (*shape.prefix, shape.rest)[: int(shape.most)]
                items = [each for parts in options for each in reader.to_write(parts)]
                item = json_size(list(dict.fromkeys(items)), reader, limit, depth + 1)
                return 2 + int(shape.most) * (item + 1)
            case _:
                return limit + 1

    return max(map(size, shapes), default=0)
