"""SentencePiece models, llama2.c files, folders, and what a GGUF stores beside its tokens."""

import json
import math
import os

import pytest
import sentencepiece

import tokmote
from tests.support.texts import awkward_texts
from tests.support.vocab_files import (
    bpe_keys,
    byte_level_tokenizer,
    llama2c_file,
    sentencepiece_model,
    write_gguf,
)
from tokmote.vocab.vocab import contents_of

GEMMA_OPTIONS = {"add_dummy_prefix": False, "user_defined_symbols": "<b>,b>>>,\n,\n\n,\t\t"}


def packed(path, data):
    path.write_bytes(data)
    return tokmote.pack(path)


def assert_sentencepieces_ids(vocab, model):
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model)
    with tokmote.connect("host", vocab) as device:
        for text in awkward_texts(7, 2000, [b"<s>", b"<b>", b"<b>>>", b"<0x41>"], broken=False):
            ids = theirs.encode(text.decode(), add_bos=True)
            assert device.tokenize(text, add_special=True) == ids, text
            assert device.detokenize(ids[1:]) == text.replace("▁".encode(), b" ")


@pytest.mark.parametrize("options", [{}, GEMMA_OPTIONS, {"split_by_whitespace": False}])
def test_a_sentencepiece_model_gives_the_librarys_ids(tmp_path, caplog, options):
    model = sentencepiece_model(**options)
    assert_sentencepieces_ids(packed(tmp_path / "tokenizer.model", model), model)
    assert not caplog.messages


def test_a_llama2c_file_gives_the_ids_of_its_sentencepiece_model(tmp_path):
    vocab = packed(tmp_path / "tokenizer.bin", llama2c_file(sentencepiece_model()))
    assert_sentencepieces_ids(vocab, sentencepiece_model())
    assert vocab.end_tokens == [1, 2]


@pytest.mark.parametrize(
    ("options", "report"),
    [
        ({"normalization_rule_name": "nmt_nfkc"}, "normalization_rule_name=identity"),
        ({"remove_extra_whitespaces": True, "user_defined_symbols": "a  b"}, "spaces of 'a  b'"),
    ],
)
def test_a_sentencepiece_difference_is_reported(tmp_path, caplog, options, report):
    packed(tmp_path / "m.model", sentencepiece_model(**options))
    (message,) = caplog.messages
    assert report in message


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model_type": "unigram", "hard_vocab_limit": False}, "SentencePiece unigram model"),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_another_kind_of_sentencepiece_model_is_refused_by_name(tmp_path, options, complaint):
    with pytest.raises(tokmote.Error, match=complaint):
        packed(tmp_path / "m.model", sentencepiece_model(**options))


def write_configs(folder, **configs):
    for name, config in configs.items():
        (folder / f"{name}.json").write_text(json.dumps(config), encoding="utf-8-sig")


def test_a_folders_configs_give_bos_eos_and_end_tokens(tmp_path):
    theirs = byte_level_tokenizer()
    theirs.add_special_tokens(["[go]", "[stop]", "[turn]"])
    theirs.save(str(tmp_path / "tokenizer.json"))
    go, stop, turn = map(theirs.token_to_id, ("[go]", "[stop]", "[turn]"))
    names = {"bos_token": "[go]", "eos_token": {"content": "[stop]"}}
    write_configs(
        tmp_path,
        tokenizer_config=names,
        generation_config={"eos_token_id": [turn]},
    )
    vocab, alone = tokmote.pack(tmp_path), tokmote.pack(tmp_path / "tokenizer.json")
    assert set(vocab.end_tokens) - set(alone.end_tokens) == {stop, turn}
    assert (contents_of(vocab).head.bos, contents_of(vocab).head.eos) == (go, stop)


