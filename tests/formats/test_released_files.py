"""What a release has stored must open in every later one. Never change the files in released/."""

from pathlib import Path

import pytest

import tokmote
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
