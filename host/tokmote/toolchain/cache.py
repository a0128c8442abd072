"""Compiles and links C through a cache that many runs and checkouts can share.

Each compile or link step has a key, made from all that is known before it runs: the compiler, the
arguments and the source. The step leaves a manifest under that key, which lists the files that it
read, as the compiler's dependency file or the linker's log names them. A later step reuses the
output if those files still have the same contents.

    manifests/KEY/DIGEST.json     DIGEST covers the key and the contents of the listed files
    objects/CHECKSUM/NAME         an output, named by its own checksum so that damage shows
    builds/ID-CHECKSUM/NAME       the same, for firmware that reports a build id

No entry is ever changed to other contents, so runs need no lock.
"""

import contextlib
import functools
import json
import locale
import os
import platform
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tokmote.support import system
from tokmote.support.files import cache_folder, checksum, fingerprint, replacing, write_bytes
from tokmote.support.programs import VERSION_FLAGS, run_program

_BUILD_ID_DIGITS = 8

# A path in a Make rule, and the escapes that GCC and Clang use in one.
_MAKE_WORD = re.compile(r"(?:\\ |[^ \n])+")
_MAKE_ESCAPE = re.compile(r"\\([ #:])|\$(\$)")

_SOURCE_ARGUMENT = re.compile(r"[^-].*\.[csS]")
_LINKER_OPENED = re.compile(r"^opened script file (.+)$|^attempt to open (.+) succeeded$", re.M)

# Writes the output to the given path, and returns the paths of the files that it read.
_Step = Callable[[Path], list[str]]


class Output(NamedTuple):
    """An object file, a library or a program in the cache."""

    path: Path
    digest: str  # of all that went into it; the same for a checkout at another path
    inputs: list[str]  # the paths of the files that its step read

    @property
    def build_id(self) -> int:
        return int(self.digest[:_BUILD_ID_DIGITS], 16)


