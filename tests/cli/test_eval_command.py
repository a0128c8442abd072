"""`tokmote eval`, with a stand-in model whose answers and confidences are known."""

import json
import re
from xml.etree import ElementTree

import pytest

from tests.support.house import DECLINE, Answering, Says, call, write_house, write_lines
from tests.support.vocabs import QEMU, QEMU_UART
from tokmote.assistant.scoring import same_value

HALL, NOTE = call("dim", room="hall", level=30), call("log", note="hi")
REORDERED = call("dim", level=30.0, room="hall")

# A sentence, its right call, and what the model says.
TURNS = [
    ("hall to 30", REORDERED, Says(HALL, 0.92)),
    ("jot down hi", NOTE, Says(NOTE, 0.75)),
    ("hall, softly", HALL, Says(HALL, 0.55)),
    ("kitchen to 30", call("dim", room="kitchen", level=30), Says(HALL, 0.65)),
    ("write <&\x1b[2J hi", NOTE, Says(HALL, 0.62)),
    ("a joke", None, Says(DECLINE, 0.85)),
    ("the news", None, Says(NOTE, 0.52)),
    ("darker", HALL, Says(DECLINE, 0.97)),
]


@pytest.fixture
def evaluate(tmp_path, run_with_model):
    def run(*options, settings="", turns=TURNS, status=0):
        write_house(tmp_path, settings)
        write_lines(tmp_path / "cases.jsonl", [turn[:2] for turn in turns])
        run.model = Answering(tmp_path, {text: says for text, _, says in turns})
        command = "eval", "house.toml", "cases.jsonl", *options
        return run_with_model(run.model, *command, status=status)

    return run


def cells(output):
    return [re.split(" {2,}", line.strip()) for line in output.splitlines()]


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ({"a": 20, "b": [1.0]}, {"b": [1], "a": 20.0}, True),
        ({"a": [True]}, {"a": [1]}, False),
        (0.0, False, False),
        (2**53 + 1, float(2**53), False),
        ([1, 2], [2, 1], False),
        ([1], [1, 1], False),
        ({"a": None}, {}, False),
        ("20", 20, False),
        ([], {}, False),
    ],
)
def test_values_are_compared_as_json(left, right, same):
    assert same_value(left, right) == same_value(right, left) == same


def test_the_json_has_each_case_and_the_models_work(evaluate):
    report = json.loads(evaluate("--json").out)
    assert list(report) == ["total", "right", "tokens", "model_calls", "logits", "cases"]
    assert (report["total"], report["right"]) == (8, 4)
    assert report["cases"] == [
        {
            "text": text,
            "expected": expected,
            "got": None if says.answer == DECLINE else says.answer,
            "right": number in (0, 1, 2, 5),
            "confidence": pytest.approx(says.confidence, abs=1e-4),
        }
        for number, (text, expected, says) in enumerate(TURNS)
    ]
    assert report["model_calls"] == len(evaluate.model.batches) < report["tokens"]
    assert report["model_calls"] < report["logits"]


def test_the_report_has_tools_confusions_misses_and_thresholds(evaluate):
    output = evaluate()
    lines = cells(output.out)
    for row in (
        ["dim", "2", "4", "50.0%"],
        ["(no call)", "1", "2", "50.0%"],
        *(["log", "dim", "1"], ["(no call)", "log", "1"], ["dim", "(no call)", "1"]),
        ["MISS line 4: kitchen to 30"],
        ["got", 'dim(room="hall", level=30), confidence 0.650'],
        ["got", "(declined), confidence 0.970"],
        ["0", "3", "3", "4", "current"],
        ["0.6", "2", "2", "4"],
        ["0.7", "2", "0", "4", "recommended"],
        ["0.95", "0", "0", "2"],
    ):
        assert row in lines
    assert ["dim", "dim", "1"] not in lines
    assert "in 7 of 9 (77.8%) pairs" in output.out
    assert lines[-1] == ["4 of 8 (50.0%) right"]
    assert "\x1b" not in output.out
    assert "4 right of 8" in output.err


def test_an_unsure_turn_is_never_a_call_but_stays_in_the_thresholds(evaluate):
    cases = json.loads(evaluate("--json", settings="min_confidence = 0.63").out)["cases"]
    assert [case["got"] for case in cases] == [HALL, NOTE, None, HALL, None, None, None, None]
    assert [n for n, case in enumerate(cases) if case["right"]] == [0, 1, 5, 6]
    lines = cells(evaluate(settings="min_confidence = 0.63").out)
    assert ["0.63", "2", "1", "4", "current"] in lines
    assert ["0", "3", "3", "4"] in lines


def test_a_turn_that_is_cut_short_is_not_a_right_decline(evaluate):
    output = evaluate("--json", turns=TURNS[5:7], settings="sampler = { max_tokens = 3 }")
    assert json.loads(output.out)["right"] == 0
    assert re.search("cases.jsonl, line 2: .*max_tokens", output.err)


@pytest.mark.parametrize(("least", "status", "failures"), [(0.5, 0, 0), (0.51, 1, 4)])
def test_the_gate_and_its_junit_agree(evaluate, tmp_path, least, status, failures):
    evaluate("--min-right", least, "--junit", "out.xml", status=status)
    (suite,) = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert len(suite) == 8
    assert int(suite.get("failures")) == len(suite.findall("*/failure")) == failures
    assert len(suite.findall("*/skipped")) == 4 - failures
    assert suite[4].get("name") == "line 5: write <&\\x1b[2J hi"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n\n", [], "has no cases"),
        ("", ["--min-right=0"], "has no cases"),
        ('{"text": "a", "call": null}\n\n{"text": "b"}', [], "line 3: the line has no 'call'"),
        ('{"text": "a", "call": null}', ["--min-right=75"], "from 0 to 1"),
        ('{"text": "a", "call": null}', ["--min-right=nan"], "from 0 to 1"),
        ('{"text": "a", "call": null}', ["--junit=./cases.jsonl"], "cases.jsonl"),
        ('{"text": "a", "call": null}', ["--junit=examples.jsonl"], "examples.jsonl"),
    ],
)
def test_bad_input_is_refused_before_weights_load(run_with_model, tmp_path, text, options, message):
    (tmp_path / "cases.jsonl").write_text(text)
    command = "eval", write_house(tmp_path), "cases.jsonl", *options
    assert message in run_with_model(None, *command, status=2).err


def test_a_case_that_is_an_example_gets_a_warning(evaluate):
    errors = evaluate(turns=[TURNS[0], ("note  THIS", NOTE, Says(NOTE))]).err
    assert re.findall(r"line (\d): this case is also an example", errors) == ["2"]


@pytest.mark.parametrize("target", [QEMU, QEMU_UART])
def test_an_emulated_board_gives_the_hosts_calls_and_confidences(evaluate, target):
    assert evaluate("--json", "--on", target).out == evaluate("--json").out
