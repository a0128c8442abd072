"""Text of any length, cut anywhere, through a small work area."""

import itertools
import random

import pytest
import regex

import tokmote
from tests.support import vocabs
from tests.support.core import Decoder, OpenVocab, encode, lib
from tests.support.texts import awkward_texts, cut_anywhere
from tests.support.vocabs import FOUR_VOCABS, QEMU
from tokmote.vocab.pretokenizers import PRE_TOKENIZERS

PARSE_SPECIAL = 0x2


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_chunks_and_output_room_do_not_change_the_ids(name):
    ours, theirs, rng = OpenVocab(vocabs.real(name)), vocabs.llama(name), random.Random(4)
    specials = [vocabs.pieces(vocabs.real(name))[t] for t in vocabs.real(name).end_tokens]
    for text in awkward_texts(5, 400, specials):
        got = encode(ours, cut_anywhere(rng, text), options=PARSE_SPECIAL, room=rng.randint(1, 4))
        assert got == (lib.TKM_OK, theirs.tokenize(text, parse_special=True)), text


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_100_kb_of_english_on_one_line(name):
    sentence = "the keeper lit a lamp, and every ship that passed in the night saw it burning"
    text = " ".join(random.Random(6).choices(sentence.split(), k=22_000)).encode()
    assert len(text) > 100_000
    with tokmote.connect(QEMU, vocabs.real(name)) as device:
        ids = device.tokenize(text)
        assert ids == vocabs.llama(name).tokenize(text)
        assert device.detokenize(ids) == text


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_the_board_takes_a_4_kib_run_and_refuses_a_far_longer_one(name):
    with tokmote.connect(QEMU, vocabs.real(name)) as device:
        with pytest.raises(tokmote.Error, match="no safe cut"):
            device.tokenize("a" * 20_000)
        for run in (b"a" * 4096, b" " * 4096):
            assert device.tokenize(run) == vocabs.llama(name).tokenize(run)


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_near_the_limit_a_run_is_refused_or_right_but_never_wrong(name):
    ours, theirs, outcomes = OpenVocab(vocabs.real(name)), vocabs.llama(name), set()
    for unit, length in itertools.product((b"a", b"ab", b" ", b"\n", b"-"), range(1, 500, 7)):
        text = b"so " + unit * length + b" then"
        status, ids = encode(ours, [text], run=64)
        expected = theirs.tokenize(text)
        assert ids == (expected if status == lib.TKM_OK else expected[: len(ids)]), text
        assert status == lib.TKM_OK or len(unit) * length >= 60
        outcomes.add(status)
    assert outcomes == {lib.TKM_OK, lib.TKM_ERR_RUN_TOO_LONG}


def test_a_longer_special_token_wins_over_an_earlier_one_that_it_overlaps():
    vocab = OpenVocab(vocabs.toy(specials=("<end>", "ab", "bcd", "defg")))
    ab, defg = 257, 259
    for text, expected in ((b"abc", [ab, 99]), (b"abcd", [97, 258]), (b"abcdefg", [ab, 99, defg])):
        chunks = [bytes([byte]) for byte in text]
        assert encode(vocab, chunks, options=PARSE_SPECIAL) == (lib.TKM_OK, expected)


def split_with_regex(patterns, text):
    pieces = [text]
    for pattern in patterns:
        pieces = [part for piece in pieces for part in regex.split(f"({pattern})", piece) if part]
    return pieces


@pytest.mark.parametrize(
    "patterns",
    [
        *(PRE_TOKENIZERS[name].patterns for name in ("smollm", "llama3", "deepseek-llm")),
        (r"\s+(?!\S)", r"s+?1|'(?=s)"),
        (r"1{2,3}", r"\s+$", r"[^\s1]s*"),
    ],
)
def test_patterns_cut_where_a_backtracking_engine_does(patterns):
    """Every short text is a token of its own here, so the ids show the cuts."""
    texts = ["".join(t) for n in range(1, 6) for t in itertools.product("s1 \n'é", repeat=n)]
    vocab = vocabs.toy([text for text in texts if len(text.encode()) > 1], patterns=patterns)
    opened, pieces = OpenVocab(vocab), vocabs.pieces(vocab)
    for text in texts:
        _, ids = encode(opened, [text.encode()])
        assert [pieces[token].decode() for token in ids] == split_with_regex(patterns, text)


def test_decoding_into_a_small_buffer_gives_whole_characters(host, spm):
    text = "Größe 🔔 把走廊 internationalization".encode()
    ids, decoder, parts = host.tokenize(text), Decoder(OpenVocab(spm)), []
    while ids:
        _, data, read = decoder.feed(ids, room=4)
        parts.append(data.decode())
        ids = ids[read:]
    assert "".join(parts).encode() == text
