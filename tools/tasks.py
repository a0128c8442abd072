"""The invoke tasks. Each sets up what it needs. Make passes its variables in the environment."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from invoke.context import Context
from invoke.tasks import task

from tokmote.bench.parts import Part
from tokmote.boards import rp2040js
from tokmote.boards.board import DEFAULT_BOARD, load_board
from tokmote.boards.flashing import Flasher, choose_flasher
from tokmote.replay.cases import BUNDLED, find_suites
from tokmote.sources.downloads import llama_cpp_data
from tokmote.sources.resolver import resolve
from tokmote.support.errors import Error
from tokmote.support.programs import run_program
from tools import bench as benchmarks
from tools import coverage, demo, demo_figures, fuzz, matrix, mutants, tables
from tools import lint as checks
from tools.environment import PYTHON, VENV, pip, require_extra
from tools.llama_build import require_llama_cpp
from tools.packers import require_packers
from tools.pytorch import require_torch
from tools.system import announce, give_up, install_packages, require_programs, run

_EMULATION = ("cc", "arm-none-eabi-gcc", "qemu-system-arm")
_EVERY_BOARD = (*_EMULATION, "riscv64-unknown-elf-gcc", "qemu-system-riscv32", "clang")
_ROOM_FOR_LLAMA_SPM = 512 * 1024
_FASTEST_PEER = "tokenizers==1.0.0"


def _make_variable(name: str) -> str:
    """Return a variable from make's command line, or "".

    The Makefile adds a prefix, because names such as PORT are often set for other programs.
    """
    return os.environ.get(f"TOKMOTE_MAKE_{name}", "")


def _is_set(name: str) -> bool:
    return _make_variable(name) not in ("", "0")


@contextlib.contextmanager
def _exiting_on_error(prefix: str = "") -> Iterator[None]:
    """Print the message of a tokmote error, and exit with its status."""
    try:
        yield
    except Error as error:
        announce(f"{prefix}{error}")
        sys.exit(error.exit_code)


def _require_transformers() -> None:
    require_torch()
    require_extra("transformers")


def _require_sanitizers() -> None:
    require_programs("cc", "clang")
    runtime = Path(run_program("clang", ["--print-runtime-dir"]).strip())
    if not any(runtime.glob("libclang_rt.fuzzer*")):
        install_packages("libclang-rt-dev")


def _require_arm_libc_headers() -> None:
    """Install a libc's headers, which Debian's compiler lacks. Some tests use one, as SDKs do."""
    try:
        run_program("arm-none-eabi-gcc", ["-E", "-include", "string.h", "-xc", os.devnull])
    except Error:
        install_packages("libnewlib-dev")


def _require_rp2040js() -> None:
    require_programs("node", *([] if rp2040js.is_installed() else ["npm"]))
    try:
        rp2040js.library()
    except Error as error:
        give_up(str(error))


def _require_every_board() -> None:
    require_programs(*_EVERY_BOARD)
    _require_rp2040js()


def _require_engine_for(model: str) -> None:
    with _exiting_on_error("MODEL: "):
        is_gguf = resolve(model).is_gguf()
    if is_gguf:
        require_llama_cpp()
    else:
        _require_transformers()


@task
def replay(_: Context, suites: str = "", report: str = "") -> None:
    """Replay bundled suites under QEMU or, with PORT set, on a serial port."""
    options = ["--report", report] if report else []
    if model := _make_variable("MODEL"):
        options.append(f"--model={model}")
        _require_engine_for(model)
    if port := _make_variable("PORT"):
        options += [
            f"--on={port}",
            *([f"--baud={baud}"] if (baud := _make_variable("BAUD")) else []),
        ]
    if _is_set("DENSE"):
        options.append("--dense")
    require_programs(*(["cc"] if port else _EMULATION))
    if port == "emulator:pico":
        require_programs("arm-none-eabi-gcc")
        _require_rp2040js()
    run(sys.executable, "-m", "tokmote", "replay", *suites.split(), *options)


@task(name="demo")
def run_demo(_: Context) -> None:
    """Run the tiny assistant on an emulated BOARD, for the sentence ASK or else for each typed."""
    require_programs(*_EMULATION)
    with _exiting_on_error():
        board = load_board(_make_variable("BOARD") or DEFAULT_BOARD)
        if board.is_rp2040:
            _require_rp2040js()
        demo.run(board, os.environ.get("TOKMOTE_MAKE_ASK"))


@task(name="demo-figures")
def measure_demo(_: Context) -> None:
    """Rewrite the tiny assistant's accuracy, memory and instructions in the manual."""
    require_programs(*_EMULATION)
    demo_figures.update()


@task
def flash(_: Context) -> None:
    """Build the firmware for BOARD, and write it with VOCAB or else a sample vocabulary."""
    name = _make_variable("BOARD")
    with _exiting_on_error("BOARD: "):
        board = load_board(name)
    roomy = board.images_size >= _ROOM_FOR_LLAMA_SPM
    sample = "llama-spm" if roomy else BUNDLED / "vocabs" / "small.json"
    options = [f"--board={name}", f"--vocab={_make_variable('VOCAB') or sample}"]
    passed_on = {"GRAMMAR": "grammar", "TOOL": "tool", "DRIVE": "drive", "PORT": "on"}
    for variable, option in passed_on.items():
        if value := _make_variable(variable):
            options.append(f"--{option}={value}")
    if board.compiler in _EVERY_BOARD:
        require_programs(board.compiler)
    tool = _make_variable("TOOL") or choose_flasher(board, None)
    if _is_set("DRY_RUN"):
        options.append("--dry-run")
    elif tool == Flasher.PYOCD:
        require_extra("pyocd")
    elif tool in list(Flasher):
        require_programs(str(tool))
    os.environ["PATH"] += f"{os.pathsep}{PYTHON.parent}"
    run(sys.executable, "-m", "tokmote", "flash", *options)


