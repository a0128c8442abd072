"""Writes calls as a model of some format would, for a prompt whose template cannot."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tokmote.grammar.schema.style import BARE_KEY, Style
from tokmote.toolcalls.formats import Format, Keywords, Tags
from tokmote.toolcalls.layout import Field, Piece, Space, pieces_of


def _filled(layout: str, **fields: str) -> str:
    def text(piece: Piece) -> str:
        if isinstance(piece, Space):
            return piece.spellings(fixed=True)[0]
        return fields[piece.name] if isinstance(piece, Field) else piece.text

    return "".join(map(text, pieces_of(layout)))


def _key(name: str, style: Style) -> str:
    return name if style.bare_keys and re.fullmatch(BARE_KEY, name) else _value(name, style)


def _value(value: Any, style: Style) -> str:
    space = style.separator_space
    match value:
        case dict():
            members = (f"{_key(k, style)}:{space}{_value(v, style)}" for k, v in value.items())
            return f"{{{f',{space}'.join(members)}}}"
        case list():
            return f"[{f',{space}'.join(_value(item, style) for item in value)}]"
        case str() if style.delimiter:
            return f"{style.delimiter}{value}{style.delimiter}"
        case bool() | None if style.python_strings:
            return repr(value)
        case _:
            return json.dumps(value, ensure_ascii=False)


def _tagged(key: str, value: Any, tags: Tags, style: Style) -> str:
    text = value if isinstance(value, str) else _value(value, style)
    if tags.verbatim and isinstance(value, str) and tags.verbatim.is_used(value):
        text = tags.verbatim.around(value)
    opening = _filled(tags.opening, KEY=key)
    return f"{opening}{tags.padding}{text}{tags.padding}{tags.closing}{_filled(tags.after)}"


def _arguments(arguments: Mapping[str, Any], call_format: Format) -> str:
    match call_format.arguments:
        case Tags() as tags:
            return "".join(
                _tagged(*member, tags, call_format.style) for member in arguments.items()
            )
        case Keywords(opening, between):
            return _filled(between).join(
                _filled(opening, KEY=key) + _value(value, call_format.style)
                for key, value in arguments.items()
            )
        case _:
            return _value(dict(arguments), call_format.style)


def write_calls(call_format: Format, calls: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
    """The text of `calls`, each a tool's name and its arguments, with fixed spacing."""
    texts = (
        _filled(
            call_format.call,
            NAME=name,
            INDEX=str(index),
            ARGUMENTS=_arguments(arguments, call_format),
        )
        for index, (name, arguments) in enumerate(calls)
    )
    return (
        _filled(call_format.start)
        + _filled(call_format.between).join(texts)
        + _filled(call_format.end)
    )
