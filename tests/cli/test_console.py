"""Standard streams that fail, and text that would drive a terminal or break a report."""

import json
import os
import subprocess
import sys
import unicodedata
from xml.etree import ElementTree

import pytest

from tests.support import vocabs
from tokmote.replay.cases import BUNDLED
from tokmote.support.display import printable, table_lines

TOKENIZE = "tokenize", f"--vocab={BUNDLED / 'vocabs' / 'small.json'}"
NAME = "[red]a\x1b[2J\x9b\u202e\nb"


def run_redirected(redirection, *arguments, **options):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "tokmote"]
    return subprocess.run([*command, *arguments], stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("redirection", "arguments", "complaint"),
    [
        (">/dev/full", (*TOKENIZE, "hi"), "Cannot write to standard output: No space left"),
        (">/dev/full", ("boards", "--json"), "Cannot write to standard output: No space left"),
        (">/dev/full", ("--help",), "Cannot write to standard output: No space left"),
        (">&-", ("boards",), "Standard output is closed"),
        ("<&-", TOKENIZE, "Standard input is closed"),
        ("0>/dev/null", TOKENIZE, "Cannot read standard input"),
    ],
)
def test_a_stream_that_fails_ends_in_a_clear_error(redirection, arguments, complaint):
    result = run_redirected(redirection, *arguments)
    *_, line = result.stderr.splitlines()
    assert "Traceback" not in result.stderr
    assert (result.returncode, line.startswith(f"error: {complaint}")) == (2, True)


def test_a_full_stderr_leaves_the_exit_status_as_it_was():
    assert run_redirected("2>/dev/full", "boards", "no-such-board").returncode == 2


def test_a_pipe_with_no_reader_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = run_redirected("", "boards", stdout=pipe)
    assert (result.returncode, result.stderr) == (141, "")


def control_characters(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}


def test_names_stay_text_in_the_terminal_and_in_every_report(tmp_path, run_tokmote):
    vocabs.toy().save(tmp_path / "v.tkv")
    name, suite = json.dumps(NAME), os.fsdecode(b"\x1b]0;\xff.toml")
    case = f'[[case]]\nname = {name}\ntext = "a"\nexpect_ids = [1]'
    (tmp_path / suite).write_text(f'version = 1\ntitle = {name}\nvocab = "v.tkv"\n{case}')
    reports = ["--report=report", "--junit=junit", "--wire=wire"]
    result = run_tokmote("replay", suite, "--on=host", *reports, status=1)
    refusal = run_tokmote("replay", suite, "--case=\x07", status=2).stderr
    files = [(tmp_path / file).read_text() for file in ("report", "junit", "wire")]
    for text in (result.stdout, result.stderr, refusal, *files):
        assert control_characters(text) == set()
        assert r"[red]a\x1b[2J\u009b\u202e" in text
    assert r"\u202e\nb'" in result.stdout
    assert ElementTree.fromstring(files[1]).find("testsuite").get("name") == r"\x1b]0;\udcff"


def test_escaping_keeps_json_valid_and_other_text_as_it_is():
    assert json.loads(printable(json.dumps(NAME + "\x7f", ensure_ascii=False))) == NAME + "\x7f"
    assert printable("é 灯 👩\u200d🔧\ta\\b\n") == "é 灯 👩\u200d🔧\ta\\b\n"


def test_a_table_is_aligned_whole_and_free_of_markup(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    rows = [["灯", "1", "long " * 100 + "end"], ["[b]:cat:", "1,000", "a\nb"]]
    assert table_lines(["Name", "Size", "Use"], rows, right_aligned=["Size"]) == [
        "Name       Size  Use",
        f"灯            1  {rows[0][2]}",
        r"[b]:cat:  1,000  a\nb",
    ]
