"""Writes tokmote/tools.h: a struct and a handler for each tool, and a dispatch function."""

import collections
import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tokmote.assistant.typed.c_types import (
    LENGTH_SIZE,
    Bool,
    CType,
    Double,
    Enum,
    Integer,
    List,
    Member,
    Place,
    Struct,
    Text,
    TypedTool,
    aligned,
)
from tokmote.assistant.typed.typed_tools import TypedTools
from tokmote.codegen.identifiers import Scope, comment, member_name, snake_case
from tokmote.codegen.render import render

_INDENT = "    "
_WIDTH = 100
_LEAST_ALIGNMENT = 4  # that a supported ABI gives an 8-byte scalar


class _Line(NamedTuple):
    """A declaration, which may take several lines, and what is said about it."""

    code: str
    remark: str = ""


class _Handler(NamedTuple):
    comment: str
    function: str
    enumerator: str
    member: str  # of the union
    struct: str | None  # None if the tool has no arguments


def _block(opening: str, lines: Sequence[_Line], closing: str) -> str:
    """Declarations in braces. A short remark follows its own, and a long one stands above it."""
    width = max((len(code) for code, remark in lines if remark and "\n" not in code), default=0)
    body = []
    for code, remark in lines:
        beside = f"{_INDENT}{code:{width}} {comment(remark)}"
        if remark and "\n" not in beside and len(beside) <= _WIDTH:
            body.append(beside)
        else:
            body += [comment(remark, _INDENT)] if remark else []
            body += [_INDENT + line for line in code.split("\n")]
    return "\n".join([f"{opening} {{", *body, f"}} {closing};"])


def _padding(end: int, offset: int, alignment: int, scope: Scope) -> list[_Line]:
    """Padding up to `offset`, if some ABI would not put it there by itself."""
    if aligned(end, min(alignment, _LEAST_ALIGNMENT)) == offset:
        return []
    return [_Line(f"uint8_t {scope.claim('padding_')}[{offset - end}];")]


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _range(low: float, high: float) -> str:
    has_low, has_high = low > -(2**63), high < 2**63 - 1
    first, last = (f"{end:.15g}" if isinstance(end, float) else str(end) for end in (low, high))
    if has_low and has_high:
        return f"{first} to {last}"
    return f"{first} or more" if has_low else f"{last} or less" if has_high else ""


def _facts(ctype: CType) -> str:
    match ctype:
        case Integer(low, high) | Double(low, high):
            return _range(low, high)
        case Text(_, None):
            return "JSON text"
        case Text(_, characters):
            return f"at most {characters} characters"
        case List(item) if facts := _facts(item):
            return f"each {facts}"
        case _:
            return ""


def _remark(member: Member, name: str) -> str:
    facts = [
        f"{_shown(member.key)} in JSON" if member.key not in (name, None) else "",
        "an object of all other keys" if member.key is None else "",
        _facts(member.type),
        f"{member.default:.80} by default" if member.default else "",
    ]
    description, listed = (member.description or "").strip(), "; ".join(filter(None, facts))
    return f"{description} ({listed})" if description and listed else description or listed


def _enums_in(ctype: CType, key: str) -> Iterator[tuple[str, Enum]]:
    """Each enum, with the key of the member that has it."""
    if isinstance(ctype, Enum):
        yield key, ctype
    elif isinstance(ctype, List):
        yield from _enums_in(ctype.item, key)
    elif isinstance(ctype, Struct):
        for member in ctype.members:
            yield from _enums_in(member.type, snake_case(member.key or ""))


