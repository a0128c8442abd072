"""Suites that replay an assistant, and `tokmote record --assistant`, which writes them."""

import json
import math
import struct
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import vocabs
from tests.support.desk import board_on_a_port
from tests.support.house import DECLINE, Answering, Says, call, write_house, write_lines
from tokmote.assistant.image import load_assistant
from tokmote.boards.images import join_images
from tokmote.device.reference import ReferencePort
from tokmote.formats import slip
from tokmote.formats.protocol import Opcode
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.stored_assistant import StoredAssistant

HALL, NOTE = call("dim", room="hall", level=30), call("log", note="hi")
ANSWERS = {
    "hall to 30": Says(HALL, 0.8),
    "now at 30": Says("Done."),
    "maybe a note": Says(NOTE, 0.6),
    "a joke": Says(DECLINE),
}
MESSAGES = ("hall to 30", "/result now at 30", "maybe a note", "a joke")
THERMOSTAT = Path(__file__).parents[2] / "examples" / "thermostat"
RECORD = ("record", "--assistant=house.toml")


@pytest.fixture
def model(tmp_path):
    write_house(tmp_path, "min_confidence = 0.7")
    return Answering(tmp_path, ANSWERS)


@pytest.fixture
def suite(tmp_path, model, run_with_model):
    run_with_model(model, *RECORD, "--keep=2", "-o", "a/s.toml", *(f"-p{m}" for m in MESSAGES))
    return tmp_path / "a/s.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_recording_replays_on_a_board_without_its_sources(suite, run_with_model, tmp_path):
    cases = tomllib.loads(suite.read_text())["case"]
    outcomes = [[turn["expect_outcome"] for turn in case["turn"]] for case in cases]
    assert outcomes == [["call", "answer"], ["unsure"], ["declined"]]
    assert 30 in bytes.fromhex(cases[0]["turn"][0]["expect_structs"])
    assert b"hi\0" in bytes.fromhex(cases[1]["turn"][0]["expect_structs"])
    (tmp_path / "model").rename(tmp_path / "gone")
    (tmp_path / "tools.json").unlink()
    assert "3/3 passed" in run_with_model(None, "replay", suite, "--on", vocabs.QEMU).out


def test_a_board_on_a_port_reads_from_flash_an_image_too_large_to_send(model, run_with_model):
    write_lines(Path("examples.jsonl"), [(f"Note {n}: {'x ' * 60}", NOTE) for n in range(12)])
    run_with_model(model, *RECORD, "-p", "hall to 30")
    vocab, image = (Path(f"recorded.{suffix}").read_bytes() for suffix in ("tkv", "tka"))
    for held, status, words in (([image], 0, "1/1 passed"), ([], 2, "not in flash")):
        with board_on_a_port(join_images(vocab, held), "hifive1") as url:
            command = "replay", "recorded.toml", "--on", url
            assert words in run_with_model(None, *command, status=status).out


def test_a_recording_has_the_confidences_that_eval_measures(model, run_with_model, tmp_path):
    """Here the model's best logits are for a room that the grammar forbids."""
    model.answers = {"attic": Says(call("dim", room="attic", level=30), 0.9)}
    write_lines(tmp_path / "cases.jsonl", [("attic", None)])
    report = json.loads(run_with_model(model, "eval", "house.toml", "cases.jsonl", "--json").out)
    run_with_model(model, *RECORD, "--keep=64", "-p", "attic")
    (turn,) = tomllib.loads((tmp_path / "recorded.toml").read_text())["case"][0]["turn"]
    measured = report["cases"][0]["confidence"]
    assert struct.pack("f", turn["expect_confidence"]) == struct.pack("f", measured)
    assert measured < 0.6


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("6869", "686f", "structs["),
        ('"unsure"', '"call"', "outcome"),
        ("expect_confidence = 0.", "expect_confidence = 0.0", "confidence"),
        ('"Done."', '"Gone."', "turn 2 differs"),
        ('text = "a joke"', 'text = "a poke"', "ids["),
        ("steps = ", "steps = 1 # ", "the token differs"),
        ('text = "a joke"', 'text = "a joke"\n[[case.turn]]\nresult = ""', "no call to follow"),
    ],
)
def test_a_changed_expectation_fails_and_is_reproduced(suite, run_with_model, old, new, words):
    edit(suite, old, new)
    assert words in run_with_model(None, "replay", suite, "--on=host", status=1).out
    suite.with_suffix(".tka").unlink()
    assert words in run_with_model(None, "replay", "replay-failures", "--on=host", status=1).out


