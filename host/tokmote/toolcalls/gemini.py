"""Gemini's schemas, which differ from JSON Schema in how they spell some keywords and counts."""

import re
from typing import Any

from pydantic.alias_generators import to_camel

from tokmote.grammar.schema.build import refusing_deep_nesting
from tokmote.grammar.schema.keywords import is_assertion

_RENAMED = {"ref": "$ref", "defs": "$defs"}
_COUNT = re.compile(r"\d{1,20}")


def _keyword(key: str) -> str:
    """JSON Schema's name for a key. Gemini's Python library writes snake case, as `any_of`."""
    return to_camel(key) if "_" in key and is_assertion(to_camel(key)) else _RENAMED.get(key, key)


def _value(keyword: str, value: Any) -> Any:
    match keyword, value:
        case "properties" | "$defs", dict():
            return {name: _translated(schema) for name, schema in value.items()}
        case "anyOf", list():
            return list(map(_translated, value))
        case "items" | "additionalProperties", _:
            return _translated(value)
        case "$ref", str():
            return value.replace("#/defs/", "#/$defs/", 1)
        case _, str() if keyword.startswith(("min", "max")) and _COUNT.fullmatch(value):
            return int(value)  # its REST API writes a 64-bit integer as a string
        case _:
            return value


def _translated(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    keywords = ((_keyword(str(key)), value) for key, value in schema.items() if value is not None)
    return {keyword: _value(keyword, value) for keyword, value in keywords}


def as_json_schema(schema: Any) -> Any:
    """Translate a schema that is Gemini's, which shows in a type in capitals. Leave any other."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str) or not kind.isupper():
        return schema
    with refusing_deep_nesting():
        return _translated(schema)
