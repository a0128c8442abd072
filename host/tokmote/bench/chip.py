"""Runs chip_program.c, which counts the instructions of library calls with no server around."""

import contextlib
import dataclasses
import enum
import functools
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokmote.boards.board import DEFAULT_BOARD, FIRMWARE, Board, load_board
from tokmote.boards.emulator import Machine, emulate_fast
from tokmote.codegen.images import FEW_IDS, export_sizing
from tokmote.device.ports import FifoPort, Port
from tokmote.device.reference import host_client
from tokmote.device.rows import Row
from tokmote.formats.limits import row_work_size
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import Status
from tokmote.grammar.grammar import Grammar
from tokmote.support.errors import LinkError, MismatchError
from tokmote.toolchain import build
from tokmote.toolchain.cache import Builder
from tokmote.toolchain.compilers import DEFAULT_TOOLCHAIN
from tokmote.vocab.vocab import Vocab

M0, M4, M55 = "Cortex-M0", "Cortex-M4", "Cortex-M55"

# For each core, the board whose flags compile the code, and the board that runs it. No emulated
# Cortex-M0 has room for 32,000 tokens, but its code takes the same instructions on a Cortex-M4.
_BOARDS = {
    M4: (DEFAULT_BOARD, DEFAULT_BOARD),
    M0: ("microbit", DEFAULT_BOARD),
    M55: ("mps3-an547", "mps3-an547"),
}
CORES = tuple(_BOARDS)

_PROGRAM = Path(__file__).with_name("chip_program.c")
_DATA_SIZE = 128 * 1024
_REQUEST, _REPLY = struct.Struct("<6I"), struct.Struct("<3I")
_REPLY_SECONDS = 120


class Call(enum.IntEnum):
    """The program's CALLS, in the same order."""

    OPEN_VOCAB = 0
    SET_SAMPLER = enum.auto()
    SET_GRAMMAR = enum.auto()
    BEGIN_ROW = enum.auto()
    FEED_ROW = enum.auto()
    FINISH_ROW = enum.auto()
    ACCEPT = enum.auto()
    OPEN_TRUSTED_VOCAB = enum.auto()
    DECODE = enum.auto()
    ENCODE = enum.auto()


class Reply(NamedTuple):
    instructions: int
    status: int
    result: int


@functools.cache
def _build(core: str) -> tuple[Board, Path]:
    """Return the board that runs this core's code, and the program's ELF file."""
    model, carrier = map(load_board, _BOARDS[core])
    board = dataclasses.replace(carrier, flags=model.flags)
    builder = Builder([model.compiler], [FIRMWARE, model.folder])
    flags = build.firmware_flags(board, DEFAULT_TOOLCHAIN)
    objects = [  # the library's are those of the replay firmware, and so are in the cache
        *builder.compile(build.library_sources(), build.firmware_flags(model, DEFAULT_TOOLCHAIN)),
        *builder.compile([*build.runtime_sources(board, build.Link.FAST), _PROGRAM], flags),
    ]
    flags += build.firmware_link_flags(board, DEFAULT_TOOLCHAIN)
    return board, builder.link(objects, flags, "chip.elf", script=board.folder / "memory.ld").path


class Chip:
    """A core at an export's default limits. Each choice that it makes is checked on the host."""

    def __init__(self, port: Port, vocab: Vocab) -> None:
        self.vocab, self.host = vocab, host_client(vocab)
        self._port = port
        self._work_size = 0
        self.call(Call.OPEN_VOCAB, len(bytes(vocab)))

    def call(self, call: Call, *arguments: int, data: bytes = b"") -> Reply:
        self._port.write(_REQUEST.pack(call, len(data), *(*arguments, 0, 0, 0, 0)[:4]) + data)
        received, deadline = b"", time.monotonic() + _REPLY_SECONDS
        while len(received) < _REPLY.size:
            if time.monotonic() > deadline:
                raise LinkError(f"{self._port.name} did not answer {call.name}. Try again.")
            received += self._port.read()
        reply = Reply(*_REPLY.unpack_from(received))
        if reply.status not in (Status.OK, Status.NEED_AGAIN):
            raise MismatchError(f"{self._port.name} failed {call.name}. Report this as a bug.")
        return reply

    def start(self, grammar: Grammar | None = None, **options: float) -> None:
        """Start a turn with the default sampler, but for `options`."""
        options = {"seed": 1, **options}
        self.host.set_sampler(options)
        self.host.set_grammar(bytes(grammar or b""))
        pairs = b"".join(OPTIONS[name].pack(value) for name, value in options.items())
        self.call(Call.SET_SAMPLER, len(options), data=pairs)
        if grammar:
            sizing = export_sizing("grammar", bytes(grammar))
            self.call(Call.SET_GRAMMAR, sizing.nesting, sizing.alternatives, data=bytes(grammar))
        self._work_size = row_work_size(int(OPTIONS["top_k"].default), FEW_IDS)

    def _feed(self, row: Row, at_once: int | None) -> Iterator[int]:
        room = _DATA_SIZE // row.raw.itemsize
        for first in range(0, len(row), room):
            logits = row.raw[first : first + room]
            arguments = first, len(logits), at_once or len(logits)
            yield self.call(Call.FEED_ROW, *arguments, data=logits.tobytes()).instructions

    def sample(self, row: Row, *, at_once: int | None = None, stats: bool = False) -> int:
        """Count beginning a row, feeding it `at_once` logits at a time, and finishing it."""
        cost = self.call(Call.BEGIN_ROW, self._work_size, stats, data=row.header(0)).instructions
        while True:
            cost += sum(self._feed(row, at_once))
            reply = self.call(Call.FINISH_ROW)
            cost += reply.instructions
            if reply.status == Status.OK:
                break
        if reply.result != self.host.sample_dense(row, stats=stats).token:
            raise MismatchError("A board and the host disagree. Run `tokmote replay` to see where.")
        return cost

    def accept(self, token: int) -> int:
        self.host.accept(token)
        return self.call(Call.ACCEPT, token).instructions


@contextlib.contextmanager
def open_chip(core: str, vocab: Vocab) -> Iterator[Chip]:
    board, elf = _build(core)
    with emulate_fast(Machine(board, elf, bytes(vocab), count_instructions=True)) as link:
        yield Chip(FifoPort(f"The emulated {core}", link, elf), vocab)
