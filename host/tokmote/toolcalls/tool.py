"""One tool, read from the shape in which an API describes it."""

import difflib
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokmote.grammar.schema.keywords import is_assertion, is_keyword
from tokmote.grammar.schema.location import Location
from tokmote.support.errors import InputError
from tokmote.toolcalls.gemini import as_json_schema

# These would need an escape, or could start a marker or a value, in most formats.
NOT_IN_NAMES = '"\\<>{}'

EXAMPLE = '{"type": "function", "function": {"name": "halt", "parameters": {...}}}'

# OpenAI's and Gemini's, Anthropic's, MCP's, and the other two of Gemini's.
_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)

# Where people and other libraries put arguments, in forms that are not read here.
_ARGUMENT_KEYS = (
    *("arguments", "args", "params", "inputs", "input", "schema", "args_schema", "signature"),
    "parameter_definitions",
)

# These hold a list or an object, but say nothing of a call's arguments.
_ANNOTATIONS = (
    *("annotations", "outputSchema", "output_schema", "_meta", "meta", "icons", "execution"),
    *("cache_control", "input_examples", "allowed_callers", "examples", "metadata", "tags"),
    *("response", "responseJsonSchema", "response_json_schema", "return", "returns"),
)

_TYPE_NAMES = ("string", "str", "integer", "int", "number", "float", "boolean", "bool")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str | None
    parameters: dict[str, Any]  # the JSON Schema of its arguments

    def __post_init__(self) -> None:
        name = self.name
        if not name or name != name.strip() or not name.isprintable() or {*name} & {*NOT_IN_NAMES}:
            raise InputError(
                f"The tool name {name!r:.60} will not do. Use printable text with no space at "
                f"either end, and none of {' '.join(NOT_IN_NAMES)}"
            )

    @functools.cached_property
    def schema(self) -> Location:
        """`parameters`, for the schema compiler, whose messages then name this tool."""
        return Location.of(self.parameters, f"The parameters of '{self.name}'")

    def in_openai_shape(self) -> dict[str, Any]:
        """The tool as JSON data, in the shape that chat templates expect."""
        described = {} if self.description is None else {"description": self.description}
        parameters = self.parameters or {"type": "object", "properties": {}}
        function = {"name": self.name, **described, "parameters": parameters}
        return {"type": "function", "function": function}


def is_tool(data: Mapping[str, Any]) -> bool:
    """Whether an object is meant as one tool, well formed or not, and not as a schema."""
    if isinstance(data.get("function"), Mapping):
        return True
    has_arguments = data.keys() & {*_SCHEMA_KEYS, *_ARGUMENT_KEYS} - {"schema"}
    is_short = data.keys() <= {"name", "description"} or data.get("type") == "function"
    return isinstance(data.get("name"), str) and bool(has_arguments or is_short)


def _refuse_stray_keys(name: str, others: Mapping[Any, Any], *, has_schema: bool) -> None:
    """Refuse a key that seems to describe arguments, since passing over it would lose them."""
    for key, value in others.items():
        if not value or key in _ANNOTATIONS or str(key).startswith("x-"):
            continue
        if key in ("required", "properties"):
            raise InputError(f"The tool '{name}' has '{key}' beside 'parameters'. Move it inside.")
        is_slip = key in _ARGUMENT_KEYS or difflib.get_close_matches(str(key), _SCHEMA_KEYS, 1, 0.8)
        if is_slip or (not has_schema and isinstance(value, Mapping | list | tuple)):
            raise InputError(
                f"The tool '{name}' has '{key}', which is not understood. Give its arguments as a "
                "JSON Schema under 'parameters', and remove that key."
            )


def _is_argument(key: str, value: Any, schema: Mapping[str, Any]) -> bool:
    """Whether a key of a schema that lists no properties is more likely an argument's name."""
    if key in ("format", "pattern"):
        return isinstance(value, Mapping)
    if is_assertion(key) or key.startswith("x-") or key in ("$defs", "definitions"):
        return False
    if is_keyword(key) or key.startswith("$") or "properties" in schema:
        return isinstance(value, Mapping) and isinstance(value.get("type"), str)
    is_untyped = "type" not in schema and isinstance(value, str | list)
    return isinstance(value, Mapping) or value in _TYPE_NAMES or is_untyped


def _checked_schema(name: str, schema: Any) -> dict[str, Any]:
    if isinstance(schema, bool):
        return {} if schema else {"enum": []}
    if not isinstance(schema, dict):
        raise InputError(
            f"The parameters of '{name}' are {schema!r:.60}. Use a JSON Schema, as in "
            '{"type": "object", "properties": ...}.'
        )
    for key, value in () if schema.get("properties") else schema.items():
        if _is_argument(str(key), value, schema):
            raise InputError(
                f"The tool '{name}' has '{key}' directly in its 'parameters'. Write those as "
                f'{{"type": "object", "properties": {{"{key}": ...}}}}.'
            )
    return schema


def _flattened(entry: Mapping[str, Any], label: str) -> dict[str, Any]:
    """A tool's keys at one level. OpenAI's chat API nests most of them under "function"."""
    if not isinstance(function := entry.get("function"), Mapping):
        return dict(entry)
    for key in (*_SCHEMA_KEYS, *_ARGUMENT_KEYS, "required", "properties"):
        if entry.get(key):
            raise InputError(f"{label} has '{key}' beside 'function'. Move it inside.")
    return {**{key: value for key, value in entry.items() if key != "function"}, **function}


def read_tool(entry: Any, label: str) -> Tool:
    """A tool in the shape of any API. `label` stands for it in a message, until it has a name."""
    if not isinstance(entry, Mapping):
        raise InputError(f"{label} is {entry!r:.60}. Write it as {EXAMPLE}.")
    keys = _flattened(entry, label)
    name, description, kind = (keys.pop(key, None) for key in ("name", "description", "type"))
    schemas = {key: keys.pop(key) for key in _SCHEMA_KEYS if keys.get(key) is not None}
    if not schemas and kind not in (None, "function", "object"):
        raise InputError(
            f"{label} is of the type {kind!r:.60}, and has no schema. Only a function can be "
            f"called here: remove it, or write it as {EXAMPLE}."
        )
    if not isinstance(name, str):
        found = f", only {', '.join(map(repr, keys)):.80}" if keys else ""
        raise InputError(f"{label} has no name{found}. Write it as {EXAMPLE}.")
    if not isinstance(description, str | None):
        raise InputError(f"The description of '{name}' is {description!r:.60}. Use a string.")
    schema, *more = [each for each in schemas.values() if each != {}] or [{}]
    if any(each != schema for each in more):
        raise InputError(f"The tool '{name}' has both {' and '.join(schemas)}. Keep one of them.")
    _refuse_stray_keys(name, keys, has_schema=bool(schema))
    return Tool(name, description, _checked_schema(name, as_json_schema(schema)))
