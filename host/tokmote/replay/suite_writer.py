"""Writes a suite as TOML."""

import json
from pathlib import Path

from tokmote.replay.suite import SuiteSpec
from tokmote.support.files import write_bytes


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: object) -> str:
    return (
        name
        if isinstance(name, str) and name.isascii() and name.isidentifier()
        else _toml(str(name))
    )


def write_suite(path: Path, suite: SuiteSpec) -> None:
    document = suite.table()
    cases = document.pop("case")
    tables = ["".join(f"{key} = {_toml(x)}\n" for key, x in t.items()) for t in (document, *cases)]
    write_bytes(path, "\n[[case]]\n".join(tables).encode())
