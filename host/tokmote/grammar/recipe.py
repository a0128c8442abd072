"""A grammar as a user's file and options describe it, for the commands and for suites."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from tokmote.grammar.grammar import Grammar
from tokmote.support.errors import InputError
from tokmote.support.files import read_text
from tokmote.support.strict_json import RepeatedKeyError, unique_keys
from tokmote.toolcalls.formats import FORMATS, find_format
from tokmote.toolcalls.request import holds_tools
from tokmote.toolcalls.tool_list import ToolList, read_tools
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
_NAMES = {"grammar": "GBNF", "schema": "a JSON Schema", "tools": "a list of tools"}

# What a suite of version 1 means where it names no option, whatever a request in it says.
_FIRST_DEFAULTS = {
    "format": "hermes",
    "tool_choice": "auto",
    "parallel": False,
    "key_order": "schema",
    "spacing": "free",
}

# How a file's first line that is not a comment starts. GBNF starts with a rule's name and "::=".
_COMMENTS = re.compile(r"(?:\s+|#.*|//.*|/\*(?s:.*?)\*/)*+")
_YAML = re.compile(r"""---|%YAML|-\s|["']?[\w$-]+["']?:(?:\s|$)""")


def _parse_json(text: str, origin: str) -> Any:
    code = _COMMENTS.sub("", text, count=1)
    if not text.strip():
        raise InputError(f"{origin} is empty. Put a schema or a list of tools in it.")
    if _YAML.match(code):
        raise InputError(f"{origin} looks like YAML, which is not read. Convert it to JSON.")
    if code.startswith("```"):
        raise InputError(f"{origin} starts with a Markdown fence. Remove the lines with ```.")
    if code != text.lstrip():
        raise InputError(f"{origin} starts with a comment, which JSON cannot have. Remove it.")
    try:
        return json.loads(text, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{origin}, line {error.lineno}, column {error.colno}: {error.msg}. Correct it; JSON "
            "has no comments, trailing commas or single quotes."
        ) from None
    except RepeatedKeyError as error:
        raise InputError(f"{origin}: {error}. Keep one of them.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} cannot be read: {error!s:.100}. Correct it.") from None


def _kind_of(path: Path, text: str) -> Kind:
    code = _COMMENTS.sub("", text, count=1)
    is_data = code.startswith(("{", "[", "```")) or _YAML.match(code)
    if not is_data and path.suffix.lower() != ".json":
        return "grammar"
    return "tools" if holds_tools(_parse_json(text, str(path))) else "schema"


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
        """Read a recipe's text from a file. With no `kind`, the contents decide it."""
        text = read_text(path)
        return cls(kind or _kind_of(path, text), text, str(path), options)

    @contextlib.contextmanager
    def _naming_origin(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.origin}: {error}") from None

    @functools.cached_property
    def tools(self) -> ToolList:
        """The tools in the text, for a recipe whose kind is "tools"."""
        data = _parse_json(self.text, self.origin)
        with self._naming_origin():
            return read_tools(data)

    def _tool_options(self) -> Mapping[str, Any]:
        if not self.first_version:
            return self.options
        options = {**_FIRST_DEFAULTS, **self.options}
        call_format = find_format(options["format"])
        if call_format is FORMATS["qwen3-coder"]:
            call_format = replace(call_format, optional_wrapper=None, between="\n?")
        return {**options, "format": call_format}

    def compile(self, vocab: Vocab) -> Grammar:
        if self.kind == "grammar":
            with self._naming_origin():
                return Grammar.from_gbnf(self.text, vocab, **self.options)
        if self.kind == "schema":
            schema = _parse_json(self.text, self.origin)
            with self._naming_origin():
                return Grammar.from_json_schema(schema, vocab, **self.options)
        tools = self.tools
        with self._naming_origin():
            return Grammar.from_tools(tools, vocab, **self._tool_options())