def test_a_folder_adds_its_later_tokens_to_a_sentencepiece_model(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(sentencepiece_model())
    entries = {"2501": {"content": "<|im_end|>", "special": True}}
    write_configs(
        tmp_path,
        added_tokens={"<tool>": 2500, "<|im_end|>": 2501},
        tokenizer_config={"added_tokens_decoder": entries, "add_bos_token": False},
    )
    vocab = tokmote.pack(tmp_path)
    assert vocab.end_tokens == [2, 2501]
    with tokmote.connect("host", vocab) as device:
        assert device.tokenize("<tool><|im_end|>", True, True) == [2500, 2501]
        assert 2501 not in device.tokenize("<|im_end|>")


@pytest.mark.parametrize(
    ("configs", "complaint"),
    [
        ({"tokenizer_config": {"eos_token": "<none>"}}, "eos_token as '<none>', which is not"),
        ({"tokenizer_config": {"add_bos_token": "yes"}}, "tokenizer_config.json has .* wrong type"),
        ({"generation_config": {"eos_token_id": "2"}}, "eos_token_id as '2'. Write a token's id"),
        ({"config": []}, "config.json does not hold a JSON object"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, configs, complaint):
    byte_level_tokenizer().save(str(tmp_path / "tokenizer.json"))
    write_configs(tmp_path, **configs)
    with pytest.raises(tokmote.Error, match=complaint):
        tokmote.pack(tmp_path)


@pytest.mark.parametrize(
    ("stored", "defaults", "report"),
    [
        ({"top_k": 20, "temp": 0.5}, {"top_k": 20, "temp": 0.5}, None),
        (
            {"penalty_last_n": -1, "penalty_repeat": 1.25},
            {"repeat_last_n": 0, "repeat_penalty": 1.25},
            "does not mean the whole context",
        ),
        ({"sequence": "top-k;typ_p;penalties;temp"}, {"top_p": 1, "min_p": 0}, None),
        ({"sequence": "temperature;top_k;top_p;min_p"}, {}, "keeps its own order"),
        ({"top_k": -1}, {"top_k": 0}, None),
        ({"top_k": 0, "xtc_probability": 0.5}, {"top_k": 0, "xtc_probability": 0.5}, "needs top-k"),
        ({"top_k": 20, "mirostat": 2}, {"top_k": 0}, "mirostat"),
        ({"top_p": 1.5, "min_p": 0.25}, {"min_p": 0.25}, "top_p is 1.5, which is out of range"),
        ({"temp": math.nan}, {}, "temp is nan"),
        ({"top_k": "many"}, {}, "top_k is 'many'"),
    ],
)
def test_a_ggufs_sampler_defaults(tmp_path, caplog, stored, defaults, report):
    keys = bpe_keys() | {f"general.sampling.{name}": value for name, value in stored.items()}
    vocab = tokmote.pack(write_gguf(tmp_path / "m.gguf", keys))
    assert contents_of(vocab).sampler_defaults == defaults
    assert [report in message for message in caplog.messages] == [True] * bool(report)


def test_the_device_refuses_a_stored_mirostat_until_top_k_is_set(tmp_path):
    keys = bpe_keys() | {"general.sampling.mirostat": 1}
    with tokmote.connect("host", tokmote.pack(write_gguf(tmp_path / "m.gguf", keys))) as device:
        with pytest.raises(tokmote.Error, match="mirostat"):
            device.set_sampler(seed=1)
        device.set_sampler(seed=1, top_k=5)


@pytest.mark.parametrize(
    ("pre", "complaint"), [("kimi-k2", "pre-tokenizer 'kimi-k2'"), ("", "does not name its pre")]
)
def test_an_unknown_pre_tokenizer_is_never_guessed(tmp_path, pre, complaint):
    with pytest.raises(tokmote.Error, match=complaint):
        tokmote.pack(write_gguf(tmp_path / "m.gguf", bpe_keys(pre)))


@pytest.mark.parametrize("name", [None, b"model.gguf", 3, "a\0b", "x" * 5000, ""])
def test_what_is_no_name_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tokmote.Error, match=r"Expected a path|no file|holds no tokenizer"):
        tokmote.pack(name)


def test_a_file_that_only_looks_like_a_source_is_named_for_what_it_is(tmp_path):
    for data, complaint in (
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"IQ== 0\nIg== 1\n", "tiktoken rank file"),
        (b"", "is not a GGUF"),
    ):
        with pytest.raises(tokmote.Error, match=complaint):
            packed(tmp_path / "tokenizer.model", data)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(tokmote.Error, match="not a regular file"):
        tokmote.pack(tmp_path / "pipe")
