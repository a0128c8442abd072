"""Writes the library and a user's images as a folder for their own build."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cffi
import jinja2

from tokmote.boards.board import FIRMWARE, KERNELS
from tokmote.codegen.c_array import c_words
from tokmote.support.errors import InputError
from tokmote.support.files import packaged, read_bytes, read_text, write_bytes
from tokmote.toolchain.build import build_for_host

_MARK = "tokmote.mk"  # shows that a folder is an export, and so may be written over
_COPIED = {
    "core": (FIRMWARE, "core/*/*.[ch]"),
    "kernels": (KERNELS, "*.[ch]"),
    "include/tokmote": (FIRMWARE, "include/tokmote/*.h"),
    "examples": (packaged("examples"), "tool_call/*.[ch]"),
}
_SIGNATURE = b"/* Written by `tokmote build --export`."


class WorkSizes(NamedTuple):
    """work_sizes of firmware/probes/work_sizes.c, in the same order."""

    encoder_fixed: int
    encoder_per_byte: int
    sampler: int
    top_k: int
    lookback: int


def _measure_work(vocab_image: bytes, grammar_image: bytes, origin: object) -> WorkSizes:
    ffi = cffi.FFI()
    ffi.cdef("""
        typedef struct { const char *data; size_t size; } tkm_bytes;
        int measure_work(size_t *sizes, tkm_bytes vocab_image, tkm_bytes grammar_image);
    """)
    probe = build_for_host([FIRMWARE / "probes" / "work_sizes.c"], "libwork_sizes.so")
    library: Any = ffi.dlopen(str(probe))
    sizes = ffi.new("size_t[]", len(WorkSizes._fields))
    images = [(ffi.new("char[]", image), len(image)) for image in (vocab_image, grammar_image)]
    if library.measure_work(sizes, *images) != 0:
        raise InputError(f"The library cannot open {origin}. Make it again with this release.")
    return WorkSizes(*sizes)


def _render(template: str, **values: object) -> bytes:
    text = read_text(Path(__file__).parent / "templates" / f"{template}.jinja")
    jinja = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return jinja.from_string(text).render(values).encode()


def render_header(
    token_count: int, images: Mapping[str, bytes], work: WorkSizes, lookbacks: Mapping[str, int]
) -> bytes:
    return _render(
        "images.h", token_count=token_count, images=images, work=work, lookbacks=lookbacks
    )


def _render_image(name: str, image: bytes) -> bytes:
    return _render("image.c", name=name, word_count=len(image) // 4, initializer=c_words(image))


def _c_names(grammars: Mapping[Path, bytes]) -> dict[str, Path]:
    names: dict[str, Path] = {}
    for path in grammars:
        plain = unicodedata.normalize("NFKD", path.stem.casefold()).encode("ascii", "ignore")
        name = "_".join(["grammar", *re.findall("[a-z0-9]+", plain.decode())])
        if names.setdefault(name, path) != path:
            raise InputError(f"{names[name]} and {path} would both be tokmote_{name}. Rename one.")
    return names


def _require_own(folder: Path) -> None:
    if not (folder / _MARK).exists() and any(folder.glob("[!.]*")):
        raise InputError(
            f"{folder} has files that an export could overwrite. Name a new or empty folder."
        )


def export_library(
    folder: Path, vocab_image: bytes, token_count: int, grammars: Mapping[Path, bytes], kernel: str
) -> list[str]:
    """Returns the C names of the images. A grammar's comes from the name of its file."""
    _require_own(folder)
    paths = _c_names(grammars)
    images = {"vocab": vocab_image} | {name: grammars[path] for name, path in paths.items()}
    work = _measure_work(vocab_image, b"", "the vocabulary")
    lookbacks = {
        name: _measure_work(vocab_image, images[name], path).lookback
        for name, path in paths.items()
    }
    copied = {
        f"{place}/{path.name}": re.sub(
            rb'"(?:\.\./)*(\w+)/(\w+\.h)"',
            lambda m: (
                m[0]
                if m[1] == b"tokmote"
                else b'"../%s/%s"' % (m[1] if m[1] == b"kernels" else b"core", m[2])
            ),
            read_bytes(path),
        )
        for place, (root, pattern) in _COPIED.items()
        for path in sorted(root.glob(pattern))
    }
    generated = {f"images/{name}.c": _render_image(name, image) for name, image in images.items()}
    lists = {
        "sources": [*filter(re.compile(r"core/.*\.c").fullmatch, copied), *generated],
        "kernels": re.findall(r"kernels/scan_(\w+)\.c", " ".join(copied)),
    }
    files = {
        _MARK: _render(_MARK, kernel=kernel, **lists),
        "CMakeLists.txt": _render("CMakeLists.txt", kernel=kernel, **lists),
        "LICENSE": read_bytes(packaged("LICENSE")),
        "include/tokmote/images.h": render_header(token_count, images, work, lookbacks),
    }
    for name, contents in (files | copied | generated).items():
        write_bytes(folder / name, contents)
    for old in folder.glob("images/grammar_*.c"):
        if f"images/{old.name}" not in generated and read_bytes(old).startswith(_SIGNATURE):
            old.unlink()
    return [f"tokmote_{name}" for name in images]
