"""Reads examples and cases: sentences, each with the call that is right for it."""

import json
import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokmote.support.errors import InputError, suggest
from tokmote.support.files import StrPath, read_text
from tokmote.support.strict_json import RepeatedKeyError, unique_keys
from tokmote.toolcalls.arguments import ArgumentChecker
from tokmote.toolcalls.tool import Tool

_log = logging.getLogger(__name__)

_SAMPLE = '{"text": "stop", "call": {"name": "halt", "arguments": {}}}'


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Case:
    text: str
    call: Call | None  # None if no tool fits
    line: int  # in its file, from 1


def _finite(spelling: str) -> float:
    if not math.isfinite(number := float(spelling)):
        raise InputError(f"{spelling:.40} is not a finite number. Use one that is.")
    return number


def _parse(line: str) -> Any:
    try:
        data = json.loads(
            line, object_pairs_hook=unique_keys, parse_float=_finite, parse_constant=_finite
        )
        json.dumps(data, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(
            f"not valid JSON at column {error.colno}: {error.msg}. Write one object on each "
            f"line, as in {_SAMPLE}."
        ) from None
    except RepeatedKeyError as error:
        raise InputError(f"{error}. Keep one of them.") from None
    except UnicodeError:
        raise InputError("a \\u escape is half of a surrogate pair. Remove it.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this cannot be read: {error!s:.100}. Correct it.") from None
    return data


def _members(data: Any, subject: str, keys: Sequence[str], **defaults: Any) -> list[Any]:
    """Return the values of an object that must have just those keys."""
    if not isinstance(data, dict):
        raise InputError(f"{subject} is {json.dumps(data):.60}. Write it as in {_SAMPLE}.")
    for key in data:
        if key not in keys:
            raise InputError(f"{subject} cannot have the key {key!r:.60}. {suggest(key, keys)}")
    given = defaults | data
    for key in keys:
        if key not in given:
            raise InputError(
                f"{subject} has no '{key}'. Write it as in {_SAMPLE}, or with a 'call' of null "
                "if no tool fits."
            )
    return [given[key] for key in keys]


def _call(data: Any, checkers: Mapping[str, ArgumentChecker]) -> Call:
    name, arguments = _members(data, "the call", ("name", "arguments"), arguments={})
    if not isinstance(name, str) or name not in checkers:
        raise InputError(f"there is no tool {name!r:.60}. {suggest(str(name), checkers)}")
    try:
        return Call(name, checkers[name].canonical(arguments))
    except RecursionError:
        raise InputError("the arguments are nested too deeply. Flatten them.") from None


def _case(line: str, number: int, checkers: Mapping[str, ArgumentChecker]) -> Case:
    text, call = _members(_parse(line), "the line", ("text", "call"))
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"'text' is {json.dumps(text):.60}. Give what the user says, as a string.")
    return Case(text, None if call is None else _call(call, checkers), number)


def _warn_past_bounds(path: StrPath, case: Case, bounded: Mapping[str, ArgumentChecker]) -> None:
    try:
        if case.call:
            bounded[case.call.name].canonical(case.call.arguments)
    except InputError as error:
        _log.warning(
            "%s, line %d: the model cannot write this call, which is past a default bound. "
            "%s Or give the schema a higher bound of its own.",
            *(path, case.line, error),
        )


def read_cases(path: StrPath, tools: Sequence[Tool], ignore: Collection[str] = ()) -> list[Case]:
    """Return the cases of a file of JSON lines. Blank lines are skipped, so there may be none.

    Each call is checked against its tool's schema, and has its arguments in that schema's order.
    """
    checkers = {tool.name: ArgumentChecker(tool, ignore) for tool in tools}
    cases = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            cases += [_case(line, number, checkers)] if line.strip() else []
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    bounded = {tool.name: ArgumentChecker(tool, ignore, bounded=True) for tool in tools}
    for case in cases:
        _warn_past_bounds(path, case, bounded)
    return cases
