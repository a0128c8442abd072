"""Finds and runs the programs that tokmote needs."""

import importlib.util
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from tokmote.support import system
from tokmote.support.errors import InputError, ProgramError
from tokmote.support.installing import how_to_install
from tokmote.support.system import System

# Asks a compiler for its version. Without -E, Zig's for macOS also empties ./a.o, or creates it.
VERSION_FLAGS = ("--version", "-E")

_APPLE_STUB = "/usr/bin/cc"  # without Apple's tools it only opens a window that offers them
_MINGW_TARGETS = {"win-amd64": "x86_64-w64-", "win-arm64": "aarch64-w64-"}


def find_program(name: str) -> str:
    """Return the program's path, or raise a ProgramError that says how to install it."""
    path = shutil.which(name)
    if path is None:
        raise ProgramError(f"{name} is not on the PATH. Install it; {how_to_install(name)}")
    return path


def run_program(name: str, arguments: Sequence[str]) -> str:
    """Return the program's output, or raise a ProgramError that quotes its complaint."""
    result = subprocess.run(
        [find_program(name), *arguments],
        stdin=subprocess.DEVNULL,
        env={**os.environ, "LC_ALL": "C"},  # some messages are parsed
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise ProgramError(f"{name} failed. Fix what it reports:\n{result.stderr.strip()[-4000:]}")
    return result.stdout


def try_program(name: str, arguments: Sequence[str]) -> str | None:
    """Return the program's output, or None if it is missing or fails."""
    try:
        return run_program(name, arguments)
    except ProgramError:
        return None


def _system_compiler() -> list[str] | None:
    """Return the system's own compiler, if it can build a library that this Python can load."""
    if system.is_windows():  # a gcc there may as well be Cygwin's, or for 32 bits
        wanted = _MINGW_TARGETS.get(sysconfig.get_platform())
        target = try_program("gcc", ["-dumpmachine"]) or ""
        return ["gcc"] if wanted and target.startswith(wanted) else None
    path = shutil.which("cc")
    if system.current() == System.MACOS and path == _APPLE_STUB:
        return ["cc"] if try_program("xcode-select", ["--print-path"]) else None
    return ["cc"] if path else None


def zig_compiler() -> list[str] | None:
    """Return the C compiler of the package ziglang, if the extra `cc` has installed it."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        return None
    program = next(Path(spec.origin).parent.glob("zig.exe"), Path(spec.origin).with_name("zig"))
    # Zig builds for this very processor by default, but a cache may serve other machines.
    return [str(program), "cc", "-mcpu=baseline"]


def host_compiler() -> list[str]:
    """Return the command that compiles for this machine: $CC, the system's own, or ziglang's."""
    try:
        chosen = system.split_command(os.environ.get("CC", ""))
    except ValueError as error:
        raise InputError(
            f"$CC is {os.environ['CC']!r}, which is not a command: {error}. Correct it or unset it."
        ) from None
    if compiler := chosen or _system_compiler() or zig_compiler():
        return compiler
    raise ProgramError(
        "This runs tokmote's C library on this machine, and there is no C compiler to build it. "
        f"Install one {how_to_install('cc')}"
    )
