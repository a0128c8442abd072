"""Chooses the C type that holds every value that a tool's bounded grammar allows."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tokmote.assistant.typed.c_types import (
    MAX_NAME_SIZE,
    Bool,
    CType,
    Double,
    Enum,
    Integer,
    List,
    Member,
    Struct,
    Text,
    TypedTool,
    utf8,
)
from tokmote.assistant.typed.struct_bytes import default_bytes
from tokmote.assistant.typed.text_sizes import json_size, string_size
from tokmote.grammar.schema.build import refusing_deep_nesting
from tokmote.grammar.schema.location import Location, Parts
from tokmote.grammar.schema.shapes import (
    NULL,
    Array,
    Constant,
    Number,
    Object,
    Shape,
    String,
    fits_top_level,
)
from tokmote.support.errors import InputError
from tokmote.toolcalls.bounds import ARRAY_ITEMS, BoundedReader
from tokmote.toolcalls.rules import argument_shapes
from tokmote.toolcalls.tool import Tool

MAX_DEPTH = 8  # TKM_CALL_DEPTH
_MAX_STRUCT_SIZE = 65_000  # descriptors hold 16-bit offsets
_JSON_ROOM = 1023  # the most bytes of a JSON text

_TOO_WIDE = 2**64  # stands for an integer's missing bound, where its other is beyond 64 bits


class Note(NamedTuple):
    """Something that the user should know of one argument."""

    path: str  # as `tool.argument`
    fact: str


@dataclass(frozen=True)
class _Site:
    """Where a value stands in a call."""

    path: str
    parents: tuple[frozenset[Shape], ...] = ()  # the shapes of the structs and arrays around it

    def inside(self, shapes: Sequence[Shape], step: str) -> "_Site":
        return _Site(self.path + step, (*self.parents, frozenset(shapes)))


def _json_type(shape: Shape) -> type:
    """The class that holds values like this shape's; an object or array constant has its own."""
    if not isinstance(shape, Constant):
        return type(shape)
    return {str: String, int: Number, float: Number}.get(type(shape.value), type(shape.value))


def _number(shapes: Sequence[Shape]) -> Integer | Double:
    ends: list[int | float] = []
    for shape in shapes:
        if isinstance(shape, Constant):
            ends.append(shape.value)
        elif isinstance(shape, Number) and shape.integer:
            ends += max(shape.lowest_whole, -_TOO_WIDE), min(shape.highest_whole, _TOO_WIDE)
        elif isinstance(shape, Number):
            ends += float(shape.low), float(shape.high)
    low, high = min(ends), max(ends)
    is_whole = all(isinstance(end, int) for end in ends)
    return Integer(int(low), int(high)) if is_whole else Double(low, high)


def _annotation(schemas: Sequence[Location], keyword: str) -> Location | None:
    """The keyword in the first schema that has it, which is the outermost."""
    usable = (each for each in schemas if isinstance(each.value, dict) and not each.negated)
    return next((each / keyword for each in usable if keyword in each.value), None)


def _schemas_of(key: str, shapes: Sequence[Object]) -> Iterator[Parts]:
    """The schemas of a key's value, in each alternative that may write the key."""
    for shape in shapes:
        if key in shape.names:
            yield shape.member(key)
        else:
            yield from (parts for keys, parts in shape.further_keys() if fits_top_level(keys, key))


