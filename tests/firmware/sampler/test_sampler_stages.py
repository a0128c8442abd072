"""Typical, dynamic temperature, XTC, DRY, min_keep and ignore_eos, against llama.cpp."""

import dataclasses

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tokmote.models.llama_sampler import LlamaSampler
from tokmote.models.llama_vocab import LlamaVocab
from tokmote.vocab.spelling import ALPHABET
from tokmote.vocab.to_gguf import write_vocab_gguf

WORDS = ("a:", "x\n", "en", "end", "nd", "ab", "xe")
DRAWS, STEPS = 1000, 10


def pick(rng, *values):
    return values[rng.integers(len(values))]


def dry(rng):
    return {
        "dry_multiplier": rng.uniform(0.5, 4),
        "dry_base": pick(rng, 1.0, 1.75, 3.0),
        "dry_allowed_length": pick(rng, 1, 2, 3),
        "dry_penalty_last_n": pick(rng, 12, 64, 200),
        **pick(rng, {}, {"dry_sequence_breakers": []}, {"dry_sequence_breakers": ["end", "ab"]}),
    }


# Each stage's own options, and those that it needs around it to matter.
STAGES = {
    "typical": lambda rng: ({"typical_p": rng.uniform(0.1, 0.9)}, {"min_keep": pick(rng, 0, 3)}),
    "dynamic temperature": lambda rng: (
        {"dynatemp_range": rng.uniform(0.3, 2), "dynatemp_exp": pick(rng, 0.3, 1.0, 4.0)},
        {},
    ),
    "XTC": lambda rng: (
        {"xtc_probability": rng.uniform(0.5, 1), "xtc_threshold": rng.uniform(0.02, 0.2)},
        {"min_keep": pick(rng, 0, 2)},
    ),
    "DRY": lambda rng: (dry(rng), {"temp": pick(rng, 0.0, 0.3)}),
    "min_keep": lambda rng: (
        {"min_keep": pick(rng, 2, 5, 12)},
        pick(rng, {"top_p": 0.2}, {"min_p": 0.8}, {"typical_p": 0.2}),
    ),
    "ignore_eos": lambda rng: ({"ignore_eos": True}, {"logit_bias": {256 + len(WORDS): 8.0}}),
}


@pytest.fixture(scope="module")
def llama_vocab(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "toy.gguf"
    pairs = [(word[:-1], word[-1]) for word in WORDS]
    merges = [tuple("".join(ALPHABET[b] for b in half.encode()) for half in pair) for pair in pairs]
    source = dataclasses.replace(vocabs.toy_source(WORDS), ignore_merges=False, merges=merges)
    write_vocab_gguf(source, path)
    return LlamaVocab(path), tokmote.pack(path)


@pytest.mark.parametrize("stage", STAGES)
def test_the_stage_gives_llama_cpps_token_where_it_changes_the_outcome(stage, llama_vocab):
    (theirs, vocab), rng = llama_vocab, np.random.default_rng(len(stage))
    common = [*b"end:bq", *range(256, 256 + len(WORDS))]
    draws = same = 0
    with tokmote.connect("host", vocab) as device:
        while draws < DRAWS:
            own, around = STAGES[stage](rng)
            base = {"seed": int(rng.integers(1 << 31)), "temp": rng.uniform(0.5, 1.5), **around}
            phrase = rng.choice(common, 5).tolist()
            prompt = phrase + rng.choice(common, 2).tolist() + phrase * 2 + phrase[:3]
            with_stage, without = LlamaSampler(theirs, base | own), LlamaSampler(theirs, base)
            device.set_sampler(**base | own)
            for sampler in (device, with_stage, without):
                sampler.prime(prompt)
            for step in range(STEPS):
                row = rng.permutation(np.linspace(-9, 1, vocab.size)) + rng.uniform(
                    0, 0.01, vocab.size
                )
                row[common] = rng.normal(2, 1, len(common))
                row[phrase[(3 + step) % 5]] += 2
                token, ours = with_stage.sample(row), device.sample(row, sparse=step % 2).token
                matters = without.sample(row) != token
                draws += matters or ours != token
                same += matters and ours == token
                for sampler in (device, with_stage, without):
                    sampler.accept(token)
    print(f"{stage}: {same} of {draws}")
    assert same >= draws * 0.999


@pytest.mark.parametrize(
    ("logits", "typical_p", "kept"),
    [
        ([0] * 10, 0.3, {0, 1, 2, 3}),
        # Id 3 is the most typical, and has 0.17 of the mass. Each of the first three has 0.25.
        ([2, 2, 2, 1.6] + [-1] * 6, 0.3, {3, 0}),
    ],
    ids=["all equal", "a tie above the most typical"],
)
def test_of_equal_logits_typical_sampling_keeps_the_lowest_ids(host, spm, logits, typical_p, kept):
    row = np.full(spm.size, -np.inf)
    row[:10] = logits
    host.set_sampler(top_k=10, typical_p=typical_p, top_p=1, min_p=0)
    assert {candidate.token for candidate in host.sample(row).candidates} == kept
