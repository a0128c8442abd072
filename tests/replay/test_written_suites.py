"""The suites that tokmote writes read back the same, and still work after their folder moves."""

import os
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokmote.replay.cases import BUNDLED, load_suite
from tokmote.replay.reproduce import save_case
from tokmote.replay.suite import SuiteSpec, read_suite
from tokmote.replay.suite_writer import portable_source, write_suite
from tokmote.sources.resolver import resolve_in_suite
from tokmote.sources.vocabularies import load_vocab

SMALL = BUNDLED / "vocabs" / "small.json"


@given(st.text(), st.floats(allow_nan=False))
def test_any_text_and_number_read_back(tmp_path_factory, text, number):
    case = {
        "name": f"\x1b{text}",
        "steps": 1,
        "grammar": text,
        "sampler": {"logit_bias": {"5": number}, text: []},
        "triggers": [{"word": text}, {"token": 3}],
    }
    document = {"version": 1, "vocab": text, "case": [case, {"name": "b", "text": text}]}
    path = tmp_path_factory.getbasetemp() / "written.toml"
    write_suite(path, SuiteSpec.model_validate(document))
    assert tomllib.loads(path.read_bytes().decode()) == document


def test_a_recording_and_a_saved_case_move_with_their_folder(tmp_path, run_tokmote):
    project, moved = tmp_path / "project", tmp_path / "moved é"
    (project / "model").mkdir(parents=True)
    (project / "model" / "tokenizer.json").write_bytes(SMALL.read_bytes())
    rows = os.fsdecode(b"rows \xff.npy")
    np.save(tmp_path / rows, np.zeros((2, load_vocab(str(SMALL)).size), "f4"))
    run_tokmote("record", rows, f"--vocab={project / 'model'}", "-o", project / "suites" / "a.toml")
    suite = load_suite(project / "suites" / "a.toml")
    saved = save_case(suite, suite.cases[0], project / "failures" / "today").relative_to(project)
    project.rename(moved)
    for path in (moved / "suites" / "a.toml", moved / saved):
        source = resolve_in_suite(load_suite(path).spec.packed_from, path)
        assert source.tokenizer_path().samefile(moved / "model")
    for path in filter(os.path.isfile, moved.rglob("*")):
        assert bytes(tmp_path) not in path.read_bytes()


def test_an_absolute_source_still_opens_and_is_saved_relative(tmp_path):
    load_vocab(str(SMALL)).save(tmp_path / "v.tkv")
    head = f'version = 1\nvocab = "v.tkv"\npacked_from = "{tmp_path}/gone/model.gguf"\n'
    (tmp_path / "old.toml").write_text(f'{head}[[case]]\nname = "a"\ntext = "a"')
    suite = load_suite(tmp_path / "old.toml")
    saved = read_suite(save_case(suite, suite.cases[0], tmp_path / "failures"))
    assert saved.packed_from == "../gone/model.gguf"


@pytest.mark.parametrize(
    ("name", "suite", "expected"),
    [
        ("qwen2", "out/s.toml", "qwen2"),
        ("./smollm2", "s.toml", "./smollm2"),
        ("owner/repo:Q8_0", "out/s.toml", "owner/repo:Q8_0"),
        ("link/m.gguf", "s.toml", "link/m.gguf"),
        ("m.gguf", "link/s.toml", "../../m.gguf"),
        (os.fsdecode(b"\xff.gguf"), "s.toml", None),
    ],
)
def test_how_a_suite_names_its_source(tmp_path, name, suite, expected):
    (tmp_path / "deep" / "down").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/down")
    for file in ("m.gguf", "link/m.gguf"):
        (tmp_path / file).touch()
    assert portable_source(name, tmp_path / suite, named_in=tmp_path / "old.toml") == expected
