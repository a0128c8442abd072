"""A program or a command loads only the modules that it needs."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import gguf
import pytest

import tokmote
from tokmote.cli.main import COMMANDS
from tokmote.vocab import gguf_types

HEAVY = {"cffi", "elftools", "gguf", "huggingface_hub", "jinja2", "numpy", "pydantic", "serial"}


def modules_loaded_by(*arguments):
    command = [sys.executable, "-v", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))


def test_importing_the_package_loads_no_part_of_it():
    loaded = modules_loaded_by("-c", "import tokmote")
    assert {name for name in loaded if name.startswith("tokmote")} == {"tokmote"}
    assert not loaded & HEAVY


def test_the_help_loads_no_command():
    loaded = modules_loaded_by("-m", "tokmote", "--help")
    assert "tokmote.cli.main" in loaded
    assert not loaded & {*HEAVY, "tokmote.cli.commands"}


def test_a_command_loads_neither_another_nor_what_only_some_of_its_runs_need():
    loaded = modules_loaded_by("-m", "tokmote", "tokenize", "--help")
    commands = {name for name in loaded if name.startswith("tokmote.cli.commands.")}
    assert commands == {"tokmote.cli.commands.tokenize"}
    assert not loaded & {"cffi", "gguf", "huggingface_hub", "jinja2", "serial"}


def test_no_command_loads_a_model_library_or_a_server_until_it_runs():
    commands = (Path(tokmote.__file__).parent / "cli" / "commands").glob("[a-z]*.py")
    imports = "\n".join(f"import tokmote.cli.commands.{path.stem}" for path in commands)
    loaded = modules_loaded_by("-c", imports)
    assert "tokmote.cli.commands.serve" in loaded
    extras = {"llama_cpp", "starlette", "tokenizers", "torch", "transformers", "uvicorn"}
    assert not loaded & {*extras, "gguf", "huggingface_hub", "serial"}


def test_the_copies_of_ggufs_numbers_are_those_of_its_package():
    for name in ("GGUFValueType", "TokenType"):
        assert getattr(gguf_types, name).__members__ == getattr(gguf, name).__members__


def test_every_public_name_is_there_for_programs_and_for_type_checkers():
    source = ast.parse(Path(tokmote.__file__).read_text())
    (branch,) = (node for node in source.body if isinstance(node, ast.If))
    declared = {alias.name: line.module for line in branch.body for alias in line.names}
    starred = {}
    exec("from tokmote import *", starred)
    del starred["__builtins__"]
    assert {name: value.__module__ for name, value in starred.items()} == declared
    assert [name for name in dir(tokmote) if not name.startswith("__")] == sorted(declared)
    with pytest.raises(AttributeError, match="no attribute 'conect'"):
        _ = tokmote.conect


def test_every_command_is_listed_and_has_its_own_help(run_with_model):
    modules = (Path(tokmote.__file__).parent / "cli" / "commands").glob("[a-z]*.py")
    assert len(COMMANDS) == len(list(modules))
    listing = run_with_model(None, "--help").out
    for name, summary in COMMANDS.items():
        assert re.search(rf"^  {name} +{re.escape(summary)}$", listing, re.MULTILINE)
        text = run_with_model(None, name, "-h").out
        assert text.startswith(f"Usage: tokmote {name} [OPTIONS]")
        assert text.count("\n  --") > 1
