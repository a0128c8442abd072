"""Writes a suite as TOML."""

import contextlib
import os
from pathlib import Path

import tomlkit

from tokmote.replay.suite import SuiteSpec
from tokmote.sources.resolver import resolve, resolve_in_suite
from tokmote.sources.samples import SAMPLES
from tokmote.support.errors import InputError
from tokmote.support.files import write_bytes
from tokmote.support.values import is_valid_unicode


def portable_source(name: str, suite: Path, named_in: Path | None = None) -> str | None:
    """Return how the file `suite` should name a model, so that the two can move together.

    `name` comes from the suite `named_in`, or else from the command line. A sample or a model on
    the Hub keeps its name, and a path becomes relative to `suite`. The result is None if TOML
    cannot hold it.
    """
    try:
        name = (resolve_in_suite(name, named_in) if named_in else resolve(name)).name
    except InputError:  # a file that is not on this machine
        name = str(Path(named_in.parent if named_in else "", name).absolute())
    if Path(name).is_absolute():
        with contextlib.suppress(ValueError):  # no relative path leads to another drive
            name = _relative_path(name, suite.parent)
        name = name.replace(os.sep, "/")  # which every system reads
        name = f"./{name}" if name in SAMPLES else name
    return name if is_valid_unicode(name) else None


def _relative_path(path: str, folder: Path) -> str:
    """Return `path` as seen from `folder`. Links are kept, unless a `..` would then go astray."""
    relative, real = os.path.relpath(path, folder), os.path.realpath(path)
    if os.path.realpath(folder / relative) == real:
        return relative
    return os.path.relpath(real, os.path.realpath(folder))


def _inline(value: object) -> object:
    """Return `value` with inline tables for its dicts, so that each case stays one block."""
    if isinstance(value, list):
        return list(map(_inline, value))
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({str(key): _inline(item) for key, item in value.items()})
    return table


def write_suite(path: Path, suite: SuiteSpec) -> None:
    document = suite.table()
    document["case"] = [
        {key: x if key == "turn" else _inline(x) for key, x in case.items()}
        for case in document["case"]
    ]
    write_bytes(path, tomlkit.dumps(document).encode())
