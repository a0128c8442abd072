"""Writes a suite as TOML."""

from pathlib import Path

import tomlkit

from tokmote.replay.suite import SuiteSpec
from tokmote.support.files import write_bytes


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
    document["case"] = [{key: _inline(x) for key, x in case.items()} for case in document["case"]]
    write_bytes(path, tomlkit.dumps(document).encode())
