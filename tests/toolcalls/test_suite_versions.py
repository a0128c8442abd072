"""A suite's version decides what its tools compile to."""

import json
import zlib

import pytest

import tokmote
from tests.support.schemas import INT, record, tool
from tests.support.walks import accepts
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.reproduce import save_case

VOCAB = BUNDLED.parent / "tests" / "released" / "1" / "vocab.tkv"
TOOLS = [tool("f", record([], a=INT, b=INT))]
REVERSED = '<tool_call>{"name": "f", "arguments": {"b": 1, "a": 2}}</tool_call>'


def suite_of(folder, version, options="", tools=TOOLS):
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "s.toml").write_text(
        f"version = {version}\nvocab = '{VOCAB}'\n[[case]]\nname = 'a'\nsteps = 1\n"
        f"tools_file = 'tools.json'\noptions = {{ {options} }}\n"
    )
    return load_suite(folder / "s.toml")


@pytest.mark.parametrize("version", [1, 2])
def test_keys_come_in_any_order_from_version_2_and_a_saved_case_keeps_its_grammar(
    tmp_path, version
):
    suite = suite_of(tmp_path, version)
    (case,) = suite.cases
    assert accepts(case.grammar, suite.vocab, REVERSED) == (version == 2)
    saved = load_suite(save_case(suite, case, tmp_path / "saved"))
    assert bytes(saved.cases[0].grammar) == bytes(case.grammar)


@pytest.mark.parametrize(
    ("tool_format", "checksum"), [("hermes", 0x87B3B2AB), ("qwen3-coder", 0x8C4C416C)]
)
def test_version_1_gives_the_image_that_the_first_release_did(tmp_path, tool_format, checksum):
    request = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": True}
    (case,) = suite_of(tmp_path, 1, f"format = '{tool_format}'", request).cases
    assert zlib.crc32(bytes(case.grammar)) == checksum


@pytest.mark.parametrize("option", ["key_order = 'schema'", "spacing = 'fixed'"])
def test_a_newer_option_in_version_1_says_which_version_has_it(tmp_path, option):
    assert suite_of(tmp_path, 2, option).cases[0].grammar
    with pytest.raises(tokmote.Error, match="Write version = 2"):
        suite_of(tmp_path, 1, option)
