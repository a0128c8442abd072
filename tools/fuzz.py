"""Builds and runs the fuzzers in tests/fuzz/, under the address and behaviour sanitizers."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokmote.boards.board import FIRMWARE
from tokmote.support.files import cache_folder, write_bytes
from tokmote.toolchain.build import COMMON_FLAGS, library_sources, server_sources
from tokmote.toolchain.cache import Builder
from tools.fuzz_inputs import make_inputs
from tools.system import ROOT, announce

FUZZERS = ROOT / "tests" / "fuzz"
FINDINGS = ROOT / "build" / "fuzz-findings"
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in FUZZERS.glob("fuzz_*.c"))

SANITIZED = ("-O1", "-fsanitize=address,undefined,fuzzer-no-link", "-fno-sanitize-recover=all")
BRIEFLY = ("-seed=1", "-runs=8000")

_SECONDS_FOR_ONE_INPUT = 10


def build(name: str, flags: Sequence[str] = SANITIZED) -> Path:
    """Return the path of the fuzzer's program."""
    common = [f"-I{FIRMWARE / 'include'}", *COMMON_FLAGS, "-g", *flags]
    shared = [*library_sources(), *server_sources()]
    shared += [path for path in sorted(FUZZERS.glob("*.c")) if not path.stem.startswith("fuzz_")]
    builder = Builder(["clang"], [ROOT])
    objects = builder.compile([FUZZERS / f"fuzz_{name}.c", *shared], common)
    return builder.link(objects, [*common, "-fsanitize=fuzzer"], name).path


def run_fuzzer(program: Path, options: Sequence[str], corpus: Path | None = None) -> str:
    """Run a fuzzer, and return its report of a finding or "". It keeps new inputs in `corpus`."""
    fixtures, seeds = make_inputs()
    FINDINGS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tokmote-") as name:
        folder = Path(name)
        inputs = {f"seeds/{number}": seed for number, seed in enumerate(seeds[program.name])}
        for file, data in (fixtures | inputs).items():
            write_bytes(folder / file, data)
        command = [
            str(program),
            *([str(corpus)] if corpus else []),
            "seeds",
            *options,
            "-detect_leaks=0",
            f"-timeout={_SECONDS_FOR_ONE_INPUT}",
            f"-artifact_prefix={FINDINGS}/{program.name}-",
        ]
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
    report = [line for line in result.stderr.splitlines() if not line.startswith(("#", '"'))]
    announce(f"{program.name}: {report[-1]}")
    return "\n".join(report[-60:]) if result.returncode else ""


def fuzz(names: Sequence[str], seconds: int) -> list[str]:
    """Run each fuzzer for `seconds`, and return the reports of their findings."""

    def run(program: Path) -> str:
        corpus = cache_folder() / "fuzz" / program.name
        corpus.mkdir(parents=True, exist_ok=True)
        return run_fuzzer(program, [f"-max_total_time={seconds}"], corpus)

    programs = list(map(build, names))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(run, programs)))
