"""Top-k off and top-n-sigma against llama.cpp, at 32,000 tokens."""

import numpy as np
import pytest

from tests.support import vocabs
from tests.support.rows import CSampler
from tokmote.models.llama_sampler import LlamaSampler

SIZE = 32_000
DRAWS = 1000
NO_FILTER = {"top_k": 0, "top_p": 1, "min_p": 0, "top_n_sigma": -1}

# How far float32 sums over this many terms can move a probability, or a logit.
ROUNDING = 2e-5


def tie_free_rows(seed, spreads):
    """Normal noise with a dozen peaks. Each spread's values are made once, and then shuffled."""
    rng = np.random.default_rng(seed)
    values = []
    for spread in spreads:
        noise = rng.normal(rng.uniform(-8, 8), spread, SIZE + 1000)
        noise[:12] += rng.uniform(1, 4, 12) * spread
        values.append(rng.permutation(np.unique(noise.astype(np.float32)))[:SIZE])
    while True:
        yield from (np.roll(row, rng.integers(SIZE)) for row in values)


def uniforms(seed):
    """llama.cpp's random numbers, from NumPy's Mersenne Twister."""
    words = np.random.RandomState(seed)
    while True:
        low, high = words.randint(0, 2**32, 2, np.uint32).astype(float)
        yield (low + high * 2**32) / 2**64


def float64_draw(row, options, uniform, nudge):
    """The token in float64, with every cut-off loosened by `nudge`."""
    logits, ids = row.astype(float), np.arange(SIZE)
    depths = logits.max() - logits
    if options["top_n_sigma"] > 0:
        ids = ids[depths <= options["top_n_sigma"] * logits.std() * (1 + nudge)]
    if options["top_k"] or options["top_p"] < 1:
        ids = ids[np.argsort(depths[ids])][: options["top_k"] or None]
    if options["top_p"] < 1:
        mass = np.cumsum(np.exp(-depths[ids]))
        ids = ids[: np.searchsorted(mass / mass[-1], options["top_p"] + nudge) + 1]
    if options["min_p"]:
        ids = ids[depths[ids] <= -np.log(options["min_p"]) + nudge]
    mass = np.cumsum(np.exp(-depths[ids] / options["temp"]))
    return ids[min(np.searchsorted(mass / mass[-1], uniform), len(ids) - 1)]


def is_at_a_boundary(row, options, uniform, tokens):
    """Whether a change within rounding, of the cut-offs or the random number, gives each token."""
    nudges = np.linspace(-ROUNDING, ROUNDING, 9)
    shifts = np.linspace(-ROUNDING, ROUNDING, 9) / 20
    reached = {float64_draw(row, options, uniform + s, nudge) for nudge in nudges for s in shifts}
    return set(tokens) <= reached


# Each sampler, its rows' spreads, and the options that take it away again.
SAMPLERS = {
    "top-p": ({"top_p": 0.9, "temp": 1}, (2, 3, 3, 3.5, 3.5, 4, 4, 4), {"top_k": 40}),
    "min-p": ({"min_p": 0.002, "temp": 1.5}, (1, 1.5, 2, 2.5, 3), {"top_k": 40}),
    "no filter": ({"temp": 1.2}, (0.5, 1, 2, 3), {"top_k": 40}),
    "top-n-sigma": (
        {"top_n_sigma": 1, "top_k": 200, "temp": 6},
        (1, 2, 3, 4),
        {"top_n_sigma": -1},
    ),
    "top-n-sigma, top-k off": (
        {"top_n_sigma": 3, "temp": 3},
        (1, 2, 3, 4),
        {"top_n_sigma": -1},
    ),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_995_of_1000_draws_are_llama_cpps_and_the_rest_are_at_a_rounding_boundary(name):
    """A draw counts only if the token would be another without the sampler."""
    chosen, spreads, removed = SAMPLERS[name]
    options = {**NO_FILTER, "seed": 15, **chosen}
    ours, theirs = CSampler(SIZE, **options), LlamaSampler(vocabs.llama("llama-spm"), options)
    without = CSampler(SIZE, **options | removed)
    draws = misses = 0
    for row, uniform in zip(tie_free_rows(len(name), spreads), uniforms(15), strict=False):
        token, expected = ours.sample(row), theirs.sample(row)
        if token != expected:
            assert is_at_a_boundary(row, options, uniform, (token, expected))
        if without.sample(row) != expected:
            draws, misses = draws + 1, misses + (token != expected)
        if draws == DRAWS:
            break
    print(f"{name}: {DRAWS - misses} of {DRAWS}")
    assert misses <= 5


def test_a_wrong_token_is_not_taken_for_one_at_a_boundary():
    options = {**NO_FILTER, "top_p": 0.9, "temp": 1, "seed": 3}
    row, uniform = next(tie_free_rows(1, [4])), next(uniforms(3))
    token = LlamaSampler(vocabs.llama("llama-spm"), options).sample(row)
    next_best = np.where(row < row[token], row, -np.inf).argmax()
    assert is_at_a_boundary(row, options, uniform, [token])
    assert not is_at_a_boundary(row, options, uniform, [token, next_best])


@pytest.mark.parametrize("top_p", [0.4, 0.95])
def test_a_nucleus_of_thousands_ends_where_llama_cpps_float_sum_does(top_p):
    """So hot a draw is nearly uniform, and one token more or fewer often changes it."""
    options = {**NO_FILTER, "top_p": top_p, "temp": 50, "seed": 1}
    ours, theirs = CSampler(SIZE, **options), LlamaSampler(vocabs.llama("llama-spm"), options)
    rows = tie_free_rows(2, np.linspace(0.5, 1.5, 30))
    assert sum(ours.sample(row := next(rows)) != theirs.sample(row) for _ in range(30)) <= 1
