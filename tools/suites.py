"""Regenerates what the bundled suites store: their traces, and llama.cpp's ids."""

import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from tokmote.assistant.file import read_assistant
from tokmote.assistant.image import compile_assistant
from tokmote.assistant.script import Script
from tokmote.models.model import load_model
from tokmote.models.optional import import_optional
from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.oracle import ask_llama_cpp
from tokmote.replay.record import record, run_model
from tokmote.replay.record_assistant import record_assistant
from tokmote.replay.suite import TurnSpec, read_suite
from tokmote.sources.vocabularies import load_vocab
from tokmote.support.files import read_text, write_bytes
from tokmote.vocab.vocab import contents_of
from tools.system import ROOT, announce

_IDS_PER_LINE = 12
_LONGEST_TURN = 48
_KEPT_FOR_ASSISTANT = 128


def _id_array(ids: list[int]) -> Any:
    """Return `ids` as a TOML array, wrapped if it is long."""
    if len(ids) <= _IDS_PER_LINE:
        return ids
    lines = [ids[at : at + _IDS_PER_LINE] for at in range(0, len(ids), _IDS_PER_LINE)]
    body = "".join(f"    {', '.join(map(str, line))},\n" for line in lines)
    return tomlkit.value(f"[\n{body}]")


def write_expected_ids(path: Path) -> None:
    """Store llama.cpp's ids in a suite. The rest of the file, with its comments, is unchanged."""
    # Stored tokens may no longer agree with the steps.
    suite = load_suite(path, read_suite(path, without="expect_tokens"))
    if contents_of(suite.vocab).has_normalizer:
        announce(f"Leaving {path.name} as it is, since llama.cpp does not normalize as its source")
        return
    announce(f"Asking llama.cpp about {path.name}")
    answers = ask_llama_cpp(suite)
    document: Any = tomlkit.parse(read_text(path))
    for table, expected in zip(document["case"], answers, strict=True):
        for key, ids in (("expect_ids", expected.ids), ("expect_tokens", expected.tokens)):
            if ids is not None:
                table[key] = _id_array(ids)
    write_bytes(path, tomlkit.dumps(document).encode())


def _draw_picture(path: Path) -> None:
    """Draw a red house under a yellow sun, for the vision model to look at."""
    picture = import_optional("PIL.Image", "transformers").new("RGB", (512, 512), "skyblue")
    pen = import_optional("PIL.ImageDraw", "transformers").Draw(picture)
    pen.rectangle((0, 400, 512, 512), "green")
    pen.ellipse((380, 30, 480, 130), "yellow")
    pen.rectangle((130, 250, 350, 420), "red")
    pen.polygon(((105, 250), (240, 140), (375, 250)), "saddlebrown")
    pen.rectangle((215, 330, 265, 420), "white")
    picture.save(path)


def record_trace(suite_name: str, image: Path | None = None) -> None:
    """Run a bundled suite's cases on its sample model, and save the logits as its trace.

    The model may now say something else, so each case's `steps` and `expect_text` are rewritten.
    """
    path = BUNDLED / f"{suite_name}.toml"
    suite = read_suite(path)
    cases = [
        case.model_copy(update={"steps": _LONGEST_TURN}) if case.expect_end else case
        for case in suite.cases
    ]
    model = load_model(suite.vocab, image)
    recording = record(model.name, run_model(model), load_vocab(suite.vocab), cases, path)
    recording.trace.save(BUNDLED / "traces" / f"{suite.vocab}.tkt")
    document: Any = tomlkit.parse(read_text(path))
    for table, transcript in zip(document["case"], recording.transcripts, strict=True):
        table["steps"] = len(transcript.steps)
        if "expect_text" in table:
            table["expect_text"] = b"".join(transcript.texts).decode()
    write_bytes(path, tomlkit.dumps(document).encode())


def record_thermostat() -> None:
    """Compile examples/thermostat, and run the bundled suite's turns on it and its model.

    The suite's vocabulary is a pinned sample, which has the same tokens as that model's.
    """
    suite = read_suite(path := BUNDLED / "assistant.toml")
    conversations = {
        case.name: [TurnSpec(text=turn.text, result=turn.result) for turn in case.turns]
        for case in suite.cases
    }
    assistant = read_assistant(ROOT / "examples" / "thermostat" / "assistant.toml")
    compiled = compile_assistant(Script.of(assistant, load_vocab(suite.vocab)))
    model = load_model(assistant.model)
    made, cases = record_assistant(
        model.name, compiled, model, conversations, path, _KEPT_FOR_ASSISTANT
    )
    document: Any = tomlkit.parse(read_text(path))
    for table, case in zip(document["case"], cases, strict=True):
        table.update(steps=case["steps"], expect_tokens=_id_array(case["expect_tokens"]))
        for turn, recorded in zip(table["turn"], case["turn"], strict=True):
            turn.update(recorded, expect_ids=_id_array(recorded["expect_ids"]))
    made.trace.save(BUNDLED / "traces" / "thermostat.tkt")
    write_bytes(BUNDLED / document["assistant"], compiled.image)
    write_bytes(path, tomlkit.dumps(document).encode())


def record_traces() -> None:
    """Record every bundled trace again."""
    record_trace("granite")
    record_trace("smollm2")
    record_thermostat()
    with tempfile.TemporaryDirectory() as folder:
        _draw_picture(picture := Path(folder, "house.png"))
        record_trace("mtmd", picture)
