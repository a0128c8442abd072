"""Finds and runs the programs that tokmote needs."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence

from tokmote.support.errors import InputError, ProgramError

_DEBIAN_PACKAGES = {
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "arm-none-eabi-ld": "binutils-arm-none-eabi",
    "arm-none-eabi-objdump": "binutils-arm-none-eabi",
    "cc": "gcc",
    "node": "nodejs",
    "qemu-system-riscv32": "qemu-system-misc",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf",
    "riscv64-unknown-elf-ld": "binutils-riscv64-unknown-elf",
    "riscv64-unknown-elf-objdump": "binutils-riscv64-unknown-elf",
}


def how_to_install(name: str) -> str:
    """Return the end of a sentence that says how to get the program."""
    if " " in name:
        return "correct the command, or install the programs that it names"
    if name == "pyocd":
        return "with pip: pip install pyocd"
    return f"on Debian or Ubuntu: apt install {_DEBIAN_PACKAGES.get(name, name)}"


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise ProgramError(f"{name} is not on the PATH. Install it; {how_to_install(name)}")
    return path


def host_compiler() -> list[str]:
    """Return the command that compiles for this machine: the words of $CC, or else cc."""
    try:
        return shlex.split(os.environ.get("CC", "")) or ["cc"]
    except ValueError as error:
        raise InputError(
            f"$CC is {os.environ['CC']!r}, which is not a command: {error}. Correct it or unset it."
        ) from None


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
