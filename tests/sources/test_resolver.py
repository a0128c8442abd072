"""A name means the same model, or gives the same error, wherever a name is taken."""

from pathlib import Path

import pytest

import tokmote
from tests.support import vocabs
from tests.support.vocab_files import byte_level_tokenizer
from tokmote.models.chat_source import read_chat_template
from tokmote.models.model import load_model
from tokmote.replay.cases import load_suite
from tokmote.sources.resolver import resolve
from tokmote.sources.samples import SAMPLES
from tokmote.sources.vocabularies import load_vocab


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_pack_takes_a_sample_and_gives_the_image_that_boards_already_hold():
    vocab = tokmote.pack("smollm2")
    assert (vocab.size, f"{vocab.checksum:08x}") == (49_152, "c55e9218")
    assert bytes(vocab) == bytes(vocabs.real("smollm2"))


@pytest.mark.parametrize("find", [tokmote.pack, load_vocab, load_model, read_chat_template])
@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("smolllm2", "no file, folder or sample named 'smolllm2'. Did you mean 'smollm2'"),
        ("model.gguf", "Cannot read model.gguf: No such file"),
        ("./smollm2", "Cannot read smollm2: No such file"),
        (Path("smollm2"), "Cannot read smollm2: No such file"),
    ],
)
def test_an_unknown_name_gives_one_error_everywhere(find, name, complaint):
    with pytest.raises(tokmote.Error, match=complaint):
        find(name)


@pytest.mark.parametrize("file", ["granite", "granite/tokenizer.json"])
def test_a_file_or_a_models_folder_takes_precedence_over_a_sample(file):
    Path(file).parent.mkdir(exist_ok=True)
    (tokenizer := byte_level_tokenizer()).save(file)
    assert tokmote.pack("granite").size == load_vocab("granite").size == tokenizer.get_vocab_size()


def test_a_folder_with_no_tokenizer_does_not_hide_a_sample():
    Path("granite").mkdir()
    assert resolve("granite") is SAMPLES["granite"]


@pytest.mark.parametrize(
    ("name", "is_folder"), [("smollm2", False), ("./smollm2", True), ("granite", True)]
)
def test_a_stored_suite_names_the_vocabulary_that_it_did_in_the_first_release(name, is_folder):
    Path(name).mkdir()
    (tokenizer := byte_level_tokenizer()).save(f"{name}/tokenizer.json")
    Path("s.toml").write_text(f'version = 1\nvocab = "{name}"\n[[case]]\nname = "a"\ntext = "a"')
    size = tokenizer.get_vocab_size() if is_folder else 49_152
    assert load_suite(Path("s.toml")).vocab.size == size


def test_a_suites_names_are_relative_to_its_folder_alone(tmp_path):
    (tmp_path / "suites/me").mkdir(parents=True)
    (tmp_path / "suites/me/model").touch()
    (tmp_path / "you").mkdir()
    (tmp_path / "qwen2").touch()
    assert resolve("me/model", tmp_path / "suites").name == str(tmp_path / "suites/me/model")
    assert resolve("you/model", tmp_path / "suites").repository == "you/model"
    assert resolve("qwen2", tmp_path / "suites") is SAMPLES["qwen2"]


@pytest.mark.parametrize(
    ("name", "marker"),
    [("granite", "<|start_of_role|>"), ("smollm2", "<|im_start|>"), ("smolvlm2", "<image>")],
)
def test_a_sample_has_its_models_chat_template(name, marker):
    assert marker in read_chat_template(name)


def test_a_sample_with_no_weights_says_which_ones_can_run():
    with pytest.raises(tokmote.Error, match=r"no weights.*granite, smollm2"):
        load_model("qwen2")
