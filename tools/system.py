"""Runs commands, and installs the system packages that are missing. Standard library only."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]

OPT_OUT = "TOKMOTE_NO_APT"
_TOOLCHAIN_FAILURE = 3

# The Debian package of each program that a task can ask for.
_PACKAGES = {
    "arduino-builder": "arduino-builder",
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "c++": "g++",
    "cc": "build-essential",
    "clang": "clang",
    "clang-format": "clang-format",
    "clang-tidy": "clang-tidy",
    "cmake": "cmake",
    "dfu-util": "dfu-util",
    "git": "git",
    "llvm-cov": "llvm",
    "node": "nodejs",
    "npm": "npm",
    "openocd": "openocd",
    "qemu-system-arm": "qemu-system-arm",
    "qemu-system-riscv32": "qemu-system-misc",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf",
    "xtensa-lx106-elf-gcc": "gcc-xtensa-lx106",
}


def test_files(names: Iterable[str]) -> list[Path]:
    """Return the file test_NAME.py for each name, relative to the repository."""
    return [next(ROOT.glob(f"tests/**/test_{name}.py")).relative_to(ROOT) for name in names]


def announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def give_up(message: str) -> NoReturn:
    announce(message)
    sys.exit(_TOOLCHAIN_FAILURE)


def run(*command: object) -> None:
    """Run a command in the repository, with no shell. If it fails, exit with its status."""
    status = subprocess.call([str(word) for word in command], cwd=ROOT)
    if status != 0:
        sys.exit(status)


def run_quietly(*command: object) -> None:
    """Run a set-up command, and show its output only if it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        output = result.stdout.decode(errors="replace")[-4000:]
        give_up(f"{output}\nThis failed: {shlex.join(words)}\nFix what it reports, and try again.")


def install_packages(*packages: str) -> None:
    names = " ".join(packages)
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if os.environ.get(OPT_OUT) or not all(map(shutil.which, ["apt-get", *sudo])):
        give_up(f"Missing system packages, by their Debian names: {names}. Install them first.")
    announce(f"Installing with {' '.join([*sudo, 'apt-get'])}: {names} ({OPT_OUT}=1 prevents this)")
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
    run_quietly(*apt, "update")
    run_quietly(
        *apt, "-o", "DPkg::Lock::Timeout=120", "install", "--no-install-recommends", *packages
    )


def require_programs(*programs: str) -> None:
    """Install any of the programs that is missing. $CC, if it is set, stands in for cc."""
    needed = [name for name in programs if not (name == "cc" and os.environ.get("CC"))]
    if missing := [_PACKAGES[name] for name in needed if shutil.which(name) is None]:
        install_packages(*missing)