def test_a_device_that_differs_in_one_choice_is_caught(suite, run_with_model, monkeypatch):
    class Skewed(ReferencePort):
        """Misreads the logit of the first turn's runner-up."""

        def write(self, data):
            (request,) = slip.Deframer().feed(data)
            if request[0] == Opcode.GIVE:
                request = request.replace(struct.pack("<f", math.log(0.25)), struct.pack("<f", -1))
            super().write(slip.frame(request))

    monkeypatch.setattr("tokmote.device.target.ReferencePort", Skewed)
    output = run_with_model(None, "replay", suite, "--on=host", status=1).out
    assert "the reply to GIVE differs" in output
    assert "odds.runner_up_probability" in output


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version = 2", "version = 1", "not in version 1"),
        ('assistant = "s.tka"', "", "no 'assistant'"),
        ('"s.tka"', '"s.tkt"', "is not a tokmote assistant"),
        ('"s.tkv"', '"llama-spm"', "another vocabulary"),
        ("steps =", "sampler = { temp = 1 }\nsteps =", "both 'turn' and 'sampler'"),
        ('text = "hall', 'result = "hall', "Start with a 'text'"),
        ('result = "now', 'text = "a"\nresult = "now', "either a 'text' or a 'result'"),
    ],
)
def test_a_bad_suite_is_refused(suite, run_with_model, old, new, words):
    edit(suite, old, new)
    assert words in run_with_model(None, "replay", suite, "--on=host", status=2).err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-p", "a joke", "-p", "/result 1"], "'declined', and not a call"),
        (["-p", "/result 1"], "Start with a sentence"),
        (["-p", "a joke", "--steps=3"], "--steps cannot go with --assistant"),
        (["-p", "a joke", "-o", "house.toml", "--force"], "house.toml"),
    ],
)
def test_a_refused_recording_writes_nothing(model, run_with_model, tmp_path, options, words):
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert words in run_with_model(model, *RECORD, *options, status=2).err
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_an_image_tells_the_sizes_that_its_compiler_found(tmp_path):
    compiled = load_assistant(write_house(tmp_path))
    stored = StoredAssistant.of(compiled.image, "the image", compiled.vocab)
    assert (stored.work_size, stored.fixed_tokens) == (compiled.work_size, compiled.fixed_tokens)


def test_the_bundled_structs_hold_what_the_sentences_ask_for():
    """Each has the tool's number, and its arguments from offset 8. An enum is its index."""
    turns = [t for case in load_suite(BUNDLED / "assistant.toml").cases for t in case.spec.turns]
    structs = {turn.text: bytes.fromhex(turn.expect_structs) for turn in turns}
    assert struct.unpack("<H6xd8x", structs["Make it 21.5 degrees"]) == (0, 21.5)
    schedule = structs["On weekdays at 7 am I want 20 degrees"]
    assert struct.unpack("<H6xBB6xd", schedule) == (4, 0, 7, 20)
    assert struct.unpack("<H6xB15x", structs["Put the fan on high"]) == (2, 3)
    assert structs["Tell me a joke"] == b""


def test_eval_on_recorded_logits_is_the_same_on_the_host_and_under_qemu(run_with_model, tmp_path):
    """The model is named for its tokenizer alone, which all sizes of SmolLM2 share."""
    (tmp_path / "a.toml").write_text(
        f'version = 1\nmodel = "smollm2"\ntools = {json.dumps(str(THERMOSTAT / "tools.json"))}\n'
        'options = { key_order = "schema" }'
    )
    case = load_suite(BUNDLED / "assistant.toml").cases[2]
    decline, fan = case.spec.turns
    write_lines(
        tmp_path / "c.jsonl", [(decline.text, None), (fan.text, call("set_fan", speed="high"))]
    )

    def report(target):
        rows = map(case.rows.row, range(case.spec.steps))
        model = SimpleNamespace(feed=lambda _: next(rows), rewind=lambda _: None)
        command = "eval", "a.toml", "c.jsonl", "--json", "--min-right=1", "--on", target
        return json.loads(run_with_model(model, *command).out)

    emulated = report(vocabs.QEMU)
    assert emulated == report("host")
    confidences = [turn.expect_confidence for turn in (decline, fan)]
    assert [each["confidence"] for each in emulated["cases"]] == pytest.approx(confidences)


@pytest.mark.parametrize("marker", ["", "<|im_end|>"])
def test_a_plain_recording_keeps_a_marker_as_text_and_says_how(model, run_with_model, marker):
    model.with_image = lambda text: text
    output = run_with_model(model, "record", "./model", "--steps=1", "-p", f"a joke{marker}")
    assert ("U+FDD0" in output.err) == bool(marker)
    (case,) = tomllib.loads(Path("recorded.toml").read_text())["case"]
    assert case["expect_ids"].count(model.pieces.index(b"<|im_end|>")) == 1
