"""An assistant's TOML file, and its examples and cases."""

import json
import shutil
from pathlib import Path

import hypothesis
import jsonschema
import pytest
from hypothesis import strategies as st

import tokmote
from tokmote.assistant.cases import Call, Case, read_cases
from tokmote.assistant.file import read_assistant
from tokmote.toolcalls.arguments import ArgumentChecker
from tokmote.toolcalls.tool import Tool

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released" / "2" / "assistant"
LEAST = 'version = 1\nmodel = "smollm2"\ntools = "tools.json"\n'

SCHEMA = {
    "type": "object",
    "properties": {
        "room": {"enum": ["hall", "Küche"]},
        "level": {"type": "integer", "minimum": 0, "maximum": 100},
        "fade": {"anyOf": [{"$ref": "#/$defs/fade"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string", "maxLength": 4}, "maxItems": 2},
    },
    "required": ["room"],
    "additionalProperties": False,
    "$defs": {
        "fade": {
            "type": "object",
            "properties": {"seconds": {"type": "number", "minimum": 0}, "on": {"type": "boolean"}},
            "additionalProperties": False,
        }
    },
}
TOOLS = [Tool("dim", None, SCHEMA), Tool("halt", None, {})]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "my kettle")


def read(folder, text):
    (folder / "assistant.toml").write_text(text)
    return read_assistant(folder / "assistant.toml")


def line_with(**arguments):
    return json.dumps({"text": "a", "call": {"name": "dim", "arguments": arguments}})


def test_the_released_sample_opens_whole():
    assistant = read_assistant(RELEASED / "assistant.toml")
    assert (assistant.model, assistant.system) == ("smollm2", "You run a kettle.")
    assert [tool.name for tool in assistant.tools] == ["boil"]
    assert assistant.examples == (
        Case("tea for two", Call("boil", {"cups": 2}), 1),
        Case("tell me a joke", None, 2),
    )
    assert assistant.min_confidence == 0.5
    assert assistant.sampler.items() >= {"temp": 0.25, "logit_bias": {17: -2.5}}.items()
    assert assistant.options == {"key_order": "schema", "spacing": "fixed"}


def test_the_defaults_are_greedy_with_fixed_spacing(folder):
    assistant = read(folder, LEAST + "sampler = { top_k = 5 }")
    assert (assistant.sampler["temp"], assistant.options) == (0, {"spacing": "fixed"})
    assert (assistant.examples, assistant.min_confidence) == ((), 0)


def test_a_models_path_is_relative_to_the_file(folder):
    (folder / "weights").mkdir()
    assert read(folder, LEAST.replace("smollm2", "weights")).model == str(folder / "weights")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST.replace("version = 1", "version = 2\nnew = 1"), "version 2.*Upgrade"),
        (LEAST.replace("version = 1", ""), "version: this key is missing"),
        (LEAST.replace("smollm2", "smolm2"), "model: .*Did you mean 'smollm2'"),
        (LEAST.replace("tools.json", "none.json"), "Cannot read .*none.json"),
        (LEAST + 'example = "examples.jsonl"', "Did you mean 'examples'"),
        (LEAST + "min_confidence = 50", "min_confidence: 50"),
        (LEAST + "min_confidence = nan", "min_confidence: nan"),
        (LEAST + 'options = { keyorder = "any" }', "Did you mean 'key_order'"),
        (LEAST + 'options = { format = "hermez" }', "options.format: .*hermes"),
        (LEAST + 'options = { tool_choice = "none" }', "tool_choice: 'none'"),
    ],
)
def test_a_bad_file_is_refused_with_its_key(folder, text, message):
    with pytest.raises(tokmote.Error, match=message):
        read(folder, text)


