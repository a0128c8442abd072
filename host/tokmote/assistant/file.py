"""Reads an assistant's TOML file, with the tools and examples that it names."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from tokmote.assistant.cases import Case, read_cases
from tokmote.device.sampler_options import with_token_keys
from tokmote.grammar.recipe import Recipe
from tokmote.sources.resolver import resolve
from tokmote.support.checked_toml import Table, check, read_toml
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath, as_path
from tokmote.toolcalls.formats import find_format
from tokmote.toolcalls.tool import Tool

VERSION = 1

# The seed is fixed, so that a measurement and an export can be repeated at any temperature.
_SAMPLER_DEFAULTS = {"temp": 0, "seed": 0, "max_tokens": 512}

_Name = Annotated[str, pydantic.Field(min_length=1)]


class _Options(Table):
    """The arguments of `Grammar.from_tools`. One that is None has that method's default."""

    format: str | None = None
    tool_choice: Literal["auto", "required"] | None = None
    parallel: bool | None = None
    reasoning: Literal["keep", "close"] | None = None
    reasoning_budget: Annotated[int, pydantic.Field(ge=0)] | None = None
    ignore: list[str] | None = None
    key_order: Literal["any", "schema"] | None = None
    spacing: Literal["free", "fixed"] = "fixed"

    @pydantic.field_validator("format")
    @classmethod
    def _known_format(cls, name: str) -> str:
        try:
            find_format(name)
        except InputError as error:
            raise ValueError(str(error)) from None
        return name


class _File(Table):
    version: int
    model: _Name
    tools: _Name
    examples: _Name | None = None
    system: str = ""
    min_confidence: Annotated[float, pydantic.Field(ge=0, le=1)] = 0
    sampler: dict[str, Any] = pydantic.Field(default_factory=dict)
    options: _Options = _Options()


@dataclass(frozen=True)
class Assistant:
    path: Path
    model: str  # a name that `pack` and `load_model` take, from any working folder
    tools: tuple[Tool, ...]
    examples: tuple[Case, ...]
    system: str
    min_confidence: float
    sampler: Mapping[str, Any]  # for `Device.set_sampler`, which checks them
    options: Mapping[str, Any]  # for `Grammar.from_tools`, before `Script` completes them
    files: tuple[Path, ...] = ()  # this one, and those of the tools and the examples


def read_assistant(path: StrPath) -> Assistant:
    """Return the checked contents of an assistant's file. Nothing is downloaded."""
    path = as_path(path)
    document = read_toml(path)
    if type(version := document.get("version")) is int and version != VERSION:
        raise InputError(
            f"{path} is of version {version}, and this tokmote reads version {VERSION}. "
            "Upgrade tokmote, or correct the number."
        )
    file = check(_File, document, path)
    try:
        model = resolve(file.model, path.parent).name
    except InputError as error:
        raise InputError(f"{path}, model: {error}") from None
    listed = Recipe.from_file(path.parent / file.tools, "tools", {}).tools
    options = file.options.model_dump(exclude_none=True)
    if listed.parallel is not None:
        options.setdefault("parallel", listed.parallel)
    if listed.tool_choice is not None and "tool_choice" not in options:
        if listed.tool_choice not in ("auto", "required"):
            raise InputError(
                f"{path.parent / file.tools} has a tool_choice of {listed.tool_choice!r:.60}, but "
                "an assistant may call any of its tools or decline. Remove that key."
            )
        options["tool_choice"] = listed.tool_choice
    examples = []
    if file.examples:
        examples = read_cases(path.parent / file.examples, listed.tools, options.get("ignore", ()))
    return Assistant(
        path,
        model,
        listed.tools,
        tuple(examples),
        file.system,
        file.min_confidence,
        _SAMPLER_DEFAULTS | with_token_keys(file.sampler),
        options,
        (path, *(path.parent / name for name in (file.tools, file.examples) if name)),
    )
