"""Imports run one way: each part of the package may use only those in the layers below it."""

import ast
from pathlib import Path

import tokmote

PACKAGE = Path(tokmote.__file__).parent

LAYERS = (
    {"support"},
    {"formats", "regex", "toolchain.elf"},
    {"vocab"},
    {"sources"},
    {"boards", "grammar", "models"},
    {"toolcalls", "toolchain"},
    {"grammar.grammar"},
    {"grammar.recipe"},
    {"device"},
    {"assistant"},
    {"codegen"},
    {"chat", "replay"},
    {"bench", "serve"},
    {"cli"},
    {"__init__", "__main__"},
)
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def part_of(module):
    """A module that LAYERS names stands apart from its package."""
    return own if (own := ".".join(module[:2])) in DEPTH else module[0]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (f"{prefix}{alias.name}.__init__".split(".") for alias in node.names):
                yield from [part_of(name[1:])] if name[0] == "tokmote" else ()


def test_imports_run_one_way():
    edges = {
        (part_of(path.relative_to(PACKAGE).with_suffix("").parts), used)
        for path in PACKAGE.rglob("*.py")
        for used in imported_parts(path)
    }
    assert ("cli", "replay") in edges
    assert [
        (user, used) for user, used in edges if user != used and DEPTH[used] >= DEPTH[user]
    ] == []
