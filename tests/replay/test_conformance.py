"""The conformance suite fits any vocabulary and board, and catches the faults that it is for."""

import dataclasses
import functools
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tokmote
from tests.support import vocabs
from tests.support.builds import replace_in
from tests.support.desk import StandInBoard, board_on_a_port
from tokmote.boards.board import FIRMWARE, load_board
from tokmote.device.target import Target
from tokmote.formats.limits import Limits
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import LOGIT_TYPES
from tokmote.replay.cases import BUNDLED, only_cases
from tokmote.replay.conformance import plan
from tokmote.replay.conformance.plan import draft_for, fit
from tokmote.replay.runner import Pass, greet, run_suite
from tokmote.support.errors import InputError
from tokmote.toolchain.build import Link, build_firmware
from tokmote.vocab.source import Attribute, Kind, Source, Spacing
from tokmote.vocab.writer import write_image

BOARD = load_board("mps2-an386")
THREE_MINUTES = 180 * 115_200 // 10
LEAST_LIMITS = Limits(256, 256, 0, 0, 1, 1, 1, 1, 0)


@functools.cache
def greek():
    """Characters with no byte fallback, no ASCII, no end token, and defaults of its own."""
    texts = ["<s>", "▁", *map(chr, range(0x3B1, 0x3CA)), *map(chr, range(0x410, 0x450))]
    source = Source(
        Kind.SPM,
        texts,
        [Attribute.CONTROL] + [Attribute.NORMAL] * (len(texts) - 1),
        scores=[None] + [0.0] * (len(texts) - 1),
        bos=0,
        add_bos=True,
        spacing=Spacing.ADD | Spacing.STRIP,
        sampler_defaults={"top_k": 1, "temp": 0.0, "repeat_penalty": 1.5, "xtc_probability": 0.5},
    )
    return tokmote.Vocab(write_image(source))


def three_vocabularies():
    return vocabs.toy(), greek(), vocabs.real("llama-spm")


def conform(target, vocab, *patterns):
    """Run the sparse pass alone, as on a serial port."""
    draft, passes = draft_for(Path("c"), "v", vocab, greet(target, vocab)), [Pass(target, False)]
    spec = only_cases(draft.spec, patterns or ["*"])
    return run_suite(fit(dataclasses.replace(draft, spec=spec), passes), passes)


def faulty(folder, file, right, wrong, flags=()):
    root = shutil.copytree(FIRMWARE, folder / "firmware")
    replace_in(root / file, right, wrong)
    elf = build_firmware(BOARD, Link.FAST, flags, root=root)
    return dataclasses.replace(Target.parse(vocabs.QEMU), firmware=elf)


def test_fused_multiply_add_fails_each_rounding_case_alike_on_three_vocabularies(tmp_path):
    barrier = '__asm__("" : "+" TKM_FLOAT_REGISTER(product));'
    fused = faulty(tmp_path, "core/base/maths.h", barrier, "", ["-ffp-contract=fast"])
    found = []
    for vocab in three_vocabularies():
        result = conform(fused, vocab, "rounding: *", "whole row: float32")
        assert (result.passed, result.suite.left_out) == (0, {})
        failures = (each.failure for each in result.cases)
        found.append([(each.step, [d for d in each.differences if d.ulps]) for each in failures])
    assert found[0] == found[1] == found[2]
    assert len(found[0]) >= 6
    assert all(floats for _, floats in found[0])


def test_a_dropped_accept_is_caught_on_three_vocabularies_and_can_be_reproduced(
    tmp_path, run_with_model
):
    start = "tkm_status tkm_op_accept(tkm_server *server, tkm_request *request) {"
    drop = "static int calls; if (++calls == 3) { return TKM_OK; }"
    dropping = faulty(tmp_path, "server/op_sample.c", start, start + drop)
    for vocab in three_vocabularies():
        (case,) = conform(dropping, vocab, "sampler: greedy").cases
        assert (case.failure.step, case.failure.what[:27]) == (3, "the reply to SAMPLER_ACCEPT")
    options = ["--case", "grammar: nesting", "--on", dropping, "--firmware", dropping.firmware]
    first = run_with_model(None, "replay", "conformance", *options, status=1)
    again = run_with_model(None, *first.err.split(": tokmote ")[-1].split(), status=1)
    assert first.out.splitlines()[2:-1] == again.out.splitlines()[2:-1] != []


def test_firmware_from_before_the_multi_pass_samplers_passes_without_them(tmp_path):
    line = "if (wanted->sampler.top_k > limits->top_k"
    refusal = (
        "if (!wanted->sampler.top_k || wanted->sampler.top_n_sigma > 0) return TKM_ERR_ARGUMENT;"
    )
    older = faulty(tmp_path, "server/op_setup.c", line, refusal + line)
    result = conform(older, vocabs.toy(), "sampler: top-*")
    assert [(each.case.spec.name, each.passed) for each in result.cases] == [("sampler: top-p", 1)]
    assert len(result.suite.left_out) == 10
    assert all("it is too old" in reason for reason in result.suite.left_out.values())


