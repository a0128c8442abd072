"""The sampler against llama.cpp, and its arithmetic against float64."""

import random

import cffi
import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tokmote.models.llama_sampler import LlamaSampler
from tokmote.toolchain.build import build_reference


def random_options(rng, popular):
    options = {
        "top_k": rng.choice((1, 2, 5, 20, 40, 100, 128, 200)),
        "top_p": rng.choice((1.0, rng.uniform(0.3, 1))),
        "min_p": rng.choice((0.0, rng.uniform(0, 0.3))),
        "temp": rng.choice((0.0, *(rng.uniform(0.2, 2.5) for _ in range(9)))),
        "repeat_last_n": rng.choice((0, 3, 64, 200)),
        "repeat_penalty": rng.uniform(0.7, 1.8),
        "frequency_penalty": rng.uniform(-0.3, 0.8),
        "presence_penalty": rng.uniform(-0.5, 1),
        "logit_bias": {
            t: rng.choice((-np.inf, rng.uniform(-3, 3))) for t in rng.sample(popular, 5)
        },
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.7}
    return {"seed": rng.randrange(2**32 - 1), **chosen}


def tie_free_row(generator, size, popular):
    """Distinct values, of either sign at the top, with the popular ids among the best."""
    row = (generator.permutation(size) / size) ** 40 * generator.uniform(4, 12)
    row += generator.permutation(size) * 1e-5 + generator.uniform(-14, 4)
    best = np.argsort(-row)[: len(popular)]
    order = np.arange(size)
    others = np.setdiff1d(best, popular)
    displaced = np.setdiff1d(popular, best)
    order[others], order[displaced] = displaced, others
    row = row[order].astype(np.float32)
    top = np.sort(row)[-300:]
    return row if np.diff(top).all() else tie_free_row(generator, size, popular)


def test_10000_seeded_draws_pick_llama_cpps_token(host, spm, record_property):
    rng, generator = random.Random(7), np.random.default_rng(7)
    popular = rng.sample(range(spm.size), 30)
    rows = [tie_free_row(generator, spm.size, popular) for _ in range(200)]
    same = not_best = 0
    for _ in range(500):
        options, prompt = random_options(rng, popular), rng.choices(popular, k=rng.randint(0, 9))
        theirs = LlamaSampler(vocabs.llama("llama-spm"), options)
        theirs.prime(prompt)
        host.set_sampler(**options)
        host.prime(prompt)
        for row in rng.sample(rows, 20):
            token = theirs.sample(row)
            same += host.sample(row).token == token
            not_best += token != row.argmax()
            theirs.accept(token)
            host.accept(token)
    record_property("figures", f"{same} the same, {not_best} not the best logit")
    assert same >= 9_999
    assert not_best >= 3_000


def test_the_generator_keeps_step_with_llama_cpps_past_its_624_words(host, spm):
    row = np.linspace(0, 30, spm.size, dtype=np.float32)
    options = {"seed": 5, "top_p": 1, "min_p": 0}
    theirs = LlamaSampler(vocabs.llama("llama-spm"), options)
    host.set_sampler(**options)
    assert [host.sample(row).token for _ in range(700)] == [theirs.sample(row) for _ in range(700)]


def test_candidates_are_sorted_with_their_softmax_probabilities(host, spm):
    row = np.random.default_rng(8).normal(0, 2, spm.size).astype(np.float32)
    host.set_sampler(seed=1, top_k=100, top_p=1, min_p=0, temp=0.5)
    step = host.sample(row)
    best = np.argsort(-row)[:100]
    weights = np.exp(row[best].astype(np.float64) / 0.5)
    assert [candidate.token for candidate in step.candidates] == best.tolist()
    assert [c.probability for c in step.candidates] == pytest.approx(weights / weights.sum(), 1e-6)
    assert tokmote.Candidate(step.token, step.logit, step.probability) in step.candidates


@pytest.mark.parametrize("shape", ["normal", "ascending", "offset"])
def test_statistics_cover_the_finite_raw_logits(shape):
    vocab = vocabs.real("gemma-4")
    row = np.random.default_rng(9).normal(0, 3, vocab.size).astype(np.float32)
    row = {"normal": row, "ascending": np.sort(row), "offset": row + 500}[shape]
    row[::7] = -np.inf
    finite = row[np.isfinite(row)].astype(np.float64)
    with tokmote.connect("host", vocab) as device:
        device.set_sampler(logit_bias={1: 50})
        device.set_grammar(tokmote.Grammar.from_gbnf("root ::= [a-z]", vocab))
        stats = device.sample(row, stats=True).stats
        assert device.sample(row, stats=True, sparse=True).stats is None
    assert stats.count == len(finite)
    assert stats.log_sum_exp == pytest.approx(np.logaddexp.reduce(finite), rel=2e-5)
    assert stats.mean == pytest.approx(finite.mean(), rel=1e-6, abs=1e-6)
    assert stats.variance == pytest.approx(finite.var(), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "exact", "inputs"),
    [
        ("tkm_exp", np.exp, -np.geomspace(1e-9, 110, 100_000)),
        ("tkm_log", np.log, np.geomspace(1e-44, 3e38, 50_000)),
        ("tkm_log", np.log, np.linspace(0.5, 2, 50_000)),
    ],
    ids=["exp", "log", "log near 1"],
)
def test_exp_and_log_are_within_one_ulp(name, exact, inputs):
    private = cffi.FFI()
    private.cdef(f"float {name}(float x);")
    ours = getattr(private.dlopen(str(build_reference())), name)
    inputs = inputs.astype(np.float32).astype(np.float64)
    expected = exact(inputs)
    errors = np.abs(np.array([ours(x) for x in inputs]) - expected)
    assert (errors <= np.spacing(np.abs(expected).astype(np.float32))).all()
