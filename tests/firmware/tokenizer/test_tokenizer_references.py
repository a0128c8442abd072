"""The tokenizer against llama.cpp."""

import functools
import random

import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import OpenVocab, encode, ffi, lib
from tests.support.texts import awkward_texts
from tests.support.vocab_files import BYTE_TOKENS, bpe_keys, revealing_merges, write_gguf
from tests.support.vocabs import FOUR_VOCABS, QEMU, special_pieces
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.vocab.pretokenizers import PRE_TOKENIZERS
from tokmote.vocab.source import Attribute, Kind

WITH_EXPECTED_IDS = (
    *FOUR_VOCABS,
    *("command-r", "deepseek-coder", "deepseek-llm", "falcon", "gpt-2"),
    *("mpt", "phi-3", "qwen35", "refact", "starcoder"),
)
FAMILIES = (
    *("gpt-2", "smollm", "qwen2", "qwen35", "llama3", "gpt-4o", "tekken", "falcon"),
    *("deepseek-llm", "deepseek-coder", "deepseek-v3"),
)


@functools.cache
def shared_texts():
    return list(awkward_texts(1, 20_000, [b"<|end|>"]))


def assert_same_ids(vocab, theirs, texts):
    ours = OpenVocab(vocab)
    for number, text in enumerate(texts):
        options = number % 4
        expected = theirs.tokenize(text, bool(options & 1), bool(options & 2))
        assert encode(ours, [text], options=options, run=2048) == (lib.TKM_OK, expected), text


def revealing_gguf(folder, pre, merge_count=None):
    if PRE_TOKENIZERS[pre].kind == Kind.BYTE_BPE:
        keys = bpe_keys(pre, revealing_merges()[:merge_count], whole=("the", "Hall", "123"))
    else:
        merges = [("\n", "\n"), ("e", "\n"), ("▁", "▁"), ("\n", "▁"), ("▁", "t"), ("t", "h")]
        keys = bpe_keys(pre, merges, [*BYTE_TOKENS, *"\n▁the"], whole=("\n\n\n", "the"))
    return write_gguf(folder / f"{pre}.gguf", keys)


@pytest.mark.parametrize("name", WITH_EXPECTED_IDS)
def test_expected_id_files_under_qemu(name):
    vocab = vocabs.real(name) if name in FOUR_VOCABS else tokmote.pack(vocabs.shipped_gguf(name))
    cases = vocabs.expected_ids(name)
    assert len(cases) >= 40
    with tokmote.connect(QEMU, vocab) as device:
        for text, ids in cases:
            assert device.tokenize(text) == ids, text


@pytest.mark.parametrize("name", FOUR_VOCABS)
def test_every_id_has_llama_cpps_piece_attribute_and_end_flag(name):
    theirs, ours, end = vocabs.llama(name), OpenVocab(vocabs.real(name)), Attribute.END.value
    assert ours.pointer.size == theirs.size
    for token in range(theirs.size):
        piece = lib.tkm_vocab_piece(ours.pointer, token)
        attributes = lib.tkm_vocab_attributes(ours.pointer, token)
        assert ffi.buffer(piece.data, piece.size)[:] == theirs.piece(token), token
        assert attributes & ~end == theirs.attribute(token), token
        assert bool(attributes & end) == theirs.ends_generation(token), token


@pytest.mark.parametrize("name", [*FOUR_VOCABS, "gemma3-spm"])
def test_20000_texts_give_llama_cpps_ids_with_a_real_vocabulary(name):
    vocab = vocabs.real(name)
    assert_same_ids(vocab, vocabs.llama(name), awkward_texts(1, 20_000, special_pieces(vocab)))


@pytest.mark.parametrize("pre", FAMILIES)
def test_20000_texts_give_llama_cpps_ids_with_each_family_of_patterns(tmp_path, pre):
    path = revealing_gguf(tmp_path, pre)
    assert_same_ids(tokmote.pack(path), LlamaVocab(path), shared_texts())


def test_every_name_of_a_pre_tokenizer_means_what_it_does_to_llama_cpp(tmp_path):
    assert {PRE_TOKENIZERS[pre].patterns for pre in (*FAMILIES, "gemma4")} == {
        family.patterns for family in PRE_TOKENIZERS.values()
    }
    texts = [b"the", b"the\n\n\n", *shared_texts()[:80]]
    for pre in PRE_TOKENIZERS:
        path = revealing_gguf(tmp_path, pre, merge_count=3000)
        assert_same_ids(tokmote.pack(path), LlamaVocab(path), texts)


def test_phi_3s_special_tokens_swallow_the_whitespace_after_them():
    path = vocabs.shipped_gguf("phi-3")
    vocab = tokmote.pack(path)
    assert_same_ids(vocab, LlamaVocab(path), awkward_texts(1, 2000, special_pieces(vocab)))


@pytest.mark.parametrize("name", ["llama-spm", "qwen2"])
def test_detokenizing_matches_llama_cpp_where_that_cleans_no_spaces(name):
    vocab, theirs, rng = vocabs.real(name), vocabs.llama(name), random.Random(2)
    pool = [*range(300), *range(vocab.size - 300, vocab.size), *rng.sample(range(vocab.size), 600)]
    with tokmote.connect("host", vocab) as device:
        for _ in range(1000):
            ids, special = rng.choices(pool, k=rng.randint(0, 8)), rng.random() < 0.5
            assert device.detokenize(ids, special=special) == theirs.detokenize(
                ids, special=special
            )


def test_detokenizing_keeps_the_spaces_that_llama_cpp_cleans_away():
    text = b"ls . , it 's"
    with tokmote.connect("host", vocabs.real("llama-bpe")) as device:
        ids = device.tokenize(text)
        assert device.detokenize(ids) == text != vocabs.llama("llama-bpe").detokenize(ids)
