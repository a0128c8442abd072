"""Measures the flash that the core and the sample vocabularies take."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tokmote.bench import inputs
from tokmote.bench.figure import Figure
from tokmote.bench.greedy_build import measure_greedy_build
from tokmote.boards.board import DEFAULT_BOARD, FIRMWARE, load_board
from tokmote.toolchain.build import COMMON_FLAGS, SECTION_FLAGS, TRIMMING_FLAG, library_sources
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN
from tokmote.toolchain.elf import measure
from tokmote.toolchain.footprint import declared_functions

_KIB = 1024
_IMAGE_TARGETS = {
    "llama-spm": 480,
    "smollm2": 800,
    "qwen2": 2304,
    "llama-bpe": 2304,
    "gemma-4": 5632,
}
_COMPACT_TARGETS = {"llama-spm": None, "smollm2": 420, "qwen2": 1400}

_WHOLE_ROW_FILES = ("passes", "pass_sums", "quantile", "rounding", "sigma", "weights")

# TOKMOTE_CALL_PARTS and TOKMOTE_PROMPT_PARTS.
_OPTIONAL_PARTS = {
    "no optional part": (0, 0),
    "with decimals, as the thermostat": (1, 0),
    "every optional part": (7, 7),
}


def _code_size(sources: Sequence[Path], *flags: str) -> float:
    """Return the KiB of every function and constant in these files that `flags` do not drop."""
    board, toolchain = load_board(DEFAULT_BOARD), DEFAULT_TOOLCHAIN
    common = [f"-I{FIRMWARE / 'include'}", *COMMON_FLAGS, *toolchain.compile_flags(board)]
    builder = Builder([toolchain.program(board)], [FIRMWARE])
    objects = builder.compile(sources, [*common, *flags])
    linked = builder.link(objects, [*common, *flags, "-r", "-nostdlib"], "core.o")
    return measure(linked.path).text / _KIB


def _assistant_sizes(sources: Sequence[Path]) -> Iterator[Figure]:
    """What tokmote/assistant.h reaches, with and without the optional parts."""
    roots = (f"-Wl,--undefined={name}" for name in declared_functions("assistant"))
    flags = [*SECTION_FLAGS, TRIMMING_FLAG, *roots]
    for subject, (call, prompt) in _OPTIONAL_PARTS.items():
        size = _code_size(
            sources, *flags, f"-DTOKMOTE_CALL_PARTS={call}", f"-DTOKMOTE_PROMPT_PARTS={prompt}"
        )
        yield Figure("Prompt, loop and typed calls in KiB", f"{DEFAULT_BOARD}, {subject}", size, 6)


def _image_sizes() -> Iterator[Figure]:
    yield Figure("Vocabulary image in bytes", "512 tokens", len(bytes(inputs.small_spm())), 5800)
    for name, target in _IMAGE_TARGETS.items():
        size = len(bytes(inputs.vocab_named(name)))
        yield Figure("Vocabulary image in KiB", name, size / _KIB, target)
    for name, most in _COMPACT_TARGETS.items():
        size = len(bytes(inputs.compact_named(name)))
        yield Figure("Compact image in KiB", name, size / _KIB, most)


def measure_sizes() -> Iterator[Figure]:
    assistant = [path for path in library_sources() if path.parent.name == "assistant"]
    core = [path for path in library_sources() if path not in assistant]
    one_pass = [path for path in core if path.stem not in _WHOLE_ROW_FILES]
    size = _code_size(one_pass, "-DTOKMOTE_WHOLE_ROW_SAMPLERS=0")
    yield Figure("Core code in KiB", DEFAULT_BOARD, size, 24)
    yield Figure("Top-k off and top-n-sigma in KiB", DEFAULT_BOARD, _code_size(core) - size)
    without = _code_size(
        [path for path in one_pass if path.stem != "compact"],
        "-DTOKMOTE_WHOLE_ROW_SAMPLERS=0",
        "-DTOKMOTE_COMPACT=0",
    )
    yield Figure("Of the core, reading compact images in KiB", DEFAULT_BOARD, size - without)
    yield from _assistant_sizes(assistant)
    yield from measure_greedy_build()
    yield from _image_sizes()
