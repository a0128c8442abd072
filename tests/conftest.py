import logging
import subprocess
import sys

import hypothesis
import pytest

import tokmote
from tests.support import vocabs
from tokmote.cli import main

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

_MODEL_COMMANDS = ("chat", "record", "serve")


@pytest.fixture
def spm():
    return vocabs.real("llama-spm")


@pytest.fixture
def host(spm):
    with tokmote.connect("host", spm) as device:
        yield device


@pytest.fixture
def run_tokmote(tmp_path):
    """Runs the command in an empty folder. No run may end in a traceback."""

    def run(*arguments, stdin="", status=0):
        command = [sys.executable, "-m", "tokmote", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert "Traceback" not in result.stderr
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def run_with_model(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, with `model` in place of any weights; None forbids them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "guard_output", lambda: None)
    log = logging.getLogger("tokmote")
    level = log.level

    def run(model, *arguments, status=0):
        def load(*_):
            assert model is not None, "weights were loaded"
            return model

        for module in ("models.deferred", *(f"cli.commands.{name}" for name in _MODEL_COMMANDS)):
            monkeypatch.setattr(f"tokmote.{module}.load_model", load)
        monkeypatch.setattr(log, "handlers", [])
        monkeypatch.setattr(sys, "argv", ["tokmote", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main.main()
        output = capsys.readouterr()
        assert ended.value.code == status, output.out + output.err
        return output

    yield run
    log.setLevel(level)
