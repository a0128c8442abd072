"""How a row reaches the sampler never changes the result, and a bad one changes nothing."""

import random

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import ffi, lib, work_area
from tests.support.vocabs import QEMU, QEMU_UART

GRAMMARS = (None, "root ::= [^e]+", 'root ::= [0-9]+ "."', "root ::= [a-z ]+")


def test_sparse_equals_dense_with_ties_biases_penalties_and_masks(spm):
    rng, generator = random.Random(10), np.random.default_rng(10)
    grammars = [text and tokmote.Grammar.from_gbnf(text, spm) for text in GRAMMARS]
    with tokmote.connect("host", spm) as dense, tokmote.connect("host", spm) as sparse:
        for _ in range(120):
            options = {
                "seed": 1,
                "top_k": rng.choice((1, 5, 40)),
                "logit_bias": {rng.randrange(spm.size): rng.uniform(-9, 9) for _ in range(4)},
                "repeat_penalty": rng.choice((0.5, 1, 2)),
                "presence_penalty": rng.choice((-8, 0, 3)),
            }
            grammar, prompt = rng.choice(grammars), rng.sample(range(spm.size), 20)
            for device in (dense, sparse):
                device.set_sampler(**options)
                device.set_grammar(grammar)
                device.prime(prompt)
            for _ in range(3):
                row = generator.normal(0, 2, spm.size).round(rng.choice((0, 1, 7)))
                step = dense.sample(row)
                assert sparse.sample(row, sparse=True) == step
                dense.accept(step.token)
                sparse.accept(step.token)


def sample_in_chunks(row, sizes):
    config = ffi.new("tkm_sampler_config *", lib.tkm_sampler_defaults(ffi.NULL))
    sampler, state, choice = (ffi.new(f"tkm_{name} *") for name in ("sampler", "row", "choice"))
    history, work = work_area(512), work_area(480)
    assert lib.tkm_sampler_init(sampler, config, len(row), history, 512) == lib.TKM_OK
    lib.tkm_row_begin(state, sampler, ffi.new("tkm_row_options *", {"stats": True}), work, 480)
    at = 0
    while at < len(row):
        chunk = row[at : at + next(sizes)]
        assert lib.tkm_row_feed(state, ffi.from_buffer(chunk), at, len(chunk)) == lib.TKM_OK
        at += len(chunk)
    assert lib.tkm_row_finish(state, choice) == lib.TKM_OK
    candidates = ffi.buffer(choice.candidates, 12 * choice.candidate_count)[:]
    return choice.chosen.token, candidates, ffi.buffer(ffi.addressof(choice, "stats"))[:]


def test_chunks_do_not_change_the_choice_or_the_statistics():
    rng = random.Random(11)
    for seed in range(50):
        row = np.random.default_rng(seed).normal(0, 1, 3001).round(2).astype(np.float32)
        whole = sample_in_chunks(row, iter([len(row)]))
        assert sample_in_chunks(row, iter(lambda: rng.randint(1, 70), None)) == whole


@pytest.mark.parametrize("target", ["host", QEMU])
def test_ties_signed_zeros_and_denormals_rank_by_value_and_then_by_id(target):
    vocab, generator = vocabs.of_size(300), np.random.default_rng(12)
    values = np.array([-np.inf, -1, -1e-45, -0.0, 0.0, 1e-45, 2e-45, 1], np.float32)
    with tokmote.connect(target, vocab) as device:
        device.set_sampler(top_k=20, top_p=1, min_p=0, temp=1)
        for highest in [*range(2, len(values) + 1)] * 5:
            row = generator.choice(values[:highest], vocab.size)
            ranked = [candidate.token for candidate in device.sample(row).candidates]
            assert ranked == np.argsort(-row, kind="stable")[:20].tolist()


@pytest.mark.parametrize("target", ["host", QEMU, QEMU_UART])
def test_a_row_that_cannot_be_sampled_changes_nothing(target):
    vocab = vocabs.of_size(300)
    good = np.linspace(1, -1, vocab.size, dtype=np.float32)
    with tokmote.connect(target, vocab) as device:
        device.set_sampler(seed=3)
        expected = device.sample(good)
        device.set_sampler(seed=3)
        for place in (0, 150, 299):
            for bad in (np.nan, -np.nan, np.inf):
                with pytest.raises(tokmote.Error, match="NaN or"):
                    device.sample(np.where(np.arange(300) == place, bad, good))
        with pytest.raises(tokmote.Error, match="No token can be chosen"):
            device.sample(np.full(300, -np.inf))
        with pytest.raises(tokmote.Error, match="299 logits"):
            device.sample(good[1:])
        assert device.sample(good) == expected