def test_the_choices_of_a_request_are_kept_or_refused(folder):
    request = {"tools": [{"name": "halt"}], "parallel_tool_calls": True, "tool_choice": "auto"}
    (folder / "tools.json").write_text(json.dumps(request))
    assert read(folder, LEAST).options.items() >= {"parallel": True, "tool_choice": "auto"}.items()
    (folder / "tools.json").write_text(json.dumps({**request, "tool_choice": "halt"}))
    with pytest.raises(tokmote.Error, match="tool_choice of 'halt'"):
        read(folder, LEAST)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a", "call": null},', "not valid JSON at column 28"),
        ('["a", null]', "the line is"),
        ('{"text": "a"}', "has no 'call'"),
        ('{"text": "a", "calls": null}', "Did you mean 'call'"),
        ('{"text": " ", "call": null}', "'text' is"),
        ('{"text": "a", "text": "b", "call": null}', "'text' twice"),
        ('{"text": "\\ud83d", "call": null}', "surrogate"),
        ('{"text": "a", "call": "halt"}', "the call is"),
        ('{"text": "a", "call": {"name": "dimm"}}', "Did you mean 'dim'"),
        ('{"text": "a", "call": {"name": "halt", "arguments": "{}"}}', "Use an object"),
        ('{"text": "a", "call": {"name": "halt", "arguments": {"x": 1}}}', "cannot have 'x'"),
        (line_with(), "lacks 'room'"),
        (line_with(room="attic"), '\'room\' of dim is "attic". Use "hall" or "Küche"'),
        (line_with(room="hall", levl=1), "Did you mean 'level'"),
        (line_with(room="hall", level="30"), "Use a whole number of 0 to 100"),
        (line_with(room="hall", level=float("nan")), "NaN is not a finite number"),
        (line_with(room="hall", fade={"seconds": -1}), "'fade.seconds' .* of at least 0"),
        (line_with(room="hall", tags=["a", "longer"]), "'tags.1' .* at most 4 characters"),
    ],
)
def test_a_bad_line_is_an_error_with_its_number(tmp_path, line, message):
    (tmp_path / "c.jsonl").write_text(f'{{"text": "a", "call": null}}\n\n{line}\n')
    with pytest.raises(tokmote.Error, match=f"c.jsonl, line 3: .*{message}"):
        read_cases(tmp_path / "c.jsonl", TOOLS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_cases_are_read_as_windows_saves_them(tmp_path, encoding):
    text = '{"text": "Küche\u2028aus", "call": {"name": "halt"}}\r\n\r\n'
    (tmp_path / "c.jsonl").write_bytes(text.encode(encoding))
    assert read_cases(tmp_path / "c.jsonl", TOOLS) == [Case("Küche\u2028aus", Call("halt", {}), 1)]


_SCALARS = st.sampled_from([None, True, 0, 1, -1, 30.0, 2.5, 101, "", "hall", "Küche"])
_FADES = st.dictionaries(st.sampled_from(["seconds", "on", "x"]), _SCALARS, max_size=2)
_VALUES = _SCALARS | _FADES | st.lists(_SCALARS, max_size=3)


@hypothesis.settings(max_examples=150)
@hypothesis.given(st.dictionaries(st.sampled_from([*SCHEMA["properties"]]), _VALUES, max_size=2))
def test_arguments_pass_just_where_the_jsonschema_package_says_so(others):
    arguments = {"room": "hall", **others}
    if jsonschema.Draft202012Validator(SCHEMA).is_valid(arguments):
        assert ArgumentChecker(TOOLS[0]).canonical(arguments) == arguments
    else:
        with pytest.raises(tokmote.Error):
            ArgumentChecker(TOOLS[0]).canonical(arguments)


def test_the_worked_assistants_cases_are_distinct_and_cover_every_tool():
    folder = ROOT / "examples" / "thermostat"
    assistant = read_assistant(folder / "assistant.toml")
    files = [
        read_cases(folder / f"{name}.jsonl", assistant.tools) for name in ("cases", "held_out")
    ]
    texts = [case.text.lower() for cases in (assistant.examples, *files) for case in cases]
    assert len(set(texts)) == len(texts)
    for cases in files:
        called = {case.call and case.call.name for case in cases}
        assert called == {None, *(tool.name for tool in assistant.tools)}


@pytest.mark.parametrize(
    ("schema", "value", "bound"),
    [
        ({"type": "string"}, "é" * 64, None),
        ({"type": "string"}, "a" * 65, "at most 64 characters"),
        ({"type": "string", "maxLength": 65}, "a" * 65, None),
        ({"type": "array", "items": {"type": "boolean"}}, [True] * 9, "at most 8 items"),
        ({}, {"any": [1.5, "value"]}, None),
    ],
)
def test_a_call_past_a_default_bound_gets_a_warning(tmp_path, caplog, schema, value, bound):
    tool = Tool("keep", "", {"type": "object", "properties": {"it": schema}})
    line = {"text": "keep it", "call": {"name": "keep", "arguments": {"it": value}}}
    (tmp_path / "c.jsonl").write_text("\n" + json.dumps(line))
    assert len(read_cases(tmp_path / "c.jsonl", [tool])) == 1
    warned = ["line 2" in message and bound in message for message in caplog.messages]
    assert warned == ([True] if bound else [])


@pytest.mark.parametrize(
    ("bounds", "advice"),
    [
        ({"type": "integer", "maximum": 16777215}, "a whole number of at most 16777215"),
        ({"type": "number", "minimum": 0, "maximum": 89.9999995}, "a number of 0 to 89.9999995"),
    ],
)
def test_a_value_out_of_range_is_told_the_exact_bounds(bounds, advice):
    checker = ArgumentChecker(Tool("set", None, {"properties": {"x": bounds}}))
    with pytest.raises(tokmote.Error, match=f"Use {advice}\\.$"):
        checker.canonical({"x": 16777216})
