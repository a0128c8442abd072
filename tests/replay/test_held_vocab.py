"""A suite runs on a board that holds its vocabulary, by whichever route that was packed."""

import json
import shutil

import pytest

import tokmote
from tests.support import vocabs
from tests.support.desk import StandInBoard, board_on_a_port
from tests.support.vocab_files import byte_level_tokenizer
from tokmote.device.reference import host_client
from tokmote.replay.cases import BUNDLED, load_suite, only_cases
from tokmote.replay.held_vocab import on_held_vocab
from tokmote.replay.runner import plan_passes, run_suite
from tokmote.replay.suite import read_suite
from tokmote.sources.samples import SAMPLES
from tokmote.vocab.pack import pack_path

BOS, STOP = 258, 261
MERGES = (("a", "b"), ("b", "a"))

SUITE = """
version = {version}
vocab = "{vocab}"

[[case]]
name = "a grammar"
text = "aba"
expect_ids = [256, 64]
steps = 2
sampler = {{ top_k = 1 }}
grammar = 'root ::= "ok"'
expect_text = "ok"

[[case]]
name = "more"
{more}
"""


def write_model(folder, merges=MERGES, **configs):
    folder.mkdir()
    tokenizer = byte_level_tokenizer(MERGES[:1])
    document = json.loads(tokenizer.to_str())
    document["model"]["vocab"]["ba"] = document["model"]["vocab"].pop("the")
    document["model"]["merges"] = merges
    document["added_tokens"].append(document["added_tokens"][0] | {"id": STOP, "content": "[x]"})
    (folder / "tokenizer.json").write_text(json.dumps(document))
    configs = {"generation_config": {"eos_token_id": STOP}} | configs
    for name, config in configs.items():
        (folder / f"{name}.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def suite_for(tmp_path):
    def write(vocab, more="text = 'a'", version=2):
        (tmp_path / "suite.toml").write_text(SUITE.format(version=version, vocab=vocab, more=more))
        return load_suite(tmp_path / "suite.toml")

    return write


def replay(suite, held, named=None):
    return run_suite(suite, plan_passes(StandInBoard.holding(held), dense=False), held=named)


@pytest.mark.parametrize(("own", "other"), [("m", "m/tokenizer.json"), ("m/tokenizer.json", "m")])
def test_a_folder_and_its_tokenizer_file_stand_for_each_other(tmp_path, suite_for, own, other):
    write_model(tmp_path / "m")
    suite, held = suite_for(own), tokmote.pack(tmp_path / other)
    assert held.checksum != suite.vocab.checksum
    assert replay(suite, held).passed == 2


def test_a_board_with_other_merges_or_other_tokens_is_refused(tmp_path, suite_for):
    write_model(tmp_path / "m")
    reordered = tokmote.pack(write_model(tmp_path / "other", merges=MERGES[::-1]))
    for held in (reordered, vocabs.of_size(reordered.size)):
        assert "it needs the vocabulary" in replay(suite_for("m"), held, named=held).not_run


def test_an_expectation_about_the_end_token_is_dropped_but_a_wrong_one_is_not(
    tmp_path, suite_for, caplog
):
    held = tokmote.pack(write_model(tmp_path / "m") / "tokenizer.json")
    more = f"steps = 1\nlogits = {{ script = [{STOP}] }}\nexpect_end = "
    assert replay(suite_for("m", more + "'no_call'"), held).passed == 2
    assert "case 'more': its expect_ keys depend on BOS or end tokens" in caplog.text
    assert replay(suite_for("m", more + "'truncated'"), held).cases[1].failure


def test_the_boards_sampler_defaults_do_not_reach_a_suite(tmp_path, suite_for):
    settings = {"eos_token_id": STOP, "do_sample": False}
    held = tokmote.pack(write_model(tmp_path / "m", generation_config=settings))
    suite = suite_for("m/tokenizer.json", "steps = 8\nlogits = { spread = 0.1 }")
    moved, own = (replay(suite, vocab).cases[1].transcript for vocab in (held, suite.vocab))
    assert moved.tokens == own.tokens


@pytest.mark.parametrize(("version", "ids", "is_greedy"), [(1, [BOS, 64], False), (2, [64], True)])
def test_a_suite_of_version_1_reads_a_folder_as_it_did(
    tmp_path, suite_for, version, ids, is_greedy
):
    flags = {"bos_token": "<s>", "add_bos_token": True}
    write_model(tmp_path / "m", tokenizer_config=flags, generation_config={"do_sample": False})
    more = "text = 'a'\nadd_special = true\nsteps = 1\nlogits = { spread = 0.1 }"
    suite = suite_for("m", more, version)
    transcript = replay(suite, suite.vocab).cases[1].transcript
    assert (transcript.ids, len(transcript.steps[0].candidates) == 1) == (ids, is_greedy)
    flashed_earlier = pack_path(tmp_path / "m", legacy=True).vocab
    assert replay(suite, flashed_earlier).passed == 2


def test_an_image_that_no_route_gives_is_named_with_vocab(tmp_path, suite_for, run_with_model):
    shutil.copy(write_model(tmp_path / "m") / "tokenizer.json", tmp_path / "copy.json")
    suite_for("copy.json", "text = 'a'\nexpect_ids = [0]")
    with board_on_a_port(bytes(tokmote.pack(tmp_path / "m"))) as url:
        unnamed = run_with_model(None, "replay", "suite.toml", "--on", url, status=2)
        named = run_with_model(None, "replay", "suite.toml", "--on", url, "--vocab", "m", status=1)
        again = run_with_model(None, *named.err.split(": tokmote ")[-1].split(), status=1)
    assert "name those with --vocab" in unnamed.err
    assert "1/2 passed, 1 failed" in named.out
    assert "the prompt's ids differ" in again.out


def test_the_samples_suites_run_on_the_image_of_its_name_on_the_hub():
    held = tokmote.pack(SAMPLES["smollm2"].origin)
    for name in ("smollm2", "assistant"):
        spec = read_suite(path := BUNDLED / f"{name}.toml")
        suite = load_suite(path, only_cases(spec, [spec.cases[0].name]))
        assert held.checksum != suite.vocab.checksum
        moved = on_held_vocab(suite, host_client(held).greeting, None)
        assert moved.cases[0].spec == suite.cases[0].spec
        assert replay(moved, held).passed == suite.weight
