"""Measures the flash that the core and the sample vocabularies take."""

from collections.abc import Iterator

from tokmote.bench import inputs
from tokmote.bench.figure import Figure
from tokmote.boards.board import DEFAULT_BOARD, FIRMWARE, load_board
from tokmote.toolchain.build import COMMON_FLAGS, library_sources
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN
from tokmote.toolchain.elf import measure

_KIB = 1024
_IMAGE_TARGETS = {
    "llama-spm": 480,
    "smollm2": 800,
    "qwen2": 2304,
    "llama-bpe": 2304,
    "gemma-4": 5632,
}


def _core_size() -> int:
    """Return the bytes of every function and constant in the core, whether called or not."""
    board, toolchain = load_board(DEFAULT_BOARD), DEFAULT_TOOLCHAIN
    flags = [f"-I{FIRMWARE / 'include'}", *COMMON_FLAGS, *toolchain.compile_flags(board)]
    builder = Builder([toolchain.program(board)], [FIRMWARE])
    objects = builder.compile(library_sources(), flags)
    return measure(builder.link(objects, [*flags, "-r", "-nostdlib"], "core.o").path).text


def measure_sizes() -> Iterator[Figure]:
    yield Figure("Core code in KiB", DEFAULT_BOARD, _core_size() / _KIB, 24)
    for name, target in _IMAGE_TARGETS.items():
        size = len(bytes(inputs.vocab_named(name)))
        yield Figure("Vocabulary image in KiB", name, size / _KIB, target)