class _HeaderWriter:
    """Types start with `tool_`, enumerators with `TOOL_` and handlers with `handle_`."""

    def __init__(self, tools: Sequence[TypedTool]) -> None:
        self.definitions: list[str] = []  # each after the types that it uses
        self.checks: list[str] = []
        self.scope = Scope()
        uses = collections.defaultdict(list)
        for tool in tools:
            for key, enum in _enums_in(tool.arguments, ""):
                uses[key].append(enum)
        # Members that have one name and the same values share a type, named after them alone.
        self._shared = {key for key, enums in uses.items() if len(set(enums)) == 1}
        self._enums: dict[str, str] = {}

    def enum(self, name: str, values: Sequence[str], enumerators: Sequence[str]) -> str:
        lines = [
            _Line(f"{each},", "" if each.lower().endswith(f"_{value}") else _shown(value))
            for each, value in zip(enumerators, values, strict=True)
        ]
        self.checks.append(f"sizeof({name}) == {Enum(tuple(values)).size}")
        return _block("typedef enum TOKMOTE_PACKED_", lines, name)

    def _enum_name(self, ctype: Enum, path: str, key: str) -> str:
        if key in self._enums:
            return self._enums[key]
        name = self.scope.claim(f"tool_{key if key in self._shared else path}")
        wanted = [f"{name}_{snake_case(value)}".upper() for value in ctype.values]
        enumerators = [self.scope.claim(each, wanted) for each in wanted]
        self.definitions.append(self.enum(name, ctype.values, enumerators))
        if key in self._shared:
            self._enums[key] = name
        return name

    def _declaration(self, ctype: CType, declarator: str, path: str, key: str) -> str:
        """Declares the member `key`, and defines any type that it needs, named after `path`."""
        match ctype:
            case Bool():
                return f"bool {declarator};"
            case Integer():
                return f"{'' if ctype.is_signed else 'u'}int{8 * ctype.size}_t {declarator};"
            case Double():
                return f"double {declarator};"
            case Enum():
                return f"{self._enum_name(ctype, path, key)} {declarator};"
            case Text():
                text = f"char text[{ctype.size - LENGTH_SIZE}];"
                return _block("struct", [_Line("uint16_t length;"), _Line(text)], declarator)
            case List(item, capacity):
                padding = _padding(LENGTH_SIZE, ctype.items_offset, item.alignment, Scope())
                items = _Line(self._declaration(item, f"items[{capacity}]", path, key))
                return _block("struct", [_Line("uint16_t count;"), *padding, items], declarator)
            case Struct():
                return f"{self.struct(ctype, f'tool_{path}', path)} {declarator};"

    def _member_names(self, members: Sequence[Member], scope: Scope) -> list[str]:
        """The members' C names. A key that is already an identifier has the first claim to it."""
        wanted = ["extra" if each.key is None else member_name(each.key) for each in members]
        # In C++ a member may not have the name of a type that its struct uses.
        wanted = [f"{name}_" if name in self.scope.taken else name for name in wanted]
        order = sorted(range(len(members)), key=lambda at: wanted[at] != members[at].key)
        names = {at: scope.claim(wanted[at], wanted) for at in order}
        return [names[at] for at in range(len(members))]

    def _flags(self, place: Place, name: str, scope: Scope) -> Iterator[_Line]:
        def flag(wanted: str, remark: str = "") -> _Line:
            claimed = scope.claim(wanted)
            clash = "" if claimed == wanted else f"the flag of {name}, as {wanted} is taken"
            return _Line(f"bool {claimed};", "; ".join(filter(None, [clash, remark])))

        stem = name.rstrip("_")
        if place.has_flag is not None:
            yield flag(f"has_{stem}", "" if place.member.optional else "false for null")
        if place.null_flag is not None:
            yield flag(f"{stem}_is_null")

    def struct(self, ctype: Struct, wanted: str, path: str) -> str:
        """Defines a struct, and returns its name."""
        name, scope = self.scope.claim(wanted), Scope()
        keys = [snake_case(member.key or "") for member in ctype.members]
        declarations = [
            self._declaration(member.type, "\0", f"{path}_{key}", key)
            for member, key in zip(ctype.members, keys, strict=True)
        ]
        names = self._member_names(ctype.members, scope)
        lines, checks, end = list[_Line](), [f"sizeof({name}) == {ctype.size}"], 0
        for place, code, each in zip(ctype.places, declarations, names, strict=True):
            flags, inner = list(self._flags(place, each, scope)), place.member.type
            lines += flags + _padding(end + len(flags), place.offset, inner.alignment, scope)
            lines.append(_Line(code.replace("\0", each), _remark(place.member, each)))
            checks += [f"offsetof({name}, {each}) == {place.offset}"] if place.offset else []
            end = place.offset + inner.size
        lines += _padding(end, ctype.size, ctype.alignment, scope)
        self.definitions.append(_block("typedef struct", lines, name))
        self.checks += checks
        return name


def tools_header(
    typed: TypedTools, unhandled: Collection[str] = (), *, for_assistant: bool = False
) -> str:
    """Return the header's text. The tools named in `unhandled` get no handler.

    `for_assistant` adds the function that runs the handlers of an assistant's turn.
    """
    call, handlers = typed.call, []
    writer, stems = _HeaderWriter(call.tools), Scope()
    wanted = [snake_case(tool.name) for tool in call.tools]
    names = [stems.claim(each, wanted) for each in wanted]
    enumerators = [writer.scope.claim(f"TOOL_{name.upper()}") for name in names]
    tag = writer.enum("tokmote_tool", call.tag.values, enumerators)
    structs = [
        writer.struct(tool.arguments, f"tool_{name}_args", name) if tool.arguments.size else None
        for tool, name in zip(call.tools, names, strict=True)
    ]
    union = Scope(writer.scope.taken)
    for tool, name, enumerator, struct in zip(call.tools, names, enumerators, structs, strict=True):
        title = "" if name == tool.name else f"{_shown(tool.name)}. "
        remark = f"{title}{tool.description or ''}".strip()
        function = "" if tool.name in unhandled else f"handle_{name}"
        member = union.claim(member_name(name))
        handlers.append(_Handler(remark and comment(remark), function, enumerator, member, struct))
    lines = [_Line("tokmote_tool tool;")]
    if members := [_Line(f"{each.struct} {each.member};") for each in handlers if each.struct]:
        lines += _padding(call.tag.size, call.arguments_offset, call.alignment, Scope())
        end = call.arguments_offset + max(tool.arguments.size for tool in call.tools)
        lines.append(_Line(_block("union", members, "args")))
        lines += _padding(end, call.size, call.alignment, Scope(["padding_"]))
        writer.checks.append(f"offsetof(tokmote_call, args) == {call.arguments_offset}")
    return render(
        "tools.h",
        for_assistant=for_assistant,
        max_calls=typed.max_calls,
        definitions=writer.definitions,
        handlers=handlers,
        tag=tag,
        call=_block("typedef struct", lines, "tokmote_call"),
        checks=[*writer.checks, f"sizeof(tokmote_call) == {call.size}"],
    )
