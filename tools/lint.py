"""The static checks."""

import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tokmote
from tokmote.assistant.file import read_assistant
from tokmote.assistant.image import compile_assistant
from tokmote.assistant.script import Script
from tokmote.boards.board import DEFAULT_BOARD, FIRMWARE, Board, board_names, load_board
from tokmote.codegen.images import image_files
from tokmote.support.errors import Error
from tokmote.support.files import cache_folder, fingerprint, write_bytes
from tokmote.support.programs import host_compiler, run_program
from tokmote.toolchain.build import (
    COMMON_FLAGS,
    Link,
    board_flags,
    firmware_sources,
    library_sources,
    server_sources,
)
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import Compiler, Toolchain
from tools import demo_build
from tools.system import ROOT, give_up, run

_GENERATED = ROOT / "build" / "lint"
_DEMO_EXPORT = _GENERATED / "demo"
_STAND_IN_SDKS = sorted(ROOT.glob("tests/packages/stand_ins/*/include"))
_BUILT_IN_PLACE = {"build", ".pio", "vocab.c"}  # what an example for an SDK gains when it is tried
_STRICT_FLAGS = (
    *COMMON_FLAGS,
    *("-Wconversion", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Wmissing-prototypes"),
    *("-Wvla", "-Wstrict-aliasing=2", "-Werror", f"-I{FIRMWARE / 'include'}"),
)


def c_files(pattern: str = "*.[ch]") -> list[Path]:
    return sorted(
        path
        for top in ("examples", "firmware", "host", "tests")
        for path in (ROOT / top).rglob(pattern)
        if not _BUILT_IN_PLACE.intersection(path.relative_to(ROOT).parts)
    )


def check_python() -> None:
    run(sys.executable, "-m", "ruff", "format", "--check")
    run(sys.executable, "-m", "ruff", "check")
    run(sys.executable, "-m", "mypy", "--cache-dir", cache_folder() / "mypy")


def _boards_by_source() -> dict[Path, Board | None]:
    """Return every C file, with a board to compile it for, or None to compile it for the host."""
    found: dict[Path, Board | None] = dict.fromkeys(c_files("*.c"))
    for folder in (
        ROOT / "tests" / "firmware",
        ROOT / "host" / "tokmote" / "toolchain",
        ROOT / "examples" / "replay_server",
        ROOT / "examples" / "thermostat",
        ROOT / "examples" / "tool_call",
        demo_build.SOURCES,
    ):
        found |= dict.fromkeys(folder.glob("*.c"), load_board(DEFAULT_BOARD))
    found[demo_build.SOURCES / "port_host.c"] = None
    found[ROOT / "host" / "tokmote" / "bench" / "chip_program.c"] = load_board(DEFAULT_BOARD)
    for board in map(load_board, board_names()):
        found |= {source: board for link in Link for source in firmware_sources(board, link)}
    return found


def _write_stand_in_headers() -> None:
    """Write the headers that only an export has, because the examples include them."""
    vocab = tokmote.pack(ROOT / "replay" / "vocabs" / "small.json")
    grammar = tokmote.Grammar.from_gbnf('root ::= "a"', vocab)
    file = read_assistant(ROOT / "examples" / "thermostat" / "assistant.toml")
    template = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    assistant = compile_assistant(Script(file, template, vocab))
    for name, text in image_files(vocab, {"grammar_tools": bytes(grammar)}, assistant).items():
        if name.endswith(".h"):
            write_bytes(_GENERATED / name.removeprefix("include/"), text.encode())


def _flags(board: Board | None, compiler: Compiler) -> list[str]:
    if board is None:
        return [*_STRICT_FLAGS, "-Os", *(f"-isystem{folder}" for folder in _STAND_IN_SDKS)]
    own = Toolchain(compiler).compile_flags(board)
    return [*_STRICT_FLAGS, *own, *board_flags(board), "-DBOARD_BUILD_ID=0u", f"-I{_GENERATED}"]


@functools.cache
def _builder(*compiler: str) -> Builder:
    return Builder(compiler, [ROOT])


@functools.cache
def _tidy_version() -> str:
    return run_program("clang-tidy", ["--version"])


def _check_c_file(source: Path, board: Board | None) -> None:
    """Compile a file with strict warnings, and run clang-tidy on it.

    clang-tidy is slow, so a pass is remembered until the file, a header or a setting changes.
    """
    compiler = host_compiler() if board is None else [board.compiler]
    first = [f"-I{_DEMO_EXPORT / 'include'}"] if source.parent == demo_build.SOURCES else []
    try:
        (compiled,) = _builder(*compiler).compile([source], [*first, *_flags(board, Compiler.GCC)])
    except Error as error:
        give_up(str(error))
    clang_flags = [*first, *_flags(board, Compiler.CLANG), "-fno-caret-diagnostics"]
    settings = (flag.replace(str(ROOT), "") for flag in clang_flags)
    key = fingerprint([ROOT / ".clang-tidy"], compiled.digest, _tidy_version(), *settings)
    if not (passed := cache_folder() / "lint" / key).exists():
        run("clang-tidy", "--quiet", source, "--", *clang_flags)
        write_bytes(passed, b"")


def check_c() -> None:
    run("clang-format", "--dry-run", "--Werror", *c_files())
    for option in ("-DTOKMOTE_GREEDY_ONLY=0", "-DTOKMOTE_GREEDY_ONLY=1"):
        flags = [*_STRICT_FLAGS, option, "-fsyntax-only"]
        run(*host_compiler(), *flags, *library_sources(), *server_sources())
    _write_stand_in_headers()
    demo_build.export(_DEMO_EXPORT)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = [pool.submit(_check_c_file, *job) for job in _boards_by_source().items()]
    for check in checks:
        check.result()