class Builder:
    """Runs one compiler for one build. It reads each input once, so do not keep it for another.

    `compiler` is a command, such as ["ccache", "cc"]. Paths under one of `roots` count relative to
    it, so that copies of a source tree share their entries.
    """

    def __init__(self, compiler: Sequence[str], roots: Sequence[Path]) -> None:
        self._compiler = compiler
        self._identity = [*compiler, self._invoke(*VERSION_FLAGS), platform.machine()]
        by_placeholder = {f"\0{index}": root.as_posix() for index, root in enumerate(roots)}
        self._roots = sorted(by_placeholder.items(), key=lambda item: -len(item[1]))
        self._cache = cache_folder()
        self._checksum = functools.cache(checksum)
        self._headers_in = functools.cache(_header_names)

    def compile(self, sources: Iterable[Path], flags: Sequence[str]) -> list[Output]:
        """Return an object file for each source, in order."""
        # A board's flags may name a further source, which the link step compiles.
        options = [flag for flag in flags if not _SOURCE_ARGUMENT.fullmatch(flag)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda source: self._compile_one(source, options), sources))

    def link(
        self,
        objects: Sequence[Output],
        flags: Sequence[str],
        name: str,
        *,
        script: Path | None = None,
        build_id: int | None = None,
    ) -> Output:
        """Link `objects` into a file called `name`.

        A `script` needs GNU ld; it, its includes and the libraries then count as inputs.
        With a `build_id`, find_build() finds the result.
        """
        paths = [str(each.path) for each in objects]
        arguments = [*flags, *(("-T", str(script)) if script else ())]

        def step(output: Path) -> list[str]:
            # GNU ld's dependency file lacks the folder of an INCLUDEd script. Its log has that.
            tracking = ["-Wl,--verbose"] if script else []
            log = self._invoke(*paths, *arguments, *tracking, "-o", str(output))
            opened = ("".join(groups) for groups in _LINKER_OPENED.findall(log))
            return [path for path in dict.fromkeys(opened) if path not in paths]

        settings = [*arguments, *(each.digest for each in objects)]
        prefix = "objects/" if build_id is None else _firmware_prefix(build_id)
        return self._cached(settings, prefix, name, step)

    def _invoke(self, *arguments: str) -> str:
        return run_program(self._compiler[0], [*self._compiler[1:], *arguments])

    def _compile_one(self, source: Path, flags: Sequence[str]) -> Output:
        def step(output: Path) -> list[str]:
            listing = output.with_name("dependencies")
            tracking = ["-MD", "-MT", "object", "-MF", str(listing)]
            self._invoke(*flags, *tracking, "-c", str(source), "-o", str(output))
            return _compiler_inputs(listing)

        # A new header can hide one of the same name, and no dependency file shows that.
        searched = [str(source.parent), *(flag[2:] for flag in flags if flag.startswith("-I"))]
        headers = map(self._headers_in, searched)
        settings = [*flags, str(source), self._checksum(str(source)), *headers]
        return self._cached(settings, "objects/", f"{source.stem}.o", step)

    def _cached(self, settings: Sequence[str], prefix: str, name: str, step: _Step) -> Output:
        """Return the step's output from the cache, or else run it. `settings` go into its key."""
        key = fingerprint((), *self._identity, prefix, name, *map(self._portable, settings))
        manifests = self._cache / "manifests" / key
        return self._look_up(manifests) or self._run(manifests, prefix, name, step)

    def _look_up(self, manifests: Path) -> Output | None:
        """Return the intact output whose inputs are unchanged, if there is one."""
        for manifest in manifests.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # if damaged
                entry, portable = json.loads(manifest.read_bytes())
                path, inputs = self._cache / entry, list(map(self._local, portable))
                if self._digest(manifests.name, inputs) == manifest.stem and _is_intact(path):
                    return Output(path, manifest.stem, inputs)
        return None

    def _run(self, manifests: Path, prefix: str, name: str, step: _Step) -> Output:
        """Run the step, and store its output and its manifest."""
        started = time.time()
        with tempfile.TemporaryDirectory(prefix="tokmote-") as folder:
            made = Path(folder, name)
            inputs = step(made)
            entry = f"{prefix}{checksum(made)}/{name}"
            path = self._cache / entry
            with replacing(path) as draft:
                shutil.copy(made, draft)
        digest = self._digest(manifests.name, inputs)
        if not all(_is_unchanged_since(started, file) for file in inputs):
            return Output(path, checksum(path), inputs)  # what it was made from is not known
        portable = list(map(self._portable, inputs))
        write_bytes(manifests / f"{digest}.json", json.dumps([entry, portable]).encode())
        return Output(path, digest, inputs)

    def _digest(self, key: str, inputs: Iterable[str]) -> str:
        return fingerprint((), key, *map(self._checksum, inputs))

    def _portable(self, text: str) -> str:
        """Return `text` with a placeholder for the innermost root that it names."""
        slashed = text.replace(os.sep, "/")
        for placeholder, root in self._roots:
            if f"{root}/" in f"{slashed}/":
                return slashed.replace(root, placeholder, 1)
        return text

    def _local(self, text: str) -> str:
        """Undo _portable(), with this builder's roots."""
        for placeholder, root in self._roots:
            text = text.replace(placeholder, root)
        return text


def build_id_of(firmware: Path) -> int:
    """Return the id that the firmware reports, given its path in the cache."""
    return int(firmware.parent.name[:_BUILD_ID_DIGITS], 16)


def find_build(build_id: int) -> Path | None:
    """Return the ELF file of the firmware that reports this id, if it is in the cache."""
    found = cache_folder().glob(f"{_firmware_prefix(build_id)}*/*.elf")
    return next(filter(_is_intact, found), None)


def _firmware_prefix(build_id: int) -> str:
    return f"builds/{build_id:0{_BUILD_ID_DIGITS}x}-"


def _is_intact(entry: Path) -> bool:
    """Return whether a cached file has the checksum that its folder's name ends with."""
    return checksum(entry) == entry.parent.name.rpartition("-")[2]


def _is_unchanged_since(moment: float, path: str) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    status = Path(path).stat()
    # On Windows, st_ctime is when the file was created.
    return (status.st_mtime if system.is_windows() else status.st_ctime) <= moment


def _header_names(folder: str) -> str:
    return "/".join(sorted(path.name for path in Path(folder).glob("*.h")))


def _compiler_inputs(listing: Path) -> list[str]:
    """Return the prerequisites of the Make rule that -MD wrote."""
    try:
        text = os.fsdecode(listing.read_bytes())
    except UnicodeDecodeError:  # on Windows, GCC before 13 writes in the system's code page
        text = listing.read_text(locale.getencoding(), "replace")
    rule = text.replace("\r\n", "\n").replace("\\\n", " ").partition(":")[2]
    return [_MAKE_ESCAPE.sub(r"\1\2", word) for word in _MAKE_WORD.findall(rule)]
