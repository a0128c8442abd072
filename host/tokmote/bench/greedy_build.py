"""Measures the export's example, tool_call.c, as a build with TOKMOTE_GREEDY_ONLY links it."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokmote.bench import inputs
from tokmote.bench.figure import Figure
from tokmote.boards.board import DEFAULT_BOARD, FIRMWARE, load_board
from tokmote.codegen.images import images_header
from tokmote.codegen.library import build_options
from tokmote.grammar.grammar import Grammar
from tokmote.support.files import (
    cache_folder,
    cached_file,
    fingerprint,
    packaged,
    read_text,
    write_bytes,
)
from tokmote.support.programs import run_program
from tokmote.toolchain.build import TRIMMING_FLAG, firmware_flags, library_sources
from tokmote.toolchain.cache import Builder, Output
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN, binutil
from tokmote.toolchain.elf import measure
from tokmote.toolchain.footprint import declared_functions
from tokmote.toolchain.stack import CallGraph

_KIB = 1024
_BOARDS = (DEFAULT_BOARD, "microbit")
_VOCAB = "gemma-4"  # which has 262,144 tokens

# What docs/embedding.md tells a user to set.
_OPTIONS = ("-DTOKMOTE_GREEDY_ONLY=1", "-DTOKMOTE_MAX_RUN=256", "-DTOKMOTE_FEW_IDS=384")

_ENTRIES = ("tool_call_open", "tool_call_run")
_LEFT_TO_THE_USER = ("model_feed", "model_logits", "tokmote_vocab", "tokmote_grammar_tools")


def _export_flags() -> tuple[list[str], str]:
    """Return the flags that stand for an export: its switches, and the one that finds images.h.

    The grammar is lazy, and takes keys in any order.
    """
    vocab = inputs.vocab_named(_VOCAB)
    grammar = Grammar.from_tools(json.loads(read_text(inputs.HOME_TOOLS)), vocab, "gemma4")
    text = images_header(vocab, {"grammar_tools": bytes(grammar)})
    folder = cache_folder() / "bench" / fingerprint((), text)
    cached_file(folder / "tokmote" / "images.h", lambda path: write_bytes(path, text.encode()))
    return [f"-D{macro}={value}" for macro, value in build_options(vocab).items()], f"-I{folder}"


def _measure_on(name: str, switches: Sequence[str], headers: str) -> Iterator[Figure]:
    board, example = load_board(name), packaged("examples") / "tool_call" / "tool_call.c"
    builder = Builder([board.compiler], [FIRMWARE, example.parent])
    flags = [*firmware_flags(board, DEFAULT_TOOLCHAIN), *_OPTIONS, *switches]
    sources = [path for path in library_sources() if path.parent.name != "assistant"]
    library = builder.compile([*sources, FIRMWARE / "runtime" / "memory.c"], flags)
    (program,) = builder.compile([example], [*flags, headers])

    def link(objects: Sequence[Output], roots: Sequence[str]) -> Path:
        arguments = [
            *(*flags, *DEFAULT_TOOLCHAIN.link_flags(board), TRIMMING_FLAG),
            *(f"-Wl,--defsym={symbol}=0" for symbol in _LEFT_TO_THE_USER),
            *(f"-Wl,--require-defined={root}" for root in roots),
            f"-Wl,--entry={roots[0]}",
        ]
        return builder.link(objects, arguments, "greedy.elf").path

    called = re.findall(r"U (tkm_\w+)", run_program(binutil(board, "nm"), [str(program.path)]))
    sampling = link(library, sorted({*called} - {*declared_functions("tokenizer")}))
    whole = link([program, *library], _ENTRIES)
    sizes, stack = measure(whole), max(map(CallGraph(board, whole).depth, _ENTRIES))
    code = measure(sampling).flash
    yield Figure("Greedy build: sampling under a grammar, in KiB", name, code / _KIB, 12)
    yield Figure("Greedy build: the whole example, in KiB", name, sizes.flash / _KIB)
    yield Figure("Greedy build: all RAM, in bytes", name, sizes.ram + stack, 4 * _KIB)
    yield Figure("Greedy build: of that RAM, the stack", name, stack)


def measure_greedy_build() -> Iterator[Figure]:
    switches, headers = _export_flags()
    for name in _BOARDS:
        yield from _measure_on(name, switches, headers)
