"""Runs harness.c, which times tokmote's C and llama.cpp's."""

import ctypes
import functools
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import cffi
import numpy as np
import numpy.typing as npt

from tokmote.models.llama_sampler import LlamaGrammar, LlamaSampler
from tokmote.models.llama_vocab import LlamaVocab, llama_api
from tokmote.support.errors import ProgramError
from tokmote.support.files import read_text
from tokmote.support.values import Logits
from tokmote.toolchain.build import build_for_host
from tokmote.vocab.vocab import Vocab

SEED = 1

_HERE = Path(__file__).parent
_FFI = cffi.FFI()


class Timed(NamedTuple):
    seconds: float
    ids: list[int]


@functools.cache
def _library() -> Any:
    _FFI.cdef(re.sub("(?m)^#.*", "", read_text(_HERE / "harness.h")))
    path = build_for_host([_HERE / "harness.c"], "harness", ["-fno-semantic-interposition"])
    return _FFI.dlopen(str(path))


class Core:
    """tokmote's C on one vocabulary. Its state is in globals, so only the newest may be used."""

    def __init__(self, vocab: Vocab) -> None:
        self._c = _library()
        self._image = _FFI.new("char[]", bytes(vocab))
        if self._c.bench_open(self._image, len(bytes(vocab))) != 0:
            raise ProgramError("The core refuses this vocabulary. Clear the cache, and try again.")

    def start(self, grammar: bytes = b"") -> None:
        self._grammar = _FFI.new("char[]", grammar)
        if self._c.bench_start(SEED, self._grammar, len(grammar)) != 0:
            raise ProgramError("The core refuses this grammar. Clear the cache, and try again.")

    def repeat(self, row: Logits, times: int) -> Timed:
        """Take `times` steps on one row, and return their CPU time."""
        logits, ids = _FFI.from_buffer("float[]", row.data), _FFI.new("int32_t[]", times)
        started = time.thread_time()
        self._c.bench_repeat(logits, ids, times)
        return Timed(time.thread_time() - started, list(ids))


class Harness(Core):
    """Times tokmote and llama.cpp on one vocabulary. Each job returns its time and its ids."""

    def __init__(self, vocab: Vocab, llama: LlamaVocab) -> None:
        super().__init__(vocab)
        self.llama = llama
        self._row = np.zeros(vocab.size, np.float32)
        self._ids, self._count = _FFI.new("int32_t[]", 1 << 16), _FFI.new("size_t *")
        self._entries = _FFI.new("bench_candidate[]", vocab.size)
        self._peer = _FFI.new("bench_llama *", {"entries": self._entries})
        self._set_pointer("vocab", llama.handle)
        library = llama_api().llama_cpp._lib
        for name, symbol in (
            ("tokenize", "tokenize"),
            ("apply", "sampler_apply"),
            ("accept", "sampler_accept"),
        ):
            self._set_pointer(name, getattr(library, f"llama_{symbol}"))

    def _set_pointer(self, member: str, pointer: Any) -> None:
        """Store a ctypes pointer from llama-cpp-python in a member of the C's bench_llama."""
        address = ctypes.cast(pointer, ctypes.c_void_p).value or 0
        setattr(self._peer, member, _FFI.cast(_FFI.typeof(getattr(self._peer, member)), address))

    def _tokenized(self, seconds: float) -> Timed:
        return Timed(seconds, list(self._ids[0 : self._count[0]]))

    def tokenize(self, text: bytes) -> Timed:
        room = self._ids, len(self._ids), self._count
        return self._tokenized(self._c.bench_tokenize(text, len(text), *room))

    def llama_tokenize(self, text: bytes) -> Timed:
        room = self._ids, len(self._ids), self._count
        return self._tokenized(self._c.bench_llama_tokenize(self._peer, text, len(text), *room))

    def llama_start(self, gbnf: str | None = None) -> None:
        self._samplers = (
            LlamaSampler(self.llama, {"seed": SEED}),
            gbnf and LlamaGrammar(self.llama, gbnf),
        )
        self._set_pointer("chain", self._samplers[0].handle)
        self._set_pointer("grammar", self._samplers[1].handle if self._samplers[1] else None)

    def _copy_row(self, row: Logits) -> Any:
        """Return a new copy of `row`, so that it is in the CPU's cache as a model's output is."""
        self._row[:] = row
        return _FFI.from_buffer("float[]", self._row.data)

    def step(self, row: Logits) -> Timed:
        return Timed(self._c.bench_step(self._copy_row(row), self._ids), [self._ids[0]])

    def read(self, row: Logits) -> Timed:
        """Time one pass over the row that does no work, which no sampler can beat."""
        return Timed(self._c.bench_read(self._copy_row(row), self._ids), [])

    def llama_step(
        self,
        row: Logits,
        accepted: int,
        mask: npt.NDArray[np.uint32] | None = None,
        *,
        check_after: bool = False,
    ) -> Timed:
        """Time llama.cpp's choice from `row`, and then make it accept `accepted`.

        With `check_after`, it samples first and applies the grammar only if that refuses the token.
        """
        bits = _FFI.NULL if mask is None else _FFI.from_buffer("uint32_t[]", mask.data)
        arguments = self._peer, self._copy_row(row), bits, check_after, accepted, self._ids
        return Timed(self._c.bench_llama_step(*arguments), [self._ids[0]])
