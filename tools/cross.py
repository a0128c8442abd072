"""Builds the host reference for other systems with ziglang, and checks what each library exports.

The flags are the product's own, for that system. Only the compiler's target is added.
"""

import os
from pathlib import Path
from unittest import mock

import lief

from tokmote.device.library import load_library
from tokmote.support import system
from tokmote.support.programs import zig_compiler
from tokmote.support.system import System
from tokmote.toolchain.build import build_reference
from tools.system import announce, give_up

TARGETS = {
    "aarch64-macos": System.MACOS,
    "x86_64-macos": System.MACOS,
    "x86_64-windows-gnu": System.WINDOWS,
}


def build_for(target: str) -> Path:
    compiler = zig_compiler() or give_up("ziglang is missing. Install tokmote's 'cc' extra.")
    with mock.patch.object(system, "current", return_value=TARGETS[target]):
        command = system.join_command([*compiler, "-target", target])
        with mock.patch.dict(os.environ, CC=command):
            return build_reference()


def public_functions() -> set[str]:
    """Return the names of the functions that cffi finds in the public headers."""
    ffi, lib = load_library()
    return {name for name in dir(lib) if isinstance(getattr(lib, name), ffi.CData)}


def exported_functions(library: Path) -> set[str]:
    lief.logging.disable()  # it remarks on tables that Zig leaves empty
    binary = lief.parse(library)
    assert isinstance(binary, lief.Binary)
    return {str(function.name).removeprefix("_") for function in binary.exported_functions}


def check_every_target() -> None:
    needed = public_functions()
    for target in TARGETS:
        announce(f"Building for {target}")
        library = build_for(target)
        if missing := needed - exported_functions(library):
            give_up(f"{library} does not export: {', '.join(sorted(missing))}")
        print(f"{target}: {library.name} exports all {len(needed)} public functions")
