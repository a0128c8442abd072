"""Says how to install each program that tokmote runs, on the system that it runs on."""

import re
from typing import NamedTuple

from tokmote.support import system
from tokmote.support.system import System

_CC_EXTRA = "with tokmote's 'cc' extra, as in: pip install \".[cc]\""
_MSYS2 = "in MSYS2: pacman -S mingw-w64-ucrt-x86_64-"


class _Package(NamedTuple):
    debian: str
    homebrew: str
    windows: str  # the whole advice, as no one package manager there has them all


_NODE_ON_WINDOWS = "with winget: winget install OpenJS.NodeJS.LTS"
_QEMU_ON_WINDOWS = "with winget: winget install SoftwareFreedomConservancy.QEMU"

# By a pattern for the names of the programs that each package holds.
_PACKAGES = {
    r"arm-none-eabi-\w+": _Package(
        "gcc-arm-none-eabi",
        "--cask gcc-arm-embedded",
        "with winget: winget install Arm.GnuArmEmbeddedToolchain",
    ),
    r"riscv64-unknown-elf-\w+": _Package(
        "gcc-riscv64-unknown-elf",
        "riscv-software-src/riscv/riscv-gnu-toolchain",
        f"{_MSYS2}riscv64-unknown-elf-gcc",
    ),
    "qemu-system-arm": _Package("qemu-system-arm", "qemu", _QEMU_ON_WINDOWS),
    "qemu-system-riscv32": _Package("qemu-system-misc", "qemu", _QEMU_ON_WINDOWS),
    "clang": _Package("clang", "llvm", "with winget: winget install LLVM.LLVM"),
    "dfu-util": _Package("dfu-util", "dfu-util", f"{_MSYS2}dfu-util"),
    "node": _Package("nodejs", "node", _NODE_ON_WINDOWS),
    "npm": _Package("npm", "node", _NODE_ON_WINDOWS),
    "openocd": _Package("openocd", "open-ocd", f"{_MSYS2}openocd"),
}

_HOST_COMPILERS = {
    System.LINUX: f"{_CC_EXTRA}; or on Debian or Ubuntu: apt install gcc",
    System.MACOS: f"{_CC_EXTRA}; or with Apple's tools: xcode-select --install",
    System.WINDOWS: _CC_EXTRA,
}


def how_to_install(name: str) -> str:
    """Return the end of a sentence that says how to get the program."""
    if name == "cc":
        return _HOST_COMPILERS[system.current()]
    if name == "pyocd":
        return "with pip: pip install pyocd"
    for pattern, package in _PACKAGES.items():
        if re.fullmatch(pattern, name):
            return {
                System.LINUX: f"on Debian or Ubuntu: apt install {package.debian}",
                System.MACOS: f"with Homebrew: brew install {package.homebrew}",
                System.WINDOWS: f"{package.windows}; then add its folder to the PATH",
            }[system.current()]
    return "check the name, and put the program's folder on the PATH"
