"""The C library built for this machine, as cffi sees it through the public headers."""

import functools
import re
import runpy
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tokmote.boards.board import FIRMWARE
from tokmote.support.errors import ProgramError
from tokmote.support.files import cached_file, fingerprint, replacing
from tokmote.support.programs import host_compiler, run_program
from tokmote.toolchain.build import build_reference

_INCLUDE = FIRMWARE / "include"

# cffi has the types of these built in, and cannot parse a C library's own versions of them.
_STANDARD_HEADERS = ("stdbool.h", "stddef.h", "stdint.h")

# The only directive that cffi takes is a macro that stands for a whole number.
_OTHER_DIRECTIVE = re.compile(r"^#(?!define TKM_\w+ (0x[0-9A-F]+|[0-9]+)u? *$).*", re.MULTILINE)


class Library(NamedTuple):
    ffi: Any  # makes and inspects C objects
    lib: Any  # has the functions, the enumerators and the whole-number macros


def _preprocess(headers: list[Path]) -> str:
    compiler, *flags = host_compiler()
    with tempfile.TemporaryDirectory() as folder:
        for name in _STANDARD_HEADERS:
            Path(folder, name).touch()
        source = Path(folder, "headers.c")
        source.write_text("".join(f'#include "tokmote/{header.name}"\n' for header in headers))
        flags += ["-E", "-P", "-dD", f"-I{folder}", f"-I{_INCLUDE}", str(source)]
        return _OTHER_DIRECTIVE.sub("", run_program(compiler, flags))


def _load_declarations(folder: Path) -> Any:
    """Return cffi's parsed form of the public headers. Parsing is slow, so `folder` caches it."""
    import cffi.recompiler  # only a program that loads the library pays for this

    headers = sorted(_INCLUDE.glob("tokmote/*.h"))
    module = folder / f"headers_{fingerprint(headers, cffi.__version__)}.py"

    def write(path: Path) -> None:
        parser = cffi.FFI()
        parser.cdef(_preprocess(headers))
        with replacing(path) as draft:
            cffi.recompiler.make_py_source(parser, path.stem, str(draft))

    return runpy.run_path(str(cached_file(module, write)))["ffi"]


@functools.cache
def load_library() -> Library:
    """Load the core and the server, compiling them if they are not in the cache."""
    path = build_reference()
    ffi = _load_declarations(path.parent)
    try:
        return Library(ffi, ffi.dlopen(str(path)))
    except OSError as error:
        raise ProgramError(
            f"Cannot load the host reference: {error}. Delete {path.parent}, and check that $CC "
            "builds for this machine."
        ) from error
