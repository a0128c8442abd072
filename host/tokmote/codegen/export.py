"""Writes the library and a user's images as a folder for their own build."""

import itertools
import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from tokmote.assistant.image import Compiled
from tokmote.boards.board import kernel_names
from tokmote.codegen.arduino import ARCHIVE, arduino_archive
from tokmote.codegen.images import c_names, image_files
from tokmote.codegen.library import example_files, library_files
from tokmote.codegen.render import render
from tokmote.support.errors import InputError
from tokmote.support.files import packaged, read_bytes, read_text, write_bytes
from tokmote.vocab.vocab import Vocab

_MARK = "tokmote.mk"  # shows that a folder is an export, and so may be written over
_SIGNATURE = "/* Written by `tokmote build --export`."  # starts each of its C files
_SIGNATURE_LINE = f"{_SIGNATURE} The next export replaces this file. */\n"
_MODULE_SIGNATURE = "# Written by `tokmote build --export`. The next export replaces this file.\n"

_LIBRARY_FOLDERS = ("core", "kernels", "server")
_OTHER_FOLDERS = ("examples", "images", "include/tokmote", "include/tokmote/internal")

# The files that release 0.1.0 exported with no signature.
_UNSIGNED = re.compile(
    r"(core/(adjust|allowed|automaton|base|best|chain|crc32|decoder|dry|encoder|frames|grammar"
    r"|history|image|logits|matcher|maths|merge|patterns|random|row|sampler|settings|specials"
    r"|splitter|tables|tally|threads|turn|utf8|vocab|watch)"
    r"|kernels/(scan|unrolled)|examples/tool_call)\.[ch]"
)

_log = logging.getLogger(__name__)


def _require_own(folder: Path) -> None:
    if not (folder / _MARK).exists() and any(folder.glob("[!.]*")):
        raise InputError(
            f"{folder} has files that an export could overwrite. Name a new or empty folder."
        )


def _build_files(c_files: Collection[str], kernel: str) -> dict[str, str]:
    sources = [name for name in c_files if re.fullmatch(r"(core|server|images)/.*\.c", name)]
    cmake = read_text(packaged("CMakeLists.txt"))
    return {
        _MARK: render(_MARK, kernel=kernel, kernels=kernel_names(), sources=sources),
        "CMakeLists.txt": cmake.replace("set(TOKMOTE_KERNEL auto", f"set(TOKMOTE_KERNEL {kernel}"),
    }


def _zephyr_files(folder: Path) -> dict[str, str]:
    """What makes the export a Zephyr module; nothing, if its user has already made it one."""
    module = {
        f"zephyr/{name}": _MODULE_SIGNATURE + read_text(packaged("zephyr") / name)
        for name in ("CMakeLists.txt", "Kconfig", "module.yml")
    }
    existing = [folder / name for name in module if (folder / name).exists()]
    is_ours = all(read_text(path).startswith(_MODULE_SIGNATURE) for path in existing)
    return module if is_ours else {}


def _set_aside(path: Path) -> None:
    """Renames a file that a build would take for the library's, and keeps any earlier backup."""
    endings = itertools.chain([".bak"], (f".{number}.bak" for number in itertools.count(2)))
    backups = (path.with_name(path.name + ending) for ending in endings)
    aside = path.rename(next(backup for backup in backups if not backup.exists()))
    _log.warning("%s is not one of the library's files. It is now %s.", path, aside.name)


def _remove_leftovers(folder: Path, current: Collection[str]) -> None:
    """Deletes what only an earlier export wrote. A user's own file is never deleted."""
    for place in (*_LIBRARY_FOLDERS, *_OTHER_FOLDERS):
        for path in sorted((folder / place).glob("*.[ch]")):
            name = f"{place}/{path.name}"
            if name in current:
                continue
            if _UNSIGNED.fullmatch(name) or read_bytes(path).startswith(_SIGNATURE.encode()):
                path.unlink()
            elif place in _LIBRARY_FOLDERS:
                _set_aside(path)


def export_library(
    folder: Path,
    vocab: Vocab,
    grammars: Mapping[Path, bytes],
    kernel: str,
    assistant: Compiled | None = None,
) -> list[str]:
    """Writes the export, and returns the C names of its images. `kernel` is the builds' default."""
    _require_own(folder)
    named = {name: grammars[path] for name, path in c_names(grammars).items()}
    c_files = library_files(vocab, assistant)
    c_files |= image_files(vocab, named, assistant) | example_files(named)
    # The mark comes first, so that an interrupted export can be run again.
    files = _build_files(c_files, kernel) | {"LICENSE": read_text(packaged("LICENSE"))}
    files |= _zephyr_files(folder)
    files |= {name: _SIGNATURE_LINE + text for name, text in c_files.items()}
    for name, text in files.items():
        write_bytes(folder / name, text.encode())
    write_bytes(folder / ARCHIVE, arduino_archive(c_files))
    try:
        _remove_leftovers(folder, files)
    except OSError as error:
        raise InputError(
            f"Cannot remove {error.filename}, which the export no longer has: {error.strerror}. "
            "Remove it yourself."
        ) from error
    return [f"tokmote_{name}" for name in ("vocab", *named, *["assistant"] * bool(assistant))]
