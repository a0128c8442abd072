"""A grammar as a user's file and options describe it, for the commands and for suites."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from tokmote.grammar.grammar import Grammar
from tokmote.support.errors import InputError
from tokmote.support.files import read_text
from tokmote.toolcalls.tool_list import SCHEMA_KEYS
from tokmote.vocab.vocab import Vocab

Kind = Literal["grammar", "schema", "tools"]

# The arguments of each kind's compiler.
OPTIONS_OF: dict[Kind, tuple[str, ...]] = {
    "grammar": ("triggers",),
    "schema": ("ignore", "whitespace", "key_order"),
    "tools": (
        *("ignore", "format", "tool_choice", "parallel", "reasoning", "reasoning_budget"),
        *("key_order", "spacing"),
    ),
}
# What a suite of version 1 means where it names no option.
_FIRST_DEFAULTS = {"key_order": "schema", "spacing": "free"}
_NAMES = {"grammar": "GBNF", "schema": "a JSON Schema", "tools": "a list of tools"}
_JSON_MARK = re.compile(r'[{}]|("(?:[^"\\]|\\.)*+")\s*(:?)')
_LIST_KEYS = ("tools", "functions")


def _refuse_repeated_keys(text: str) -> None:
    """In valid JSON. The later of two would win without a word."""
    objects: list[set[str]] = []
    for mark in _JSON_MARK.finditer(text):
        if mark[0] == "{":
            objects.append(set())
        elif mark[0] == "}":
            objects.pop()
        elif mark[2] and (key := json.loads(mark[1])) in objects[-1]:
            raise json.JSONDecodeError(
                f"This object has the key {key!r:.60} twice", text, mark.start()
            )
        elif mark[2]:
            objects[-1].add(key)


def _parse_json(text: str, origin: str) -> Any:
    try:
        data = json.loads(text)
        _refuse_repeated_keys(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{origin}, line {error.lineno}, column {error.colno}: {error.msg}. Correct it; JSON "
            "has no comments, trailing commas, single quotes or repeated keys."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} cannot be read: {error!s:.100}. Correct it.") from None
    return data


def _is_one_tool(data: Any) -> bool:
    if not isinstance(data, dict) or "function" in data:
        return isinstance(data, dict)
    return "name" in data and bool(
        data.keys() & SCHEMA_KEYS or data.keys() <= {"name", "description"}
    )


def _kind_of(path: Path, text: str) -> Kind:
    if path.suffix.lower() != ".json" and not text.lstrip().startswith(("{", "[")):
        return "grammar"
    data = _parse_json(text, str(path))
    listed = isinstance(data, list) or (isinstance(data, dict) and data.keys() & _LIST_KEYS)
    return "tools" if listed or _is_one_tool(data) else "schema"


@dataclass(frozen=True)
class Recipe:
    kind: Kind
    text: str
    origin: str  # for messages
    options: Mapping[str, Any] = field(default_factory=dict)
    first_version: bool = False  # from a suite of version 1, whose defaults must never change

    def __post_init__(self) -> None:
        for name in self.options:
            if name not in OPTIONS_OF[self.kind]:
                raise InputError(
                    f"{self.origin} is {_NAMES[self.kind]}, which takes no {name}. Leave that out."
                )

    @classmethod
    def from_file(cls, path: Path, kind: Kind | None, options: Mapping[str, Any]) -> Self:
        """With no `kind`, the contents decide."""
        text = read_text(path)
        return cls(kind or _kind_of(path, text), text, str(path), options)

    @property
    def data(self) -> Any:
        """The schema, or the list of tools."""
        data = _parse_json(self.text, self.origin)
        if self.kind == "tools" and isinstance(data, dict):
            return (
                [data]
                if _is_one_tool(data)
                else next((data[key] for key in _LIST_KEYS if key in data), data)
            )
        return data

    def compile(self, vocab: Vocab) -> Grammar:
        source = self.text if self.kind == "grammar" else self.data
        compilers: dict[Kind, Any] = {
            "grammar": Grammar.from_gbnf,
            "schema": Grammar.from_json_schema,
            "tools": Grammar.from_tools,
        }
        defaults = _FIRST_DEFAULTS if self.first_version and self.kind == "tools" else {}
        try:
            grammar: Grammar = compilers[self.kind](source, vocab, **{**defaults, **self.options})
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None
        return grammar
