"""Measures flash, RAM and worst-case stack, for each part of the library and for the server."""

import re
from pathlib import Path
from typing import NamedTuple

from tokmote.boards.board import FIRMWARE, Board
from tokmote.support.errors import InputError
from tokmote.support.files import read_text
from tokmote.toolchain.build import (
    TRIMMING_FLAG,
    Link,
    build_firmware,
    firmware_flags,
    library_sources,
)
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN, Toolchain
from tokmote.toolchain.elf import measure
from tokmote.toolchain.stack import CallGraph

# The public headers of each part. part_memory.c declares the RAM that each needs.
PARTS = {
    "tokenizer": ("vocab", "tokenizer"),
    "sampler": ("sampler",),
    "grammar": ("vocab", "grammar"),
    "library": ("vocab", "tokenizer", "sampler", "grammar", "turn"),
}

_DECLARATION = re.compile(r"^\w[\w *]*\b(tkm_\w+)\(", re.MULTILINE)


class Footprint(NamedTuple):
    flash: int
    ram: int  # without the stack
    stack: int


def declared_functions(header: str) -> list[str]:
    """Return the names of the functions that the public header `header`.h declares."""
    return _DECLARATION.findall(read_text(FIRMWARE / "include" / "tokmote" / f"{header}.h"))


def _public_functions(part: str) -> list[str]:
    return [name for header in PARTS[part] for name in declared_functions(header)]


def link_part(board: Board, part: str, toolchain: Toolchain = DEFAULT_TOOLCHAIN) -> Path:
    """Link only what the part's public functions reach, and return the path of that ELF file."""
    own = (FIRMWARE / "runtime" / "memory.c", Path(__file__).with_name("part_memory.c"))
    roots = [*_public_functions(part), f"{part}_memory"]
    flags = firmware_flags(board, toolchain)
    link_flags = [
        *flags,
        *toolchain.link_flags(board),
        TRIMMING_FLAG,
        *(f"-Wl,--require-defined={name}" for name in roots),
        f"-Wl,--entry={roots[0]}",
    ]
    builder = Builder([toolchain.program(board)], [FIRMWARE, Path(__file__).parent])
    objects = builder.compile([*library_sources(), *own], flags)
    return builder.link(objects, link_flags, f"{part}.elf").path


def part_footprint(board: Board, part: str, toolchain: Toolchain) -> Footprint:
    elf = link_part(board, part, toolchain)
    sizes, graph = measure(elf), CallGraph(board, elf)
    return Footprint(sizes.flash, sizes.ram, max(map(graph.depth, _public_functions(part))))


def server_footprint(board: Board, toolchain: Toolchain) -> Footprint:
    elf = build_firmware(board, Link.UART, toolchain=toolchain)
    sizes, stack = measure(elf), CallGraph(board, elf).firmware_depth()
    return Footprint(sizes.flash, sizes.ram - board.stack_size, stack)


def require_enough_stack(board: Board, needed: int) -> None:
    if needed > board.stack_size:
        raise InputError(
            f"The stack may need {needed - board.stack_size:,} bytes more than it has. "
            f"Raise stack_size in {board.folder / 'board.toml'} to {needed + -needed % 16}."
        )


def build_with_stack_check(board: Board, link: Link, toolchain: Toolchain) -> Path:
    """Build the firmware, check that its worst-case stack fits, and return the ELF file's path."""
    elf = build_firmware(board, link, toolchain=toolchain)
    require_enough_stack(board, CallGraph(board, elf).firmware_depth())
    return elf
