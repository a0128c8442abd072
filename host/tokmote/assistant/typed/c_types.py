"""The C types that hold a call's values, and the one layout that they have on every target.

Each type is aligned to the size of its widest scalar. Where an ABI aligns 8-byte scalars to less,
the header makes up the difference with explicit padding.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

LENGTH_SIZE = 2  # of a string's length, and of an array's count
MAX_NAME_SIZE = 255  # bytes, of a tool, a key or an enum's value


def utf8(text: str) -> bytes:
    """Encode `text`, even with a lone surrogate, which the grammar's compiler refuses later."""
    return text.encode(errors="surrogatepass")


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


@dataclass(frozen=True)
class Bool:
    size = alignment = 1


@dataclass(frozen=True)
class Integer:
    lowest: int
    highest: int

    @property
    def is_signed(self) -> bool:
        return self.lowest < 0

    @property
    def bits(self) -> int:
        """The fewest bits that hold the range."""
        return max(max(self.highest, 0), ~self.lowest).bit_length() + self.is_signed

    @property
    def size(self) -> int:
        return next(size for size in (1, 2, 4, 8) if self.bits <= 8 * size)

    alignment = size


@dataclass(frozen=True)
class Double:
    low: float
    high: float
    size = alignment = 8


@dataclass(frozen=True)
class Enum:
    values: tuple[str, ...]

    @property
    def size(self) -> int:
        return 1 if len(self.values) <= 1 << 8 else 2

    alignment = size


@dataclass(frozen=True)
class Text:
    """A length, the bytes, and a NUL."""

    room: int  # the most bytes
    characters: int | None  # the most characters; None for JSON text
    alignment = LENGTH_SIZE

    @property
    def is_json(self) -> bool:
        return self.characters is None

    @property
    def size(self) -> int:
        return aligned(LENGTH_SIZE + self.room + 1, LENGTH_SIZE)


@dataclass(frozen=True)
class List:
    """A count, and then the items."""

    item: "CType"
    capacity: int

    @property
    def alignment(self) -> int:
        return max(LENGTH_SIZE, self.item.alignment)

    @property
    def items_offset(self) -> int:
        return self.alignment

    @property
    def size(self) -> int:
        return aligned(self.items_offset + self.capacity * self.item.size, self.alignment)


@dataclass(frozen=True)
class Member:
    key: str | None  # None for the member that holds, as a JSON object, the keys that have none
    type: "CType"
    optional: bool = False
    nullable: bool = False
    default: str | None = None  # as JSON
    description: str | None = None


class Place(NamedTuple):
    """The offsets of a member and of its flags, in their order."""

    member: Member
    has_flag: int | None  # the model wrote a value, other than null
    null_flag: int | None  # it wrote null; only for a member that may be both null and absent
    offset: int


@dataclass(frozen=True)
class Struct:
    """An object's members. A struct with none has no size, and is left out of the header."""

    members: tuple[Member, ...]

    @functools.cached_property
    def places(self) -> list[Place]:
        places, end = [], 0
        for member in self.members:
            has_flag = end if member.optional or member.nullable else None
            null_flag = end + 1 if member.optional and member.nullable else None
            offset = aligned(end + member.optional + member.nullable, member.type.alignment)
            places.append(Place(member, has_flag, null_flag, offset))
            end = offset + member.type.size
        return places

    @functools.cached_property
    def alignment(self) -> int:
        return max((member.type.alignment for member in self.members), default=1)

    @functools.cached_property
    def size(self) -> int:
        ends = (place.offset + place.member.type.size for place in self.places)
        return aligned(max(ends, default=0), self.alignment)


CType = Bool | Integer | Double | Enum | Text | List | Struct


class TypedTool(NamedTuple):
    name: str
    description: str | None
    arguments: Struct


@dataclass(frozen=True)
class CallType:
    """A tool's number, and then a union of the tools' structs."""

    tools: tuple[TypedTool, ...]

    @property
    def tag(self) -> Enum:
        return Enum(tuple(tool.name for tool in self.tools))

    @functools.cached_property
    def alignment(self) -> int:
        return max(self.tag.size, *(tool.arguments.alignment for tool in self.tools))

    @property
    def arguments_offset(self) -> int:
        return self.alignment

    @functools.cached_property
    def size(self) -> int:
        widest = max(tool.arguments.size for tool in self.tools)
        return aligned(self.arguments_offset + widest, self.alignment)
