"""Makes the manual's tables of limits and sizes from the code that they describe.

Most limits are private to the module that enforces them, and are read here only to be printed.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import tokmote
from tokmote.boards.board import DEFAULT_BOARD, Board, board_names, load_board
from tokmote.boards.description import DEFAULT_BAUD
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.ports import BITS_PER_BYTE
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.formats import vocab_image
from tokmote.grammar import gbnf, grammar, literals, writer
from tokmote.grammar.lazy.matching import MAX_REPLAY
from tokmote.grammar.schema import members, reading
from tokmote.regex import dfa, program, syntax
from tokmote.replay.cases import BUNDLED, CONFORMANCE
from tokmote.replay.conformance.plan import choose_cases, draft_for
from tokmote.replay.suite import MAX_STEPS
from tokmote.support import files
from tokmote.support.display import markdown_table
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN
from tokmote.toolchain.footprint import PARTS, part_footprint, server_footprint
from tokmote.vocab import gguf_file, inputs
from tokmote.vocab.nfc_tables import nfc_tables
from tokmote.vocab.normalizer import category_table
from tools.pages import rewrite_section
from tools.system import ROOT

_KIB, _MIB = 1 << 10, 1 << 20

_LIMIT_NAMES = {
    "frame_size": "A frame, in bytes",
    "grammar_size": "A grammar sent over the link, in bytes",
    "sampler_size": "The sampler's work area, in bytes",
    "top_k": "Top-k",
    "nesting": "Nesting",
    "alternatives": "Alternatives",
    "lookback": "Lookback, in tokens",
}

_SCHEMAS: dict[str, dict[str, Any]] = {
    "A number from 16 to 24 in steps of 0.5": {"minimum": 16, "maximum": 24, "multipleOf": 0.5},
    "Any multiple of 0.01": {"multipleOf": 0.01},
    "Any integer that is a multiple of 7": {"type": "integer", "multipleOf": 7},
    **{
        f"The format {name}": {"type": "string", "format": name}
        for name in ("email", "uri", "ipv6", "hostname")
    },
    "Letters and digits of any script, spaces and dashes": {"pattern": r"^[\p{L}\p{N} _-]+$"},
}


def _in_units(size: int) -> str:
    return f"{size // _MIB} MiB" if size % _MIB == 0 else f"{size // _KIB:,} KiB"


def _boards() -> list[Board]:
    """The packaged boards, with the roomiest first."""
    return sorted(map(load_board, board_names()), key=lambda board: -board.ram.size)


def _board_memory() -> str:
    rows = [
        [
            board.name,
            f"{board.core}, {board.clock_hz / 1e6:g} MHz",
            _in_units(board.ram.size),
            _in_units(board.images_size),
        ]
        for board in _boards()
    ]
    return markdown_table(["Board", "Core", "RAM", "Room for images"], rows)


def _device_limits() -> str:
    devices = {"host": HOST_LIMITS} | {board.name: board.limits for board in _boards()}
    rows = [
        [title, *(f"{getattr(limits, name):,}" for limits in devices.values())]
        for name, title in _LIMIT_NAMES.items()
    ]
    return markdown_table(["Limit", *devices], rows)


def _file_limits() -> str:
    limits = {
        "A grammar, schema, suite or template file": _in_units(files._MAX_TEXT_SIZE),
        "A tokenizer's file, other than a GGUF": (
            f"{_in_units(inputs._MAX_FILE_SIZE)} and {inputs.MAX_ITEMS:,} values"
        ),
        "A GGUF's metadata": f"{_in_units(gguf_file._MAX_SIZE)} and {inputs.MAX_ITEMS:,} values",
        "An image, a trace or a text to tokenize": _in_units(files._MAX_FILE_SIZE),
        "A vocabulary": (
            f"{vocab_image.MAX_TOKENS:,} tokens of up to {vocab_image.MAX_PIECE_SIZE:,} bytes"
        ),
        "GBNF": (
            f"{grammar._MAX_GBNF:,} characters; parentheses {gbnf._MAX_NESTING} deep; "
            f"counts to {gbnf._MAX_REPEAT:,}"
        ),
        "A schema or a tool list": (
            f"{reading._MAX_SCHEMAS:,} schemas; {reading._MAX_SHAPES:,} alternatives, such as an "
            f"enum's values, of which {reading._MAX_OBJECTS:,} may be objects"
        ),
        "Keys in any order, or unique items": f"{members._MAX_UNORDERED:,} in one object or array",
        "A pattern": (
            f"Groups {syntax._MAX_NESTING} deep; {program._MAX_POSITIONS:,} positions; "
            f"{dfa._MAX_STATES:,} states"
        ),
        "The text that a trigger replays": f"{MAX_REPLAY} bytes",
        "A grammar image": f"{literals._MAX_TARGET:,} states and {writer._MAX_EDGES:,} edges",
        "A case of a suite": f"{MAX_STEPS:,} steps",
    }
    return markdown_table(["Of", "Limit"], limits.items())


def _part_sizes() -> str:
    board = load_board("hifive1")
    parts = {part: part_footprint(board, part, DEFAULT_TOOLCHAIN) for part in PARTS}
    parts["server"] = server_footprint(board, DEFAULT_TOOLCHAIN)
    rows = [[part, *(f"{size:,}" for size in sizes)] for part, sizes in parts.items()]
    return markdown_table(["Part", "Flash", "RAM", "Stack"], rows)


def _schema_sizes() -> str:
    vocab = tokmote.pack("llama-spm")
    rows = [
        [title, f"{len(bytes(tokmote.Grammar.from_json_schema(schema, vocab))):,}"]
        for title, schema in _SCHEMAS.items()
    ]
    return markdown_table(["Schema", "Bytes"], rows)


def _normalizer_sizes() -> str:
    board = load_board(DEFAULT_BOARD)
    without = replace(board, flags=[*board.flags, "-DTOKMOTE_NORMALIZER=0"])
    whole, rest = (part_footprint(b, "tokenizer", DEFAULT_TOOLCHAIN) for b in (board, without))
    sizes = {
        "Its code": whole.flash - rest.flash,
        "The tables for NFC, in an image that needs them": sum(map(len, nfc_tables())),
        "The table for single_word, likewise": len(
            category_table(spaces=False, word_characters=True)
        ),
    }
    return markdown_table(["Part", "Bytes"], [[part, f"{n:,}"] for part, n in sizes.items()])


def _conformance_time(vocab: tokmote.Vocab, board: Board) -> str:
    port = ReferencePort(bytes(vocab), board.name, board.limits)
    draft = draft_for(Path(CONFORMANCE), "vocab", vocab, Client(PortChannel(port), vocab).greeting)
    suite, size = choose_cases(draft, has_dense_pass=False)
    whole_rows = [case.name for case in draft.spec.cases if case.name.startswith("whole row")]
    fitting = sum(name not in suite.left_out for name in whole_rows)
    return f"{size * BITS_PER_BYTE / DEFAULT_BAUD:.0f} s, with {fitting} of {len(whole_rows)}"


def _conformance_times() -> str:
    boards = [load_board(DEFAULT_BOARD), load_board("hifive1")]
    samples = ("llama-spm", "smollm2", "llama-bpe", "qwen2", "gemma-4")
    vocabs = {"The bundled one": tokmote.pack(BUNDLED / "vocabs" / "small.json")}
    vocabs |= {name: tokmote.pack(name) for name in samples}
    rows = [
        [name, f"{vocab.size:,}", *(_conformance_time(vocab, board) for board in boards)]
        for name, vocab in vocabs.items()
    ]
    titles = [f"{board.name}, frames of {board.limits.frame_size:,} bytes" for board in boards]
    return markdown_table(["Vocabulary", "Tokens", *titles], rows)


class Table(NamedTuple):
    page: Path
    name: str  # of the comment that opens it
    make: Callable[[], str]


_DOCS = ROOT / "docs"

# These are read from the source, so a test can hold the manual to them.
LIMITS = (
    Table(_DOCS / "boards.md", "memory", _board_memory),
    Table(_DOCS / "boards.md", "limits", _device_limits),
    Table(_DOCS / "guarantees.md", "files", _file_limits),
)

# These are measured, and move a little with most changes.
SIZES = (
    Table(_DOCS / "boards.md", "size", _part_sizes),
    Table(_DOCS / "json-schema.md", "sizes", _schema_sizes),
    Table(_DOCS / "vocabularies.md", "normalizer", _normalizer_sizes),
    Table(_DOCS / "replay.md", "conformance", _conformance_times),
)


def update() -> None:
    for page, name, make in (*LIMITS, *SIZES):
        rewrite_section(page, name, make())
