"""The manual's commands run, its C compiles, its limits are true, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tokmote
from tests.support import vocabs
from tokmote.replay.cases import BUNDLED
from tokmote.sources.vocabularies import find_source
from tokmote.support.programs import host_compiler
from tools import tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^(?:(<!-- not run: [^>]+>)\n|`(\S+)`:\n\n)?```(\w+)\n(.*?)^```$")


def blocks_of(page):
    return [block[1:] for block in BLOCK.findall(page.read_text()) if not block[0]]


@pytest.fixture
def shell(tmp_path):
    """A reader's folder, with the files that the pages take to be theirs."""
    (tmp_path / "replay").symlink_to(BUNDLED)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "model.gguf").symlink_to(find_source("llama-spm"))
    tokmote.Grammar.from_tools([{"name": "halt"}], vocabs.real("llama-spm")).save(
        tmp_path / "tools.tkg"
    )
    vocabs.real("llama-spm").save(tmp_path / "vocab.tkv")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command, text):
        options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}, "text": True}
        result = subprocess.run(command, input=text, capture_output=True, **options)
        assert result.returncode == 0, text + result.stdout + result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_every_block_works(page, shell, tmp_path):
    if page.name == "porting.md":  # whose board has room for only a small vocabulary
        vocabs.real(str(BUNDLED / "vocabs" / "small.json")).save(tmp_path / "vocab.tkv")
        suite = 'version = 1\nvocab = "vocab.tkv"\n[[case]]\nname = "a"\nsteps = 2'
        (tmp_path / "suite.toml").write_text(suite)
    for file, language, text in blocks_of(page):
        if file:
            (tmp_path / file).parent.mkdir(exist_ok=True)
            (tmp_path / file).write_text(text)
        elif language == "sh":
            shell("sh", "-e", text=text)
        elif language == "console":
            command, _, output = text.removeprefix("$ ").partition("\n")
            assert shell("sh", "-e", text=command) == output
        elif language == "python":
            shell(sys.executable, "-", text=text)
        elif language == "c":
            shell(
                *host_compiler(),
                "-Wall",
                "-Wextra",
                "-Werror",
                "-Itokmote/include",
                "-c",
                "-xc",
                "-",
                text=text,
            )
        elif language == "toml":
            shell("sh", "-c", "cat > page.toml && tokmote replay page.toml --on host", text=text)
        else:
            assert language in ("cmake", "make"), "which test_export.py builds with"


@pytest.mark.parametrize("table", tables.LIMITS, ids=lambda table: table.name)
def test_the_tables_of_limits_are_those_of_the_code(table):
    section = f"<!-- {table.name} -->\n{table.make()}\n<!-- end -->"
    assert section in table.page.read_text(), "Run `make tables`."


def test_the_readmes_accuracy_is_that_of_the_generated_table():
    readme = (ROOT / "README.md").read_text()
    share, cases = re.search(r"(\d+)% of (\d+) sentences", readme).groups()
    row = rf"\| SmolLM2-360M \| \d+ of {cases} \({share}%\)"
    assert re.search(row, (ROOT / "docs" / "assistants.md").read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
