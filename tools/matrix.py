"""Replays the bundled suites on every board, with each compiler."""

import collections
import functools
import itertools
import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from tokmote.boards.board import board_names, load_board
from tokmote.device.target import Place, Target
from tokmote.replay.cases import BUNDLED, Suite, bundled_names, load_suite
from tokmote.replay.play import Transcript
from tokmote.replay.runner import Pass, run_suite
from tokmote.support.display import markdown_table
from tokmote.support.errors import MismatchError
from tokmote.support.files import read_text, write_bytes
from tokmote.toolchain.build import Link, build_firmware
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN, Compiler, Level, Toolchain
from tools.system import ROOT, announce

REPORT = ROOT / "TEST_REPORT.md"
HEADING = "## Boards"

_UART_SUITE = "small"
_NORMALIZING = ("tokenizer-nfc", "tokenizer-spaces")
_FOR_EVERY_COMPILER = (
    "sampler",
    "small",
    "tokenizer-bpe",
    *_NORMALIZING,
    "tokenizer-spm",
    "whole-row",
)
_DENSE_STEPS_WITHOUT_FPU = 8

# The only suites that fit in each small board's flash, and then how many cases of a suite are over
# a board's limits. Any other case that does not run is a fault.
_ONLY_ROOM_FOR = {
    "microbit": ("confidence", "small", *_NORMALIZING, "tools", "whole-row"),
    "pico": (
        "assistant",
        "confidence",
        "granite",
        "lazy",
        "llama3",
        "mtmd",
        "sampler",
        "small",
        "smollm2",
        "tokenizer-bpe",
        *_NORMALIZING,
        "tokenizer-spm",
        "tools",
        "whole-row",
    ),
    "stm32f405": (
        "assistant",
        "confidence",
        "lazy",
        "mtmd",
        "sampler",
        "small",
        "smollm2",
        *_NORMALIZING,
        "tokenizer-spm",
        "tools",
        "whole-row",
    ),
}
_CASES_OVER_LIMITS = {("hifive1", "lazy"): 1, ("hifive1", "sampler"): 1}


@dataclass(frozen=True)
class _Job:
    board: str
    toolchain: Toolchain
    link: Link
    suites: tuple[str, ...]
    full: bool

    @property
    def build(self) -> str:
        return f"{self.toolchain}, {'UART' if self.link == Link.UART else 'fast link'}"


@dataclass(frozen=True)
class _Outcome:
    cell: str
    failures: list[str]
    transcripts: dict[str, Transcript]  # of the cases that passed, by name


@functools.cache
def _suite(name: str) -> Suite:
    return load_suite(BUNDLED / f"{name}.toml")


def _run(job: _Job) -> dict[str, _Outcome]:
    board, outcomes = load_board(job.board), {}
    firmware = build_firmware(board, job.link, toolchain=job.toolchain)
    place = Place.EMULATOR if job.link == Link.UART else Place.QEMU
    target = Target(place, job.board, firmware=firmware)
    most = None if job.full or board.has_fpu else _DENSE_STEPS_WITHOUT_FPU
    passes = [Pass(target, dense=False), Pass(target, dense=True, max_steps=most)]
    for name in job.suites:
        result = run_suite(_suite(name), passes[:1] if target.is_slow and not job.full else passes)
        ran = result.suite.weight - result.skipped
        over = f", {result.skipped} over limits" if result.skipped else ""
        cell = "no room" if result.not_run else f"{result.passed}/{ran}{over}"
        announce(f"{job.board}, {job.build}, {name}: {cell} ({result.seconds:.0f} s)")
        passed = {c.case.spec.name: c.transcript for c in result.cases if c.transcript}
        failures = result.describe_failures()
        fits = name in _ONLY_ROOM_FOR.get(job.board, job.suites)
        if fits and result.skipped > _CASES_OVER_LIMITS.get((job.board, name), 0):
            failures.append(f"{name} no longer fits: {result.skipped} cases did not run")
        outcomes[name] = _Outcome(cell, failures, passed)
    return outcomes


def _jobs(full: bool) -> Iterator[_Job]:
    """Yield the jobs, with the longest first, so that the workers finish together."""
    everything = tuple(bundled_names())
    under_qemu = [name for name in board_names() if load_board(name).machine]
    uart_only = [name for name in board_names() if name not in under_qemu]
    others = [Toolchain(*choice) for choice in itertools.product(Compiler, Level)]
    others.remove(DEFAULT_TOOLCHAIN)
    for board in under_qemu:
        yield _Job(board, DEFAULT_TOOLCHAIN, Link.FAST, everything, full)
    for board in uart_only:
        yield _Job(board, DEFAULT_TOOLCHAIN, Link.UART, everything, full)
    for board, toolchain in itertools.product(under_qemu, others):
        yield _Job(board, toolchain, Link.FAST, everything if full else _FOR_EVERY_COMPILER, full)
    # rp2040js is slow, so a short run tries one suite with the build that differs most.
    suites, toolchains = (_FOR_EVERY_COMPILER, others) if full else ((_UART_SUITE,), others[-1:])
    for board, toolchain in itertools.product(uart_only, toolchains):
        yield _Job(board, toolchain, Link.UART, suites, full)
    for board in under_qemu:
        yield _Job(board, DEFAULT_TOOLCHAIN, Link.UART, (_UART_SUITE,), full)


def _faults(results: dict[_Job, dict[str, _Outcome]]) -> Iterator[str]:
    """Yield each failure, and each case on which two jobs disagree."""
    first: dict[tuple[str, str], tuple[_Job, Transcript]] = {}
    for job, outcomes in results.items():
        for suite, outcome in outcomes.items():
            yield from (f"{job.board}, {job.build}: {failure}" for failure in outcome.failures)
            for case, transcript in outcome.transcripts.items():
                other, expected = first.setdefault((suite, case), (job, transcript))
                if transcript != expected:
                    yield f"{suite}, '{case}': {job.board} and {other.board} give different results"


def _section(results: dict[_Job, dict[str, _Outcome]], faults: list[str], full: bool) -> str:
    cells: dict[tuple[str, str], dict[str, str]] = collections.defaultdict(dict)
    for job, outcomes in results.items():
        for suite, outcome in outcomes.items():
            cells[job.build, suite][job.board] = outcome.cell
    rows = ([*key, *(row.get(name, "") for name in board_names())] for key, row in cells.items())
    short = (
        f" With no FPU, the dense pass stops at {_DENSE_STEPS_WITHOUT_FPU} steps a suite."
        " A UART has only the sparse pass."
    )
    verdict = f"{len(faults)} faults" if faults else "All passed"
    method = (
        f"**{verdict}.** Generated by `make test-mcu-e2e-boards`. Every board was emulated. "
        "Each equals the host reference run at its own limits, and all give the same results. "
        "The Pico runs from its UF2 file under rp2040js, where it has only the UART."
    )
    method += "" if full else short
    return "\n\n".join([HEADING, method, markdown_table(["Build", "Suite", *board_names()], rows)])


def run_matrix(*, full: bool) -> None:
    for name in bundled_names():
        _suite(name)  # packs each vocabulary once, for the workers to inherit
    jobs = list(_jobs(full))
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        results = dict(zip(jobs, pool.map(_run, jobs), strict=True))
    faults = list(_faults(results))
    section = _section(results, faults, full)
    write_bytes(
        REPORT, f"{read_text(REPORT).partition(HEADING)[0].rstrip()}\n\n{section}\n".encode()
    )
    print(section, *faults, sep="\n")
    if faults:
        sys.exit(MismatchError.exit_code)