class TypeChooser:
    """Gives each tool its struct. `reader` must be set up as the grammar's is.

    Alternatives of one JSON type share a C type, so a union of objects is one struct that has every
    member of each.
    """

    def __init__(self, reader: BoundedReader) -> None:
        self._reader = reader
        self.notes: list[Note] = []
        self.untyped: set[Parts] = set()  # the schemas of the arguments that became JSON text

    def typed(self, tool: Tool) -> TypedTool:
        with refusing_deep_nesting():
            arguments = self._struct(argument_shapes(self._reader, tool.schema), _Site(tool.name))
        return TypedTool(tool.name, tool.description, arguments)

    def _shapes(self, options: Sequence[Parts]) -> list[Shape]:
        return [shape for parts in options for shape in self._reader.to_write(parts)]

    def _json(self, shapes: Sequence[Shape], site: _Site, why: str) -> Text:
        size = json_size(shapes, self._reader, _JSON_ROOM)
        limit = f" Over {_JSON_ROOM:,} bytes of it fail the turn." if size > _JSON_ROOM else ""
        self.notes.append(Note(site.path, f"arrives as JSON text, because {why}.{limit}"))
        return Text(min(size, _JSON_ROOM), None)

    def _array(self, shapes: Sequence[Array], site: _Site) -> CType:
        options = [s.item(i) for s in shapes for i in range(int(min(s.most, len(s.prefix) + 1)))]
        items = self._shapes(options)
        if len(set(map(_json_type, items))) != 1:
            return self._json(shapes, site, "its items are not all of one type")
        noted = len(self.notes)
        item = self._type(options, items, site.inside(shapes, "[]"))
        if isinstance(item, Text) and item.is_json:  # one text takes less room than one for each
            del self.notes[noted:]
            return self._json(shapes, site, "its items have no C type")
        return List(item, int(max(shape.most for shape in shapes)))

    def _container(self, shapes: Sequence[Shape], site: _Site) -> CType:
        objects = [shape for shape in shapes if isinstance(shape, Object)]
        if frozenset(shapes) in site.parents:
            return self._json(shapes, site, "it contains itself")
        if len(site.parents) == MAX_DEPTH:
            return self._json(shapes, site, f"it is nested over {MAX_DEPTH} deep")
        if not objects:
            return self._array([shape for shape in shapes if isinstance(shape, Array)], site)
        if not any(self._reader.to_write(parts) for s in objects for _, parts in s.properties):
            return self._json(shapes, site, "its schema lists no properties")
        return self._struct(objects, site)

    def _note_default_bound(self, options: Sequence[Parts], ctype: CType, site: _Site) -> None:
        for shape in (shape for parts in options for shape in self._reader.unbounded(parts)):
            match ctype, shape:
                case Text(_, int(most)), String(most=math.inf) if not shape.language.is_acyclic:
                    fact = f"may have at most {most} characters. Set maxLength to change that."
                case List(_, most), Array(most=math.inf, unique=False) if most >= ARRAY_ITEMS:
                    fact = f"may have at most {most} items. Set maxItems to change that."
                case _:
                    continue
            self.notes.append(Note(site.path, fact))
            return

    def _type(self, options: Sequence[Parts], shapes: Sequence[Shape], site: _Site) -> CType:
        """The C type for `shapes`: those of `options`, less any null that a flag stands for."""
        kinds = set(map(_json_type, shapes))
        ctype: CType
        if kinds == {bool}:
            ctype = Bool()
        elif kinds == {Number}:
            ctype = _number(shapes)
            if isinstance(ctype, Integer) and ctype.bits > 64:
                ctype = self._json(shapes, site, "its range needs over 64 bits")
        elif kinds == {String}:
            constants = [shape.value for shape in shapes if isinstance(shape, Constant)]
            is_enum = sum(len(utf8(c)) <= MAX_NAME_SIZE for c in constants) == len(shapes)
            ctype = Enum(tuple(dict.fromkeys(constants))) if is_enum else string_size(shapes)
        elif kinds in ({Array}, {Object}):
            ctype = self._container(shapes, site)
        else:
            ctype = self._json(shapes, site, "no one C type holds its values")
        self._note_default_bound(options, ctype, site)
        return _checked_size(ctype, site)

    def _with_default(
        self, member: Member, place: Location, options: Sequence[Parts], site: _Site
    ) -> Member:
        """The member, with the default at `place` if that is valid. Null needs no filling in."""
        value: Any = place.data()
        if value is None:
            return member
        shown = f"{json.dumps(value, ensure_ascii=False):.60}"
        if not any(self._reader.admits(parts, value) for parts in options):
            fact = f"has a default, {shown}, that its schema does not allow. It is not filled in."
            self.notes.append(Note(site.path, fact))
            return member
        member = replace(member, default=json.dumps(value, ensure_ascii=False))
        try:
            default_bytes(member)
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise place.error(
                f"the default {shown} does not fit the C type of its member. Give the schema a "
                "type, and a maxLength or maxItems, that hold it."
            ) from None
        return member

    def _member(self, key: str, objects: Sequence[Object], site: _Site) -> Member | None:
        options = list(_schemas_of(key, objects))
        if not (shapes := self._shapes(options)):
            return None
        values = [shape for shape in shapes if shape != NULL] or shapes
        ctype = self._type(options, values, site)
        if isinstance(ctype, Text) and ctype.is_json and len(site.parents) == 1:
            self.untyped.update(options)
        schemas = [
            *(s for parts in options for s in parts),
            *(s for v in values for s in v.sources),
        ]
        described = _annotation(schemas, "description")
        member = Member(
            key,
            ctype,
            optional=not all(key in shape.required for shape in objects),
            nullable=NULL in shapes,
            description=described.value if described and isinstance(described.value, str) else None,
        )
        default = _annotation(schemas, "default") if member.optional else None
        return self._with_default(member, default, options, site) if default else member

    def _struct(self, objects: Sequence[Object], site: _Site) -> Struct:
        members = []
        for key in dict.fromkeys(key for shape in objects for key in shape.names):
            if member := self._member(key, objects, site.inside(objects, f".{key}")):
                members.append(member)
        further = [parts for shape in objects for _, parts in shape.further_keys()]
        if self._shapes(further):
            why = "they are the keys that its schema does not list"
            extra = self._json([Object()], site.inside(objects, ".*"), why)
            members.append(Member(None, extra, optional=True))
            self.untyped.update(() if site.parents else further)
        ctype = Struct(tuple(members))
        _checked_size(ctype, site)
        return ctype


def _checked_size(ctype: CType, site: _Site) -> CType:
    if ctype.size > _MAX_STRUCT_SIZE:
        raise InputError(
            f"{site.path!r:.100} would take {ctype.size:,} bytes of RAM, and a call may take "
            f"{_MAX_STRUCT_SIZE:,}. Give its strings a lower maxLength, or its arrays a lower "
            "maxItems."
        )
    return ctype
