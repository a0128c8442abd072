"""Reads TOML files that people write, and checks them with errors that say where and what."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from tokmote.support.errors import InputError, suggest
from tokmote.support.files import read_text

Place = tuple[int | str, ...]  # the keys and list indexes that lead to a value


class Table(pydantic.BaseModel):
    """The base of a checked table. It converts no type, and refuses a key that it does not know."""

    model_config = pydantic.ConfigDict(frozen=True, strict=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f"there is no key '{key}'. {suggest(key, known)}")
        return table


_Checked = TypeVar("_Checked", bound=Table)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from error


def dotted(place: Place) -> list[str]:
    """Return a place in a document as a list of one dotted key, or of none for the top level."""
    return [".".join(map(str, place))] if place else []


def check(
    kind: type[_Checked], document: Any, path: Path, locate: Callable[[Place], list[str]] = dotted
) -> _Checked:
    """Return `document` as a `kind`, or raise an InputError about its first fault.

    `locate` turns the place of the fault into the words that follow `path` in the message.
    """
    try:
        return kind.model_validate(document)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
    remedies = {
        **dict.fromkeys(("model_type", "dict_type"), "Use a table, as in { key = 1 }"),
        "string_pattern_mismatch": "Write it as the manual's example does",
    }
    problem = f"{fault['input']!r:.60} will not do. {remedies.get(fault['type'], fault['msg'])}."
    if fault["type"] == "value_error":
        problem = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        problem = "this key is missing. Add it."
    raise InputError(f"{', '.join([str(path), *locate(fault['loc'])])}: {problem}")
