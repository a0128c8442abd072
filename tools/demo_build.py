"""Builds the firmware of examples/tiny_assistant, for a board or for this machine."""

import sys
from array import array
from pathlib import Path

from tokmote.boards.board import FIRMWARE, Board
from tokmote.support.files import read_bytes, write_bytes
from tokmote.support.programs import host_compiler
from tokmote.toolchain import build
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN
from tools.system import ROOT, run_quietly

EXAMPLE = ROOT / "examples" / "tiny_assistant"
SOURCES = EXAMPLE / "firmware"
STACK_SIZE = 4096

_PORTABLE = ("console.c", "handlers.c", "home.c", "model.c", "transformer.c")

_WEIGHTS_SOURCE = """\
/* Made from weights.bin. */
#include "transformer.h"

#pragma GCC diagnostic ignored "-Wmissing-braces"

typedef char weights_fit_the_network[sizeof(transformer_weights) == {size} ? 1 : -1];

__attribute__((section(".weights"))) const transformer_weights model_weights = {{{numbers}}};
"""


def export(folder: Path) -> None:
    """Write the assistant's export to `folder`, and add the weights to its images."""
    options = (f"--export={folder}", f"--assistant={EXAMPLE / 'assistant.toml'}")
    run_quietly(sys.executable, "-m", "tokmote", "build", *options)
    weights = array("b", read_bytes(EXAMPLE / "model" / "weights.bin"))
    source = _WEIGHTS_SOURCE.format(size=len(weights), numbers=",".join(map(str, weights)))
    write_bytes(folder / "images" / "weights.c", source.encode())


def _own_sources(exported: Path, *names: str) -> list[Path]:
    return [
        *(SOURCES / name for name in (*_PORTABLE, *names)),
        *sorted(exported.glob("images/*.c")),
    ]


def _own_flags(exported: Path) -> list[str]:
    return ["-O2", f"-I{exported / 'include'}", f"-I{SOURCES}"]


def build_for_board(exported: Path, board: Board, main: str = "main.c") -> Path:
    """Return the path of an ELF file that holds everything, weights included."""
    builder = Builder([board.compiler], [FIRMWARE, board.folder, exported])
    flags = build.firmware_flags(board, DEFAULT_TOOLCHAIN)
    shared = [*build.library_sources(), *build.runtime_sources(board, build.Link.UART)]
    own = _own_sources(exported, "port_board.c", main)
    objects = builder.compile(shared, flags) + builder.compile(own, flags + _own_flags(exported))
    link_flags = [
        *flags,
        *DEFAULT_TOOLCHAIN.link_flags(board),
        build.TRIMMING_FLAG,
        f"-Wl,--defsym=BOARD_STACK_SIZE={STACK_SIZE}",
        *("-L", str(board.folder), "-L", str(FIRMWARE / "runtime")),
    ]
    script = SOURCES / "weights.ld"
    return build.link_for_board(builder, board, objects, link_flags, "tiny.elf", script).path


def build_for_host(exported: Path) -> Path:
    """Return the path of a program whose serial line is its standard input and output."""
    builder = Builder(host_compiler(), [FIRMWARE.parent, exported])
    flags = [f"-I{FIRMWARE / 'include'}", *build.COMMON_FLAGS, "-O2", "-fPIC"]
    own = _own_sources(exported, "port_host.c", "main.c")
    objects = builder.compile(build.library_sources(), flags)
    objects += builder.compile(own, flags + _own_flags(exported))
    return builder.link(objects, flags, "tiny").path
