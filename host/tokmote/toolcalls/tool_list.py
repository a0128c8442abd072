"""Reads a list of tools, in the layouts that the common APIs use."""

import re
from collections.abc import Mapping
from typing import Any

from tokmote.grammar.schema.keywords import is_keyword
from tokmote.grammar.schema.location import Location
from tokmote.support.errors import InputError, suggest

# Anything else could be taken for the text that follows a name, in some format.
NAME = re.compile(r'[^\s"\\<>\[\]{}:\x00-\x1f]+')

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_EXAMPLE = '{"type": "function", "function": {"name": "halt", "parameters": {...}}}'


def _refuse_misplaced(name: str, function: Mapping[str, Any], schema: Any) -> None:
    """Each of these slips would quietly give a tool with fewer arguments, or optional ones."""
    for key in ("required", "properties"):
        if function.get(key):
            raise InputError(f"The tool '{name}' has '{key}' beside 'parameters'. Move it inside.")
    if isinstance(schema, dict) and "properties" not in schema:
        for key, value in schema.items():
            if (
                isinstance(value, dict)
                and not is_keyword(key)
                and not str(key).startswith(("$", "x-"))
            ):
                raise InputError(
                    f"The tool '{name}' has '{key}' directly in its 'parameters'. Write those as "
                    f'{{"type": "object", "properties": {{"{key}": ...}}}}.'
                )


def _read_tool(number: int, tool: Any) -> tuple[str, Location]:
    function = tool.get("function", tool) if isinstance(tool, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(name := function.get("name"), str):
        raise InputError(f"Flasher {number} has no name. Write it as {_EXAMPLE}.")
    if not NAME.fullmatch(name):
        raise InputError(
            f"The tool name {name!r:.60} will not do. Use no spaces, quotes, colons or brackets."
        )
    given = [function[key] for key in SCHEMA_KEYS if function.get(key) is not None]
    if not given:
        for key in function.keys() - {"name", "description", "type", "strict", *SCHEMA_KEYS}:
            if isinstance(function[key], Mapping) and function[key].keys() & {"properties", "type"}:
                raise InputError(
                    f"The tool '{name}' has its schema under '{key}'. Use 'parameters'."
                )
    _refuse_misplaced(name, function, given[0] if given else {})
    return name, Location.of(given[0] if given else {}, f"The parameters of '{name}'")


def read_tools(tools: Any) -> dict[str, Location]:
    """The schema of each tool's arguments, by name."""
    listed = tools.get("tools") if isinstance(tools, Mapping) else tools
    if not isinstance(listed, list | tuple) or not listed:
        raise InputError(
            f"The tools are {tools!r:.60}. Pass a list of one or more, as [{_EXAMPLE}]."
        )
    schemas: dict[str, Location] = {}
    for number, tool in enumerate(listed, start=1):
        name, schema = _read_tool(number, tool)
        if schemas.setdefault(name, schema) is not schema:
            raise InputError(f"Two tools are named '{name}'. Give each its own name.")
    return schemas


def choose_tools(schemas: dict[str, Location], choice: Any) -> tuple[dict[str, Location], bool]:
    """The tools that may be called, and whether one must be."""
    if choice in ("auto", "required", "none"):
        return {} if choice == "none" else schemas, choice == "required"
    name = choice
    if isinstance(choice, Mapping):
        function = choice.get("function", choice)
        name = function.get("name") if isinstance(function, Mapping) else None
    if not isinstance(name, str) or name not in schemas:
        hint = suggest(str(name), ["auto", "required", "none", *schemas])
        raise InputError(f"tool_choice is {choice!r:.60}, which names no tool. {hint}")
    return {name: schemas[name]}, True
