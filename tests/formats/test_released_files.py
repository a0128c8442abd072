"""What a release has stored must open in every later one. Never change the files in released/."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tokmote
from tests.support.builds import copy_board
from tests.support.objects import text_of
from tests.support.vocabs import QEMU
from tests.support.walks import accepts

RELEASES = sorted((Path(__file__).parents[1] / "released").iterdir())
WITH_GRAMMAR = [folder for folder in RELEASES if (folder / "grammar.tkg").exists()]
CALL = '<think>a</think><tool_call>{"name": "set_timer", "arguments": {"minutes": 5}}</tool_call>'


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_the_suite_and_its_trace_and_vocabulary_replay(run_tokmote, folder):
    assert "1/1 passed" in run_tokmote("replay", folder / "suite.toml", "--on", QEMU).stdout


@pytest.mark.parametrize("folder", WITH_GRAMMAR, ids=lambda folder: folder.name)
def test_the_grammar_is_followed(folder):
    vocab, grammar = (
        tokmote.pack(folder / "vocab.tkv"),
        tokmote.Grammar.load(folder / "grammar.tkg"),
    )
    assert accepts(grammar, vocab, CALL)
    assert not accepts(grammar, vocab, CALL.replace("5", "0"))


def test_the_grammar_with_keys_in_any_order_is_followed():
    """Its keys are a to t, each null; t is required, further keys match ^x$, and 2 to 3 come."""
    vocab = tokmote.pack(RELEASES[0] / "vocab.tkv")
    grammar = tokmote.Grammar.load(RELEASES[1] / "key-order.tkg")
    verdicts = {"sta": True, "xtx": True, "t": False, "ab": False, "sts": False, "tabc": False}
    assert {keys: accepts(grammar, vocab, text_of(keys)) for keys in verdicts} == verdicts


@pytest.mark.parametrize(
    ("name", "text", "ids", "decoded"),
    [
        (
            "spaces",
            " <tools>open  the \u706f\u5149 vent ",
            [1, 299, 3, 304, 315, 27, 10, 299, 0, 121, 149],
            "<tools>open the  \u2047  vent",
        ),
        (
            "nfc",
            "Ku\u0308che s\u0307\u0323 \u1112\u1161\u11ab lamp lamps <mask>",
            [324, 220, 157, 117, 102, 220, 169, 243, 250, 220, 323, 284, 285, 79, 82, 321],
            "K\xfcche \u1e69 \ud55c lamp lamps",
        ),
    ],
)
def test_a_vocabulary_with_a_normalizer_gives_its_librarys_ids(name, text, ids, decoded):
    with tokmote.connect("host", tokmote.Vocab.load(RELEASES[1] / f"{name}.tkv")) as device:
        assert device.tokenize(text, add_special=True, parse_special=True) == ids
        assert device.detokenize(ids).decode() == decoded


def test_a_compact_image_gives_its_librarys_ids():
    """It is spaces.tkv, so it also has the short tables."""
    text, ids = "dim the hall light to 30", [78, 158, 10, 58, 77, 33, 219, 301, 30, 299, 352, 331]
    with tokmote.connect("host", tokmote.Vocab.load(RELEASES[1] / "compact.tkv")) as device:
        assert device.tokenize(text) == ids
        assert device.detokenize(ids).decode() == text


def test_a_vocabulary_whose_defaults_turn_top_k_off_draws_from_every_token():
    vocab = tokmote.Vocab.load(RELEASES[1] / "top-k-off.tkv")
    row = np.where(np.arange(vocab.size) < 100, 0, -np.inf).astype(np.float32)
    with tokmote.connect("host", vocab) as device:
        assert [each.probability for each in device.sample(row).candidates] == pytest.approx(
            [0.01] * 100
        )


def test_the_suite_with_an_assistant_image_replays(run_tokmote):
    assert "3/3 passed" in run_tokmote("replay", RELEASES[1] / "turns", "--on", QEMU).stdout


@pytest.mark.parametrize("folder", sorted(RELEASES[0].glob("boards/*")), ids=lambda f: f.name)
def test_a_board_with_little_room_still_builds_and_its_stack_fits(tmp_path, run_tokmote, folder):
    shutil.copytree(folder, copy_board(folder.name, tmp_path / "mine"), dirs_exist_ok=True)
    assert "mine-uart.elf" in run_tokmote("build", "--board", "mine").stdout