@task
def lint(_: Context) -> None:
    """Run the formatters' checks, the linters, mypy and the compilers' warnings."""
    require_programs(
        "cc", "arm-none-eabi-gcc", "riscv64-unknown-elf-gcc", "clang-format", "clang-tidy"
    )
    require_extra("test")
    checks.check_python()
    checks.check_c()


@task(name="format")
def reformat(_: Context) -> None:
    """Format the Python and the C."""
    require_programs("clang-format")
    require_extra("test")
    run(sys.executable, "-m", "ruff", "format")
    run("clang-format", "-i", *checks.c_files())


def _require_test_tools() -> None:
    _require_every_board()
    require_programs("c++", "cmake", "git", "openocd", "dfu-util")
    require_programs("arduino-builder", "xtensa-lx106-elf-gcc")
    require_packers()
    _require_sanitizers()
    _require_arm_libc_headers()
    require_extra("test")
    require_llama_cpp()
    llama_cpp_data()


@task
def boards(_: Context) -> None:
    """Replay the suites on every board and compiler. FULL=1 cuts none of them short."""
    _require_every_board()
    matrix.run_matrix(full=_is_set("FULL"))


@task(pre=[lint])
def test(_: Context) -> None:
    """Run the static checks and every test."""
    _require_test_tools()
    _require_transformers()
    # The tests start Python hundreds of times, and some machines tell it to save no bytecode.
    run(sys.executable, "-m", "compileall", "-q", "host", "tools")
    run(sys.executable, "-m", "pytest", "--numprocesses=auto", "--dist=worksteal")


@task(name="cross-build")
def cross_build(_: Context) -> None:
    """Build the host reference for Windows and macOS, and check what each library exports."""
    require_programs("cc")
    require_extra("test")
    from tools import cross

    cross.check_every_target()


@task(name="fuzz")
def run_fuzzers(_: Context) -> None:
    """Run each fuzzer, or the one that FUZZER names, for SECONDS (600)."""
    _require_sanitizers()
    name, seconds = _make_variable("FUZZER"), _make_variable("SECONDS") or "600"
    if name not in ("", *fuzz.NAMES) or not seconds.isdecimal() or int(seconds) == 0:
        give_up(f"Give SECONDS a whole number from 1, and FUZZER one of: {', '.join(fuzz.NAMES)}.")
    if findings := fuzz.fuzz([name] if name else fuzz.NAMES, int(seconds)):
        sys.exit("\n\n".join(findings))


@task(name="coverage")
def check_coverage(_: Context) -> None:
    """Measure the share of the C core's lines and branches that the tests reach."""
    _require_test_tools()
    require_programs("llvm-cov")
    reached = coverage.measure_coverage()
    print(", ".join(f"{kind} {share:.1f}%" for kind, share in reached.items()))
    if any(reached[kind] < goal for kind, goal in coverage.GOALS.items()):
        sys.exit(f"That is short of {coverage.GOALS}.")


@task(name="mutants")
def check_mutants(_: Context) -> None:
    """Check that the tests catch each fault in tools/mutants.toml."""
    _require_test_tools()
    missed, planted = mutants.count_survivors()
    print(f"{planted - missed}/{planted} faults caught")
    sys.exit(missed > 0)


@task
def bench(_: Context) -> None:
    """Run the benchmark, or its PARTS, and rewrite its figures in the manual and the record."""
    parts = _make_variable("PARTS").split() or list(Part)
    if not set(parts) <= set(Part):
        give_up(f"Give PARTS some of: {' '.join(Part)}.")
    _require_every_board()
    if Part.HOST in parts:
        require_llama_cpp()
        require_extra("bench")
        # Beside the environment and not in it, because transformers needs an older release.
        folder = VENV / "fastest-peer"
        pip("install", "--no-deps", "--upgrade", "--target", folder, _FASTEST_PEER)
        sys.path.insert(0, str(folder))
    benchmarks.update(list(map(Part, parts)))


@task(name="tables")
def update_tables(_: Context) -> None:
    """Rewrite the manual's tables of limits and sizes."""
    require_programs("cc", "arm-none-eabi-gcc", "riscv64-unknown-elf-gcc")
    tables.update()


@task
def accuracy(_: Context) -> None:
    """Measure the thermostat example with three models, and rewrite its figures in the manual."""
    require_programs("cc")
    _require_transformers()
    from tools import accuracy as measurement

    measurement.update()


@task
def expected_ids(_: Context) -> None:
    """Store llama.cpp's ids in the suite that SUITE names, or in every bundled one."""
    require_programs("cc")
    require_extra("test")
    require_llama_cpp()
    from tools import suites

    for path in find_suites(_make_variable("SUITE") or str(BUNDLED)):
        suites.write_expected_ids(path)


@task(post=[expected_ids])
def record_traces(_: Context) -> None:
    """Record the bundled traces again, from Granite, SmolLM2 and SmolVLM2."""
    require_programs("cc")
    _require_transformers()
    require_extra("test")
    from tools import suites

    suites.record_traces()
