"""Converts between JSON values and the bytes of their C types."""

import json
import struct
from collections.abc import Mapping
from typing import Any

from tokmote.assistant.typed.c_types import (
    LENGTH_SIZE,
    Bool,
    CType,
    Double,
    Enum,
    Integer,
    List,
    Member,
    Struct,
    Text,
)

_DOUBLE = struct.Struct("<d")


def _length(count: int, most: int) -> int:
    if count > most:
        raise ValueError(f"a length of {count} where there is room for {most}")
    return count


def _struct_value(ctype: Struct, data: bytes) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for member, has_flag, null_flag, offset in ctype.places:
        if has_flag is None or data[has_flag]:
            value = decode(member.type, data[offset:])
            values |= value if member.key is None else {member.key: value}
        elif member.key is not None and (not member.optional or (null_flag and data[null_flag])):
            values[member.key] = None
    return values


def decode(ctype: CType, data: bytes) -> Any:
    """Return the value at the start of `data`, less any member that the model did not write.

    Raises ValueError for bytes that the reader cannot have written.
    """
    length = int.from_bytes(data[:LENGTH_SIZE], "little")
    match ctype:
        case Bool():
            return bool(data[0])
        case Integer():
            return int.from_bytes(data[: ctype.size], "little", signed=ctype.is_signed)
        case Double():
            return _DOUBLE.unpack_from(data)[0]
        case Enum(values):
            return values[_length(int.from_bytes(data[: ctype.size], "little"), len(values) - 1)]
        case Text(room):
            text = data[LENGTH_SIZE : LENGTH_SIZE + _length(length, room)].decode()
            return json.loads(text) if ctype.is_json else text
        case List(item, capacity):
            starts = (ctype.items_offset + i * item.size for i in range(_length(length, capacity)))
            return [decode(item, data[start : start + item.size]) for start in starts]
        case Struct():
            return _struct_value(ctype, data)


def default_bytes(member: Member) -> bytes:
    """Return what a member holds when the model leaves it out."""
    if member.default is not None:
        return encode(member.type, json.loads(member.default))
    return encode(member.type, {}) if isinstance(member.type, Struct) else bytes(member.type.size)


def _struct_bytes(ctype: Struct, values: Mapping[str, Any]) -> bytes:
    data = bytearray(ctype.size)
    keys = {member.key for member in ctype.members}
    extra = {key: value for key, value in values.items() if key not in keys}
    given: dict[str | None, Any] = {None: extra} if extra else {}
    given.update(values.items())
    for member, has_flag, null_flag, offset in ctype.places:
        if member.key not in given:
            flag, value = None, default_bytes(member)
        elif given[member.key] is None and member.nullable:
            flag, value = null_flag, b""
        else:
            flag, value = has_flag, encode(member.type, given[member.key])
        data[offset : offset + len(value)] = value
        if flag is not None:
            data[flag] = True
    return bytes(data)


def _counted(count: int, most: int, offset: int, body: bytes, size: int) -> bytes:
    return (_length(count, most).to_bytes(offset, "little") + body).ljust(size, b"\0")


def encode(ctype: CType, value: Any) -> bytes:
    """Return the bytes of a value that its schema allows. Raises ValueError if it is too large."""
    match ctype:
        case Bool():
            return bytes([value])
        case Integer(lowest, highest):
            if not lowest <= value <= highest:
                raise ValueError(f"{value} is outside {lowest} to {highest}")
            return int(value).to_bytes(ctype.size, "little", signed=ctype.is_signed)
        case Double():
            return _DOUBLE.pack(value)
        case Enum(values):
            return values.index(value).to_bytes(ctype.size, "little")
        case Text(room):
            if ctype.is_json:
                value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            text = value.encode()
            return _counted(len(text), room, LENGTH_SIZE, text, ctype.size)
        case List(item, capacity):
            items = b"".join(encode(item, each) for each in value)
            return _counted(len(value), capacity, ctype.items_offset, items, ctype.size)
        case Struct():
            return _struct_bytes(ctype, value)
