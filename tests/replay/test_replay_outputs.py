"""A replay's saved cases, JUnit XML and wire trace, and recording from a user's .npy rows."""

import json
import os
import shlex
import tomllib
from xml.etree import ElementTree

import numpy as np
import pytest

from tokmote.replay.cases import BUNDLED

ODD_NAME = 'a <b> & "c" \x01'
SUITE = f"""
version = 1
vocab = "llama-spm"

[[case]]
name = "fine"
text = "open the vent"

[[case]]
name = {json.dumps(ODD_NAME)}
steps = 3
sampler = {{ temp = 0, logit_bias = {{ 5 = -inf }} }}
grammar_file = "on.gbnf"
logits = {{ trace = {json.dumps(str(BUNDLED / "traces" / "smollm2.tkt"))}, run = "greedy" }}
expect_text = "off"
"""


@pytest.fixture
def failing(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "on.gbnf").write_text('root ::= "on"')
    (tmp_path / "in" / "s.toml").write_text(SUITE)
    return "in/s.toml"


def test_a_failure_leaves_one_case_that_reproduces_it_alone(run_tokmote, tmp_path, failing):
    result = run_tokmote("replay", failing, "--on=host", status=1)
    command = shlex.split(result.stderr.rpartition(": tokmote ")[2])
    (tmp_path / "in").rename(tmp_path / "gone")
    assert len(tomllib.loads((tmp_path / command[1]).read_text())["case"]) == 1
    again = run_tokmote(*command, status=1).stdout
    assert "0/1 passed" in again
    assert again.splitlines()[2:5] == result.stdout.splitlines()[2:5]


def test_junit_and_the_wire_trace(run_tokmote, tmp_path, failing):
    run_tokmote("replay", failing, "--on=host", "--junit=r.xml", "--wire=wire.txt", status=1)
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase[failure]").get("name") == r'a <b> & "c" \x01'
    assert (
        f"TOKENIZE flags=3 options=0 {b'open the vent'.hex()}"
        in (tmp_path / "wire.txt").read_text()
    )


def test_the_case_filter(run_tokmote, failing):
    assert "1/1 passed" in run_tokmote("replay", failing, "--on=host", "--case=f*").stdout
    assert "Did you mean 'fine'" in run_tokmote("replay", failing, "--case=fien", status=2).stderr


def test_no_output_overwrites_a_suite_its_files_or_another_output(run_tokmote, tmp_path, failing):
    os.mkfifo(tmp_path / "pipe")
    for options in (
        ["--report", failing],
        ["--wire=in/on.gbnf"],
        ["--junit=x", "--report=./x"],
        ["--wire=pipe"],
    ):
        run_tokmote("replay", failing, "--on=host", *options, status=2)
    assert (tmp_path / failing).read_text() == SUITE
    assert (tmp_path / "in" / "on.gbnf").read_text() == 'root ::= "on"'
    assert (tmp_path / "pipe").is_fifo()


def test_dumped_rows_stop_with_their_turn(run_tokmote, tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((9, 32_000), "f4"))
    options = ["--vocab=llama-spm", "--set=max_tokens=2", "--set=logit_bias={278=9}"]
    assert "2 steps: 'the the'" in run_tokmote("record", "rows.npy", *options).stdout


def test_against_llama_cpp_catches_what_the_first_reference_cannot(run_tokmote, tmp_path):
    head = 'version = 1\nvocab = "llama-spm"\n[[case]]\nname = "ties"\nsteps = 9\n'
    (tmp_path / "s.toml").write_text(head + "logits = { spread = 0 }")
    run_tokmote("replay", "s.toml", "--on=host")
    output = run_tokmote("replay", "s.toml", "--on=host", "--against=llama.cpp", status=1).stdout
    assert "device  llama.cpp" in output


def test_a_case_over_the_boards_limits_is_not_a_pass(run_tokmote, tmp_path):
    cases = '[[case]]\nname = "wide"\nsteps = 1\nsampler = { top_k = 999 }\n'
    cases += '[[case]]\nname = "fine"\ntext = "a"'
    (tmp_path / "s.toml").write_text(f'version = 1\nvocab = "llama-spm"\n{cases}')
    assert "1/2 passed, 1 not run" in run_tokmote("replay", "s.toml", status=2).stdout


def test_dumped_integer_rows_become_a_passing_suite(run_tokmote, tmp_path):
    rows = np.random.default_rng(4).integers(-128, 100, (3, 1, 32_064)).astype("i1")
    rows[[0, 1, 2], 0, [1722, 278, 9712]] = 120
    rows[:, :, -1] = 127  # padding
    np.save(tmp_path / "rows.npy", rows)
    options = ["--vocab=llama-spm", "--scale=0.07", "--zero-point=-3", "--temp=0"]
    assert "'open the vent'" in run_tokmote("record", "rows.npy", *options).stdout
    (case,) = tomllib.loads((tmp_path / "recorded.toml").read_text())["case"]
    assert case["logits"]["dtype"] == "int8"
    assert "1/1 passed" in run_tokmote("replay", "recorded.toml").stdout


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.array([{}], object), "not an array of numbers"),
        (np.zeros((2, 9), "f4"), "has 9 logits"),
        (np.full(32_000, np.nan), "Row 1"),
        (np.zeros((2, 2, 32_000), "f4"), "(steps, logits)"),
    ],
)
def test_bad_dumps_write_nothing(run_tokmote, tmp_path, rows, message):
    np.save(tmp_path / "rows.npy", rows)
    assert message in run_tokmote("record", "rows.npy", "--vocab=llama-spm", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["rows.npy"]