def test_sampling_from_pairs_ignores_every_other_id(host):
    host.set_sampler(temp=0)
    assert host.sample([1.0, 3.0, 2.0], ids=[900, 17, 4]).token == 17
    with pytest.raises(tokmote.Error, match="each id once"):
        host.sample([1.0, 3.0], ids=[4, 4])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"temperature": 1}, "no sampler option 'temperature'"),
        ({"topk": 1}, "Did you mean 'top_k'"),
        ({"top_k": 10**6}, "over the limit"),
        ({"temp": float("nan")}, "finite"),
        ({"seed": 2**32}, "seed is"),
        ({"repeat_penalty": 0}, "above 0"),
        ({"logit_bias": {32000: 1}}, "not in the vocabulary"),
        ({"top_k": 0, "typical_p": 0.5}, "top_k is off, but typical_p needs"),
        ({"top_k": 0, "xtc_probability": 0.5}, "top_k is off, but xtc_probability needs"),
        ({"top_k": -1, "dynatemp_range": 0.5}, "top_k is off, but dynatemp_range needs"),
        ({"top_k": 0, "min_keep": 2}, "top_k is off, but min_keep needs"),
        ({"mirostat": 2}, "mirostat cannot be exact"),
        ({"top_p": 95}, "Use 0 to 1"),
        ({"temperature": None}, "no sampler option"),
        ({"ignore_eos": "no"}, "True or False"),
        ({"dry_sequence_breakers": "ab"}, "List up to 64"),
        ({"repeat_last_n": 99_999}, "bytes that host has for them"),
    ],
)
def test_a_bad_option_is_named_and_leaves_the_sampler_alone(host, spm, options, complaint):
    row = np.linspace(0, 1, spm.size)
    host.set_sampler(seed=4)
    expected = host.sample(row)
    host.set_sampler(seed=4)
    with pytest.raises(tokmote.Error, match=complaint):
        host.set_sampler(**options)
    assert host.sample(row) == expected


def test_an_unset_seed_is_chosen_and_reported(host, spm):
    row = np.linspace(0, 1, spm.size)
    seed = host.set_sampler()
    first = host.sample(row)
    assert host.set_sampler() != seed
    host.set_sampler(seed=seed)
    assert host.sample(row) == first


@pytest.mark.parametrize("gbnf", ['root ::= "a"', "root ::= [^b]+"], ids=["few ids", "many ids"])
def test_a_penalty_that_overflows_a_masked_token_is_no_error(gbnf):
    vocab = vocabs.toy()
    with tokmote.connect("host", vocab) as device:
        device.set_sampler(repeat_penalty=1e-40)
        device.set_grammar(tokmote.Grammar.from_gbnf(gbnf, vocab))
        device.prime([ord("b")])
        assert device.sample(np.ones(vocab.size)).token != ord("b")
        device.prime([ord("a")])
        with pytest.raises(tokmote.Error, match="NaN or"):
            device.sample(np.ones(vocab.size))


def test_a_logit_left_out_of_a_sparse_row_wins_a_tie_with_a_lowered_one(host, spm):
    row = np.ones(spm.size)
    row[900] = 2
    host.set_sampler(temp=0, logit_bias={900: -1})
    assert host.sample(row, sparse=True).token == 0


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"repeat_last_n": -1, "repeat_penalty": 9}, "turns repeat_penalty off"),
        ({"dry_penalty_last_n": -1, "dry_multiplier": 9}, "turns dry_multiplier off"),
        ({"repeat_last_n": -1}, None),
        ({"repeat_last_n": 0, "repeat_penalty": 9}, None),
    ],
)
def test_a_negative_window_is_off_and_warns_if_a_penalty_is_set(host, caplog, options, warning):
    host.set_sampler(temp=0, **options)
    host.prime([7] * 9)
    assert host.sample([2.0, 1.0], ids=[7, 8]).token == 7
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
