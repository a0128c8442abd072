"""Text in which the pre-tokenizer finds no cut for longer than the work area holds."""

import random
import re

import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, encode, lib
from tests.support.texts import cut_anywhere
from tokmote.boards.board import load_board
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort

CHINESE = "请把走廊的灯调到百分之三十然后打开厨房的通风口并且把卧室的温度设为二十二度"


@pytest.mark.parametrize("name", ["qwen2", "llama-bpe"])
def test_a_long_word_is_cut_where_no_token_spans(name):
    ours, theirs, rng = OpenVocab(vocabs.real(name)), vocabs.llama(name), random.Random(9)
    for letters in (CHINESE, "กขคงจนมยรวสอาเแ", "abcdefghijklmnopqrstuvwxyz", "🔔🙂→★"):
        for _ in range(10):
            text = f"so {''.join(rng.choices(letters, k=400))} then".encode()
            got = encode(ours, cut_anywhere(rng, text), run=rng.randint(100, 200))
            assert got == (lib.TKM_OK, theirs.tokenize(text)), text


def test_a_part_of_a_word_is_not_taken_for_a_token_that_only_a_whole_word_gives():
    ours = OpenVocab(vocabs.toy(["ab"]))
    assert encode(ours, [b"ab"], run=16) == (lib.TKM_OK, [256])
    for count in range(20, 60):
        assert encode(ours, [b"ab" * count], run=16) == (lib.TKM_OK, list(b"ab" * count))


def test_the_smallest_board_takes_unpunctuated_chinese_and_locates_a_run_that_it_cannot_take():
    theirs, before = vocabs.llama("qwen2"), "größer, " * 100 + "so"
    with tokmote.connect("qemu:hifive1", vocabs.real("qwen2")) as device:
        text = (CHINESE * 7)[:225].encode()
        assert device.tokenize(text) == theirs.tokenize(text)
        where = f"at byte {len(before.encode())}, with '  +'. Shorten the run to that size"
        with pytest.raises(tokmote.Error, match=where) as refusal:
            device.tokenize(before + " " * 720 + "then")
        most = int(re.search(r"over (\d+) bytes", str(refusal.value))[1])
        text = f"{before}{' ' * most}then".encode()
        assert device.tokenize(text) == theirs.tokenize(text)


def test_a_run_of_marks_is_located():
    vocab, limits = tokmote.pack(vocabs.NFC), load_board("hifive1").limits
    client = Client(PortChannel(ReferencePort(bytes(vocab), "small", limits)), vocab)
    with pytest.raises(tokmote.Error, match=r"no safe cut.* at byte 44\d, with '\w* \u0301"):
        client.tokenize(("the hall " * 50 + "\u0301" * 3000).encode())
