"""The most bytes that the text of a value can take."""

import json
from collections.abc import Sequence

from tokmote.assistant.typed.c_types import Text, utf8
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.shapes import Array, Constant, Number, Shape, String

_ESCAPE_SIZE = 6  # a control character in JSON, as \u001f
_NUMERAL_SIZE = 48  # with a sign, 19 digits, 20 decimal places and an exponent
_MAX_DEPTH = 4


def _characters(shape: String) -> int:
    """The most characters in a string of a bounded shape."""
    return int(min(shape.most, shape.language.longest))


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
    """The most bytes of a value as JSON with no spaces. A result over `limit` may be too low."""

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
