"""A model folder's settings have the effect that they have in transformers."""

import json
import zlib

import numpy as np
import pytest
import torch
import transformers
from tokenizers.processors import TemplateProcessing

import tokmote
from tests.support.vocab_files import byte_level_tokenizer, sentencepiece_model
from tokmote.vocab.vocab import contents_of

SIZE, BOS, EOS = 261, 258, 259


@pytest.fixture
def folder_with(tmp_path):
    def write(template=None, **configs):
        tokenizer = byte_level_tokenizer()
        if template:
            specials = [("<s>", BOS), ("</s>", EOS)]
            tokenizer.post_processor = TemplateProcessing(template, special_tokens=specials)
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        for name, config in configs.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(config))
        return tmp_path

    return write


@pytest.mark.parametrize("file", ["config", "generation_config"])
def test_ids_left_over_from_another_model_give_way_to_the_tokenizers_own(folder_with, caplog, file):
    stale = {"bos_token_id": 50256, "eos_token_id": [50256, BOS]}
    folder = folder_with(tokenizer_config={"eos_token": "</s>"}, **{file: stale})
    contents = contents_of(vocab := tokmote.pack(folder))
    assert (contents.head.eos, vocab.end_tokens) == (EOS, [BOS, EOS, 260])
    for key in stale:
        assert f"{file}.json gives {key} as 50256, but there are only 261 tokens" in caplog.text


def test_an_end_id_that_names_an_ordinary_token_is_kept_with_a_warning(folder_with, caplog):
    assert 2 in tokmote.pack(folder_with(config={"eos_token_id": 2})).end_tokens
    assert "the ordinary token '#' ends generation" in caplog.text


@pytest.mark.parametrize("template", [None, "<s> $A", "<s> $A </s>"])
@pytest.mark.parametrize("asked", [False, True])
def test_tokenizer_json_decides_whether_bos_and_eos_are_added(folder_with, caplog, template, asked):
    config = {"bos_token": "<s>", "eos_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    flags = {"add_bos_token": asked, "add_eos_token": asked}
    folder = folder_with(template, tokenizer_config=config | flags)
    expected = transformers.AutoTokenizer.from_pretrained(folder).encode("ab")
    with tokmote.connect("host", tokmote.pack(folder)) as device:
        assert device.tokenize("ab", add_special=True) == expected
    assert ("gives add_bos_token" in caplog.text) == (asked != (BOS in expected))
    assert ("gives add_eos_token" in caplog.text) == (asked != (EOS in expected))


def test_the_flags_still_decide_for_a_sentencepiece_model(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(sentencepiece_model())
    flags = {"add_bos_token": False, "add_eos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(flags))
    with tokmote.connect("host", tokmote.pack(tmp_path)) as device:
        assert device.tokenize("", add_special=True) == [2]


OFF = {"do_sample": True, "temperature": 1.0, "top_p": 1.0, "min_p": 0.0}


@pytest.mark.parametrize(
    "settings",
    [
        OFF | {"top_k": 2},
        OFF | {"top_k": 0, "top_p": 0.6},
        OFF | {"top_k": 20, "temperature": 0.6},
        OFF | {"top_k": 20, "top_p": 0.7, "min_p": 0.3},
        OFF | {"top_k": 20, "typical_p": 0.5},
        OFF | {"top_k": 20, "repetition_penalty": 1.5},
        {"do_sample": False, "temperature": 2.0, "top_k": 20},
    ],
)
def test_the_defaults_give_the_distribution_that_transformers_draws_from(folder_with, settings):
    torch.manual_seed(0)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 0.7}
    config = transformers.GPT2Config(vocab_size=SIZE, bos_token_id=BOS, eos_token_id=EOS, **sizes)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder_with())
    folder, prompt = folder_with(generation_config=settings), list(range(0, 240, 4))
    theirs = transformers.GPT2LMHeadModel.from_pretrained(folder).generate(
        torch.tensor([prompt]),
        max_new_tokens=1,
        **dict.fromkeys(("output_scores", "output_logits", "return_dict_in_generate"), True),
    )
    expected = theirs.scores[0][0].softmax(0).numpy()
    if not settings["do_sample"]:
        expected = np.eye(SIZE)[theirs.sequences[0, -1]]
    with tokmote.connect("host", tokmote.pack(folder)) as device:
        device.prime(prompt)
        candidates = device.sample(theirs.logits[0].numpy()).candidates
    assert {each.token: each.probability for each in candidates} == pytest.approx(
        {token: expected[token] for token in np.flatnonzero(expected)}, rel=1e-4
    )


@pytest.mark.parametrize(
    ("settings", "defaults", "warning"),
    [
        ({"top_k": 2}, {"top_k": 2}, "no do_sample, so transformers is greedy"),
        ({"temperature": 0}, {"temp": 0}, ""),
        ({"do_sample": True, "top_k": 5.0, "top_p": None}, {"top_k": 5}, ""),
        ({"do_sample": True, "top_k": 0}, {"top_k": 0}, ""),
        ({"do_sample": True, "top_k": -1}, {"top_k": 0}, ""),
        (
            {"do_sample": True, "top_k": 0, "typical_p": 0.5},
            {"top_k": 0, "typical_p": 0.5},
            "turns top-k off, which typical_p needs",
        ),
        ({"do_sample": "false"}, {}, "do_sample as 'false', which is not true or false"),
        ({"top_k": "2"}, {}, "top_k as '2', which is not a number in range"),
        ({"top_k": 0.9}, {}, "top_k as 0.9, which is not"),
        ({"top_p": 90}, {}, "top_p as 90, which is not"),
        ({"temperature": 10**400}, {}, "temperature as 1000"),
        ({"temperature": float("nan")}, {}, "temperature as nan"),
        ({"repetition_penalty": 0}, {}, "repetition_penalty as 0"),
        ({"repetition_penalty": 1.5}, {"repeat_penalty": 1.5}, "looks back over repeat_last_n"),
        (
            {"do_sample": True, "temperature": 0.5, "top_p": 0.75},
            {"temp": 0.5, "top_p": 0.75},
            "applies before top_p. The device applies it last",
        ),
        ({"num_beams": 4, "suppress_tokens": [0]}, {}, "sets num_beams, suppress_tokens, which"),
        ({"forced_bos_token_id": 0}, {}, "sets forced_bos_token_id"),
        ({"num_beams": 1, "min_length": 0, "bad_words_ids": [], "use_cache": True}, {}, ""),
    ],
)
def test_each_setting_is_stored_or_named(folder_with, caplog, settings, defaults, warning):
    vocab = tokmote.pack(folder_with(generation_config=settings))
    assert contents_of(vocab).sampler_defaults == defaults
    assert warning in caplog.text
    assert len(caplog.messages) == bool(warning)


def test_config_json_counts_only_without_a_generation_config(folder_with):
    folder = folder_with(config={"do_sample": True, "top_k": 3})
    assert contents_of(tokmote.pack(folder)).sampler_defaults == {"top_k": 3}
    assert contents_of(tokmote.pack(folder_with(generation_config={}))).sampler_defaults == {}


def test_a_grammar_stays_valid_when_the_sampler_defaults_change(folder_with):
    before = tokmote.pack(folder_with())
    grammar = tokmote.Grammar.from_gbnf("root ::= [a-z]", before)
    after = tokmote.pack(folder_with(generation_config={"do_sample": True, "top_k": 2}))
    assert zlib.crc32(bytes(after)[8:]) == after.checksum == before.checksum
    with tokmote.connect("host", after) as device:
        device.set_grammar(grammar)
        assert len(device.sample(np.zeros(SIZE)).candidates) == 2
