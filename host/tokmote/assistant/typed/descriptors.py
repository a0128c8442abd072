"""Writes the tables that the C reader follows. See docs/formats.md."""

import enum
import struct
from typing import NamedTuple

from tokmote.assistant.typed.c_types import (
    MAX_NAME_SIZE,
    Bool,
    CallType,
    CType,
    Double,
    Enum,
    Integer,
    List,
    Place,
    Struct,
    Text,
    utf8,
)
from tokmote.assistant.typed.struct_bytes import default_bytes
from tokmote.support.errors import InputError
from tokmote.toolcalls.formats import Format, Keywords, Tags
from tokmote.toolcalls.layout import Field, Piece, Space, pieces_of
from tokmote.toolcalls.tool import NOT_IN_NAMES

_SPACE = "\x01"
_CODES = {Field.INDEX: "\x02", Field.NAME: "\x03", Field.KEY: "\x04"}
_NEVER = "\udcff"  # the byte 0xFF, for a layout that a format lacks
_NO_FLAG = 0xFFFF
_COLUMNS = 10  # of tkm_field_column
_MAX_SIZE = 0xFFFF


class _Kind(enum.IntEnum):
    BOOL, UNSIGNED, SIGNED, DOUBLE, ENUM, STRING, JSON, EXTRA, ARRAY, STRUCT = range(10)


class _FormatTexts(NamedTuple):
    """In the order of tkm_header_item, which says what each is."""

    decline: str
    opener: str
    other_opener: str
    start: str
    between: str
    end: str
    wrapper_start: str
    wrapper_end: str
    head: str
    tail: str
    argument_start: str
    argument_between: str
    raw_end: str
    verbatim_start: str
    verbatim_end: str
    delimiter: str
    word_stops: str
    index_stops: str
    name_stops: str
    key_stops: str


def _coded(layout: str) -> str:
    def code(piece: Piece) -> str:
        if isinstance(piece, Field):
            return _CODES[piece]
        return _SPACE if isinstance(piece, Space) else piece.text

    return "".join(map(code, pieces_of(layout)))


def _format_texts(call_format: Format) -> _FormatTexts:
    arguments, style = call_format.arguments, call_format.style
    tags = arguments if isinstance(arguments, Tags) else None
    keywords = arguments if isinstance(arguments, Keywords) else None
    head, _, tail = map(
        _coded, call_format.unwrapped_call.replace("ARGUMENTS", "\0").partition("\0")
    )
    before, after = map(_coded, call_format.optional_wrapper or ("", ""))
    padding, raw_end = (tags.padding, tags.padding + tags.closing) if tags else ("", "")
    verbatim = tags.verbatim if tags else None
    return _FormatTexts(
        decline=_coded(call_format.start + call_format.end)
        if call_format.empty_declines
        else _NEVER,
        opener=call_format.openers[0],
        other_opener=call_format.openers[-1],
        start=_coded(call_format.start),
        between=_SPACE + _coded(call_format.between),
        end=_SPACE + _coded(call_format.end) + _SPACE,
        wrapper_start=before,
        wrapper_end=after,
        head=head,
        tail=_SPACE + tail,
        argument_start=_SPACE + _coded(arguments.opening) + padding if arguments else "",
        argument_between=_coded(keywords.between) if keywords else "",
        raw_end=raw_end,
        verbatim_start=verbatim.opening if verbatim else _NEVER,
        verbatim_end=verbatim.closing + raw_end if verbatim else "",
        delimiter=style.delimiter or _NEVER,
        word_stops=",:]}" + (tail[:1] if keywords else ""),
        index_stops=head.partition(_CODES[Field.INDEX])[2][:1],
        name_stops=f"{NOT_IN_NAMES}{call_format.name_stops}\n",
        key_stops=arguments.key_stops if arguments else "",
    )


class _Row(NamedTuple):
    """A field, with the texts and children that its columns will point to."""

    kind: _Kind
    name: str = ""
    default: bytes = b""
    offset: int = 0
    size: int = 1
    has_flag: int = _NO_FLAG
    null_flag: int = _NO_FLAG
    children: tuple["_Row", ...] = ()
    capacity: int = 0  # of an array