def test_a_roomy_board_gets_every_option_and_logit_type():
    result = conform(StandInBoard.holding(vocabs.toy(), BOARD.limits), vocabs.toy())
    cases = [each.case for each in result.cases]
    assert (result.passed, result.suite.left_out) == (len(cases), {})
    changed = {
        name
        for case in cases
        for name, value in case.sampler.items()
        if name in OPTIONS and value != OPTIONS[name].default
    }
    assert changed == set(OPTIONS)
    for is_whole in (False, True):
        types = {case.spec.logits.dtype for case in cases if case.always_dense == is_whole}
        assert types == set(LOGIT_TYPES)


def test_a_vocabulary_with_no_ascii_loses_only_the_cases_that_it_cannot_spell():
    result = conform(StandInBoard.holding(greek(), BOARD.limits), greek())
    assert result.passed == len(result.cases)
    calls = (f"a tool call with keys in {order} order" for order in ("schema", "any"))
    unspelled = ("characters of several bytes", "a JSON schema", *calls)
    assert list(result.suite.left_out) == [f"grammar: {name}" for name in unspelled]


def test_a_vocabulary_with_few_characters_still_gets_the_gbnf_cases():
    texts = ["▁", *"ACGT", "AC", "GT"]
    source = Source(Kind.SPM, texts, [Attribute.NORMAL] * len(texts), scores=[0.0] * len(texts))
    bases = tokmote.Vocab(write_image(source))
    names = ["literals and choices", "counted repeats", "forced text and confidence", "a trigger"]
    board = StandInBoard.holding(bases, BOARD.limits)
    result = conform(board, bases, *(f"grammar: {name}" for name in names))
    assert (result.passed, result.suite.left_out) == (len(names), {})


def test_the_least_limits_still_get_a_rounding_case_and_a_reason_for_the_rest():
    result = conform(StandInBoard.holding(vocabs.toy(), LEAST_LIMITS), vocabs.toy())
    assert result.passed == len(result.cases)
    assert result.cases[0].case.spec.name == "rounding: soft cap"
    left_out = result.suite.left_out
    assert "top_k is 2, over the limit of stand-in" in left_out["sampler: top-p"]
    assert "more than the 0 bytes" in left_out["sampler: penalties"]
    assert "has room for 0 in RAM" in left_out["grammar: nesting"]


def test_the_largest_vocabulary_in_the_smallest_frames_takes_under_three_minutes():
    vocab = vocabs.real("gemma-4")
    board = StandInBoard.holding(vocab, BOARD.limits._replace(frame_size=256))
    result = conform(board, vocab)
    assert result.passed == len(result.cases)
    assert THREE_MINUTES / 2 < board.port.wire_bytes < THREE_MINUTES
    assert all(name.startswith("whole row") for name in result.suite.left_out)
    assert "whole row: float32" not in result.suite.left_out


def test_on_a_port_it_needs_the_boards_vocabulary_and_reports_what_is_left_out(
    tmp_path, run_with_model
):
    vocabs.toy().save(tmp_path / "mine.tkv")
    outputs = ["--json", "--junit", "out.xml", "--report", "out.md", "--case", "sampler: [Xt]*"]
    with board_on_a_port(bytes(vocabs.toy()), "microbit") as url:
        wrong = run_with_model(None, "replay", "conformance", "--on", url, status=2)
        right = run_with_model(
            None, "replay", "conformance", "--on", url, "--vocab", "mine.tkv", *outputs
        )
    assert "the vocabulary that the board holds. Name that one with --vocab" in wrong.err
    assert re.search(r"[\d,]+ bytes, which take \d+ seconds at 115200 baud", right.err)
    assert "more than once" not in right.err  # the total has counted those rows
    report = json.loads(right.out)
    ((name, reason),) = report["suites"][0]["left_out"].items()
    assert (name, report["failed"], "1,536 bytes" in reason) == ("sampler: XTC", 0, True)
    skipped = ElementTree.parse(tmp_path / "out.xml").find(".//testcase[skipped]")
    assert skipped.get("name") == name
    assert f"| conformance | {name} | {reason[:30]}" in (tmp_path / "out.md").read_text()


def test_no_other_packing_is_sought_for_a_board_with_another_count_of_tokens(monkeypatch):
    """The search packs the vocabulary again, and for a sample it may ask the Hub."""
    board = StandInBoard.holding(greek(), BOARD.limits)
    monkeypatch.setattr(plan, "find_packing", lambda *_: pytest.fail("It was sought."))
    with pytest.raises(InputError, match="Name that one with --vocab"):
        plan.draft_on(Pass(board, False), None)


def test_a_folder_of_suites_with_its_name_still_runs(tmp_path, run_with_model):
    (tmp_path / "conformance").mkdir()
    suite = f"version = 1\nvocab = '{BUNDLED}/vocabs/small.json'\n[[case]]\nname = 'a'\ntext = 'a'"
    (tmp_path / "conformance" / "mine.toml").write_text(suite)
    assert "1/1 passed" in run_with_model(None, "replay", "conformance", "--on", "host").out
