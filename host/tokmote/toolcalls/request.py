"""Where the requests of OpenAI, Anthropic and Gemini keep what a grammar is made from."""

from collections.abc import Mapping
from typing import Any

from tokmote.support.errors import InputError
from tokmote.toolcalls.gemini import as_json_schema
from tokmote.toolcalls.tool import is_tool

LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")

# Each path is the keys to follow from the top of a request.
_CHOICE_PATHS = (
    *("tool_choice", "function_call"),
    *("toolConfig functionCallingConfig", "tool_config function_calling_config"),
)
_FORMAT_PATHS = ("response_format", "text format", "output_config format", "output_format")
_SCHEMA_PATHS = (
    *("generationConfig responseSchema", "generationConfig responseJsonSchema"),
    *("generation_config response_schema", "generation_config response_json_schema"),
)

# No schema has one of these at its top.
_REQUEST_KEYS = ("messages", "contents", "response_format", "generationConfig", "generation_config")


def _first_at(body: Any, *paths: str) -> Any:
    """The value at the first of `paths` that has one, or None."""
    for path in paths:
        value = body
        for key in path.split():
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is not None:
            return value
    return None


def holds_tools(data: Any) -> bool:
    """Whether JSON data is meant as tools, well formed or not, and not as a schema."""
    if not isinstance(data, Mapping):
        return isinstance(data, list)
    if "jsonrpc" in data or _first_at(data, "result tools") is not None or is_tool(data):
        return True
    lists = [data[key] for key in LIST_KEYS if key in data]
    return any(lists) or (bool(lists) and response_format_of(data) is None)


def tool_choice_of(body: Mapping[str, Any]) -> Any:
    return _first_at(body, *_CHOICE_PATHS)


def parallel_of(body: Mapping[str, Any]) -> bool | None:
    """Whether a request allows several calls in a turn; None if it does not say."""
    for path, allows in (
        ("parallel_tool_calls", True),
        ("tool_choice disable_parallel_tool_use", False),
    ):
        if (flag := _first_at(body, path)) is not None:
            if not isinstance(flag, bool):
                raise InputError(f"{path.split()[-1]} is {flag!r:.40}. Use true or false.")
            return flag == allows
    return None


def response_format_of(body: Mapping[str, Any]) -> Any:
    """The format that a request wants its answer in, in OpenAI's shape; None for plain text."""
    if (schema := _first_at(body, *_SCHEMA_PATHS)) is not None:
        return {"type": "json_schema", "schema": as_json_schema(schema)}
    found = body if body.get("type") in ("json_schema", "json_object") else None
    found = found or _first_at(body, *_FORMAT_PATHS)
    return found if isinstance(found, Mapping) and found.get("type") != "text" else None


def schema_in(data: Any) -> Any:
    """The schema of a request's answer, or else `data` itself, which should be a schema."""
    if not isinstance(data, Mapping) or data.keys() & {"properties", "items", "$ref"}:
        return data
    if (wanted := response_format_of(data)) is None:
        if holds_tools(data):
            raise InputError(
                "This is not a schema, but holds tools. Compile it as a list of tools."
            )
        if data.keys() & _REQUEST_KEYS or data.keys() >= {"model", "input"}:
            raise InputError(
                "This is a request with no tools and no schema for its answer. Add 'tools' or "
                "'response_format', or pass a schema itself."
            )
        return data
    if (schema := _first_at(wanted, "json_schema schema", "schema")) is not None:
        return schema
    if wanted.get("type") != "json_object":
        raise InputError(
            f"The format of the answer, {wanted!r:.80}, has no schema. Write it as "
            '{"type": "json_schema", "json_schema": {"schema": ...}}.'
        )
    return {"type": "object"}