def _member_row(place: Place) -> _Row:
    member, row = place.member, _row(place.member.type)
    has_flag = _NO_FLAG if place.has_flag is None else place.has_flag
    return row._replace(
        kind=_Kind.EXTRA if member.key is None else row.kind,
        name=member.key or "",
        default=default_bytes(member).rstrip(b"\0") if member.optional else b"",
        offset=place.offset,
        has_flag=has_flag,
        null_flag=place.null_flag or has_flag if member.nullable else _NO_FLAG,
    )


def _row(ctype: CType) -> _Row:
    match ctype:
        case Bool():
            row = _Row(_Kind.BOOL)
        case Integer():
            row = _Row(_Kind.SIGNED if ctype.is_signed else _Kind.UNSIGNED)
        case Double():
            row = _Row(_Kind.DOUBLE)
        case Enum(values):
            row = _Row(_Kind.ENUM, children=tuple(_Row(_Kind.BOOL, v) for v in values))
        case Text():
            row = _Row(_Kind.JSON if ctype.is_json else _Kind.STRING)
        case List(item, capacity):
            items = _row(item)._replace(offset=ctype.items_offset)
            row = _Row(_Kind.ARRAY, children=(items,), capacity=capacity)
        case Struct():
            row = _Row(_Kind.STRUCT, children=tuple(map(_member_row, ctype.places)))
    return row._replace(size=ctype.size)


def _counted(name: str) -> bytes:
    if len(text := utf8(name)) > MAX_NAME_SIZE:
        raise InputError(f"The name {name!r:.60} has over {MAX_NAME_SIZE} bytes. Shorten it.")
    return bytes([len(text)]) + text


def _rows(call: CallType) -> tuple[list[_Row], dict[tuple[_Row, ...], int]]:
    """Return all the rows, and where each list of children starts. Equal lists are stored once."""
    tools = tuple(
        _row(tool.arguments)._replace(name=tool.name, offset=call.arguments_offset)
        for tool in call.tools
    )
    rows = [_Row(_Kind.ENUM, size=call.size, children=tools)]
    starts: dict[tuple[_Row, ...], int] = {(): 0}
    for row in rows:
        if row.children not in starts:
            starts[row.children] = len(rows)
            rows += row.children
    return rows, starts


def parts_needed(call: CallType, call_format: Format) -> int:
    """Return the bits of call_parts.h for the parts of the reader that these calls use."""
    kinds = {row.kind for row in _rows(call)[0]}
    used = _Kind.DOUBLE in kinds, kinds & {_Kind.JSON, _Kind.EXTRA}, call_format.arguments
    return sum(1 << bit for bit, is_used in enumerate(used) if is_used)


def write_descriptors(call: CallType, call_format: Format, max_calls: int) -> bytes:
    rows, starts = _rows(call)
    texts = [text.encode(errors="surrogateescape") + b"\0" for text in _format_texts(call_format)]
    style = (type(None), Keywords, Tags).index(type(call_format.arguments))
    numbers = [call_format.is_bare, not call_format.style.delimiter, style]
    numbers += parts_needed(call, call_format), max_calls, len(rows)
    tables_size = 2 * (len(texts) + len(numbers) + len(rows) * _COLUMNS)
    pool = bytearray()

    def stored(data: bytes) -> int:
        if data not in pool:
            pool.extend(data)
        return tables_size + pool.index(data)

    halves = [*map(stored, texts), *numbers]
    for kind, name, default, *place, children, capacity in rows:
        halves += kind, stored(_counted(name)), stored(default), len(default), *place
        halves += starts[children], capacity or len(children)
    if (size := tables_size + len(pool)) >= _MAX_SIZE:
        raise InputError(
            f"The tools need {size:,} bytes of descriptors, and there is room for {_MAX_SIZE:,}. "
            "Use fewer tools, or fewer values in their enums."
        )
    return struct.pack(f"<{len(halves)}H", *halves) + pool + b"\0"
