"""Finds the tools in whatever holds them: a list, an API's request, or an MCP server's reply."""

import collections
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pydantic

from tokmote.support.errors import InputError
from tokmote.toolcalls.bounds import Bounds
from tokmote.toolcalls.python_tools import tool_of
from tokmote.toolcalls.request import (
    LIST_KEYS,
    holds_tools,
    parallel_of,
    response_format_of,
    tool_choice_of,
)
from tokmote.toolcalls.tool import EXAMPLE, Tool, is_tool, read_tool

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ToolList:
    tools: tuple[Tool, ...]
    # What a request around the tools has asked for, if anything.
    tool_choice: Any = None
    parallel: bool | None = None
    bounds: Bounds | None = None  # for calls that must fit C structs


def _plain(value: Any) -> Any:
    """`value` as plain JSON data. The APIs' client libraries hold theirs in Pydantic objects."""
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return value


def _without_envelope(body: Mapping[str, Any]) -> Mapping[str, Any]:
    """The result inside an MCP reply, or else `body` itself."""
    if "jsonrpc" in body and "error" in body:
        raise InputError(
            f"The reply is an error: {body['error']!r:.100}. Ask for tools/list again."
        )
    result = body["result"] if isinstance(body.get("result"), Mapping) else body
    if result.get("nextCursor"):
        _log.warning("This reply is one page of the server's tools. Join all the pages' lists.")
    return result


def _listed_in(body: Mapping[str, Any]) -> list[Any]:
    lists = {key: body[key] for key in LIST_KEYS if body.get(key) is not None}
    for key, listed in lists.items():
        if not isinstance(listed, list | tuple):
            raise InputError(f"'{key}' is {listed!r:.60}. Make it a list, as [{EXAMPLE}].")
    return [_plain(entry) for listed in lists.values() for entry in listed]


def _ungrouped(entries: list[Any]) -> Iterator[Any]:
    """The entries, with each of Gemini's groups replaced by the functions in it."""
    for entry in entries:
        if not isinstance(entry, Mapping) or "name" in entry or not entry.keys() & LIST_KEYS:
            yield entry
            continue
        for key in entry:
            if key not in LIST_KEYS and entry[key] is not None:
                raise InputError(f"'{key}' is not a list of functions. Remove it from the tools.")
        yield from _listed_in(entry)


def _read_entry(number: int, entry: Any) -> Tool:
    if isinstance(entry, Tool):
        return entry
    return (tool_of if callable(entry) else read_tool)(entry, f"Tool {number}")


def read_tools(source: Any) -> ToolList:
    """One tool or a list of them, or a request or reply that holds such a list."""
    if isinstance(source := _plain(source), ToolList):
        return source
    if isinstance(source, str | bytes | os.PathLike):
        raise InputError(
            f"The tools are given as {source!r:.60}. Parse their JSON first, as with json.loads()."
        )
    body: Mapping[str, Any] = {}
    if isinstance(source, list | tuple):
        entries = list(map(_plain, source))
    elif not isinstance(source, Mapping):
        entries = [source] if callable(source) else []
    elif is_tool(source) or not holds_tools(source):
        entries = [source] if is_tool(source) or "name" in source else []
    else:
        entries = _listed_in(body := _without_envelope(source))
    tools = tuple(_read_entry(*each) for each in enumerate(_ungrouped(entries), start=1))
    if not tools:
        raise InputError(
            f"There are no tools in {source!r:.60}. Pass a list of one or more, as [{EXAMPLE}]."
        )
    name, uses = collections.Counter(tool.name for tool in tools).most_common(1)[0]
    if uses > 1:
        raise InputError(f"Two tools are named '{name}'. Give each its own name.")
    if response_format_of(body) is not None:
        _log.warning("This request also has a format for its answer. Only its tools are enforced.")
    return ToolList(tools, tool_choice_of(body), parallel_of(body))
