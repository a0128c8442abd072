"""Measures how much of the C core the tests reach, in the host's builds of it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tokmote.boards.board import FIRMWARE
from tokmote.toolchain.build import build_reference
from tools import fuzz
from tools.system import give_up, run, test_files

GOALS = {"lines": 95, "branches": 90}

_FLAGS = ("-fprofile-instr-generate", "-fcoverage-mapping")
_TESTS = (
    *("c_arguments", "grammar_limits", "known_faults", "logit_types", "protocol", "sampler_rows"),
    *("sampler_stages", "stored_files", "tokenizer_streaming", "triggers", "turns", "vocab_json"),
    *("names", "public_server", "tables"),
    *("call_reader", "typed_turns", "session", "loop", "confidence", "forced_text", "key_order"),
    *("member_counts", "sieve", "sampler_shortcuts", "whole_row_passes", "long_runs"),
    *("nfc_and_added_tokens", "sentencepiece_options", "compact_images", "trusted_open"),
)


def measure_coverage() -> dict[str, float]:
    """Return the percentage reached, for each of GOALS. Fuzzers run as briefly as in the tests."""
    with tempfile.TemporaryDirectory(prefix="tokmote-") as name:
        folder = Path(name)
        os.environ["CC"] = " ".join(["clang", *_FLAGS])
        os.environ["LLVM_PROFILE_FILE"] = str(folder / "%m.profraw")
        run(sys.executable, "-m", "pytest", "-q", *test_files(_TESTS))
        for fuzzer in fuzz.NAMES:
            program = fuzz.build(fuzzer, ("-O1", "-fsanitize=fuzzer-no-link", *_FLAGS))
            if finding := fuzz.run_fuzzer(program, fuzz.BRIEFLY):
                give_up(finding)
        merged = folder / "merged"
        run("llvm-profdata", "merge", "-o", merged, *folder.glob("*.profraw"))
        subject = [str(build_reference()), f"-instr-profile={merged}", str(FIRMWARE / "core")]
        run("llvm-cov", "report", "-show-region-summary=false", *subject)
        summary = subprocess.check_output(["llvm-cov", "export", "-summary-only", *subject])
    totals = json.loads(summary)["data"][0]["totals"]
    return {kind: totals[kind]["percent"] for kind in GOALS}
