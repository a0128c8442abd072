"""Every bundled suite tests what it claims to. `make test-mcu-e2e-boards` runs them under QEMU."""

import dataclasses
import functools

import numpy as np
import pytest
import sentencepiece
import tokenizers

from tokmote.device.reference import host_client
from tokmote.device.target import Target
from tokmote.replay.cases import BUNDLED, MAIN_JOB, bundled_names, load_suite
from tokmote.replay.noise import bell_noise
from tokmote.replay.oracle import ask_llama_cpp
from tokmote.replay.play import Transcript, play
from tokmote.replay.report import as_markdown
from tokmote.replay.results import CaseResult, SuiteResult
from tokmote.replay.runner import plan_passes, run_suite

OWN_LIBRARY = ("tokenizer-nfc", "tokenizer-spaces")
PENALTIES = ("repeat_penalty", "frequency_penalty", "presence_penalty")


@functools.cache
def bundled(name):
    return load_suite(BUNDLED / f"{name}.toml")


def tokens_of(suite, case):
    transcript = Transcript()
    list(play(host_client(suite.vocab), case, transcript, dense=True))
    return [step.token for step in transcript.steps]


@pytest.mark.parametrize("name", bundled_names())
def test_it_passes_on_the_host(name):
    result = run_suite(bundled(name), plan_passes(Target.parse("host"), dense=False))
    assert result.describe_failures() == []
    assert result.passed == bundled(name).weight > 0


@pytest.mark.parametrize("name", sorted(set(bundled_names()) - {"assistant", *OWN_LIBRARY}))
def test_the_stored_ids_are_llama_cpps(name):
    stored = [(case.spec.expect_ids, case.spec.expect_tokens) for case in bundled(name).cases]
    assert stored == ask_llama_cpp(bundled(name))


@pytest.mark.parametrize("name", OWN_LIBRARY)
def test_the_stored_ids_of_a_normalizing_vocabulary_are_its_own_librarys(name):
    source, cases = BUNDLED / bundled(name).spec.vocab, bundled(name).cases
    if source.suffix == ".model":
        theirs = sentencepiece.SentencePieceProcessor(str(source))
        ids = [theirs.encode(case.spec.prompt, add_bos=case.spec.add_special) for case in cases]
    else:
        theirs = tokenizers.Tokenizer.from_file(str(source))
        ids = [theirs.encode(case.spec.prompt.decode()).ids for case in cases]
    assert [case.spec.expect_ids for case in cases] == ids


@pytest.mark.parametrize(
    "name", [*MAIN_JOB, "gemma3-spm", "mtmd", "sampler", "small", "smollm2", "whole-row"]
)
def test_each_penalty_bias_and_grammar_changes_a_token(name):
    suite, variants = bundled(name), []
    for case in suite.cases:
        if case.grammar:
            variants.append((case, dataclasses.replace(case, grammar=None)))
        for stage in (PENALTIES, ("logit_bias",), ("top_n_sigma",)):
            rest = {key: value for key, value in case.sampler.items() if key not in stage}
            if rest != case.sampler:
                variants.append((case, dataclasses.replace(case, sampler=rest)))
    assert len(variants) >= 2
    for case, without in variants:
        assert tokens_of(suite, without) != tokens_of(suite, case), case.spec.name


def test_the_main_job_is_176_steps_of_16_cases_with_stand_in_logits():
    steps = [case.spec.steps for name in MAIN_JOB for case in bundled(name).cases]
    assert (sum(steps), len(steps)) == (176, 16)
    assert sum(bundled(name).weight for name in MAIN_JOB) == 176
    assert all(bundled(name).logits_kind.startswith("stand-in") for name in MAIN_JOB)
    assert bundled("mtmd").logits_kind.startswith("logits recorded from")


def test_the_report_says_what_is_counted_whose_vocabulary_it_is_and_its_flash():
    results = [
        SuiteResult(suite, [CaseResult(case, None) for case in suite.cases], 0)
        for suite in map(bundled, MAIN_JOB)
    ]
    report = as_markdown(results, plan_passes(Target.parse("qemu:mps2-an386"), dense=False))
    assert "The main job (qwen3, gemma3, llama3, long) is 176 steps of 16 cases." in report
    assert "| 16/16 steps of 4 cases | gemma-4 (Gemma 4): 262,144 tokens" in report
    assert f"262,144 tokens, needs {len(bytes(bundled('gemma3').vocab)):,} bytes of flash" in report
    assert "main job" not in as_markdown(results[:1], [])


def test_the_traces_stay_small():
    assert 0 < sum(path.stat().st_size for path in BUNDLED.glob("traces/*")) < 2_000_000


def test_the_seeded_tail_is_splitmix64_in_plain_integers():
    def value(index):
        mask = 2**64 - 1
        z = ((5 << 32 | 3) * 0xD1342543DE82EF95 + index * 0x9E3779B97F4A7C15) & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        z ^= z >> 31
        return sum(z >> shift & 0xFFFF for shift in (0, 16, 32, 48)) - 2 * 0xFFFF

    scale = float(np.float32(3**0.5 / 65536))
    assert bell_noise(5, 3, 99).tolist() == [np.float32(value(i) * scale) for i in range(1, 100)]
