"""Makes a case's rows of logits, from a trace or from seeded noise."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tokmote.device.rows import Row
from tokmote.formats.protocol import LOGIT_TYPES
from tokmote.grammar.pieces import Speller
from tokmote.replay.noise import bell_noise
from tokmote.replay.suite import CaseSpec, LogitsSpec
from tokmote.replay.trace import SYNTHETIC, Trace
from tokmote.support.errors import InputError, suggest
from tokmote.support.values import Ids, Logits, token_id
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import Attribute

_SCRIPT_LEAD = 30  # added to a scripted token's logit, to put it above the noise


class RowSource(Protocol):
    @property
    def kind(self) -> str:
        """A description of these logits, for reports."""
        ...

    def row(self, step: int) -> Logits: ...


def convert(logits: Logits, spec: LogitsSpec) -> Row:
    """Return a row of the type in `spec`. Integers are rounded and clipped; bfloat16 truncates."""
    if spec.dtype not in LOGIT_TYPES:
        raise InputError(f"There is no dtype '{spec.dtype}'. {suggest(spec.dtype, LOGIT_TYPES)}")
    if spec.dtype == "bfloat16":
        bits = (logits.view(np.uint32) >> 16).astype(np.uint16)
        return Row.of(bits, spec.dtype, spec.scale, spec.zero_point)
    values: Any = logits
    with np.errstate(all="ignore"):
        if "int" in spec.dtype:
            bounds = np.iinfo(spec.dtype)
            levels = np.rint(logits.astype(np.float64) / spec.scale) + float(spec.zero_point)
            values = np.clip(levels, bounds.min, bounds.max)
        return Row.of(values.astype(spec.dtype), None, spec.scale, spec.zero_point)


@dataclass(frozen=True)
class Rows:
    """A case's rows, converted to the type that it names."""

    source: RowSource
    spec: LogitsSpec

    @property
    def kind(self) -> str:
        return self.source.kind

    @property
    def recorded(self) -> tuple[Trace, str] | None:
        """The trace and the name of the run in it, or None if the rows are not recorded ones."""
        source = self.source
        return (source.trace, source.run) if isinstance(source, _TraceRows) else None

    def row(self, step: int) -> Row:
        return convert(self.source.row(step), self.spec)


@dataclass(frozen=True)
class _SyntheticRows:
    spec: LogitsSpec
    characters: Logits  # 1 for each one-character token, else 0
    script: list[int]  # the token to rank first at each step; the last one repeats

    @property
    def kind(self) -> str:
        return "scripted synthetic logits" if self.script else "synthetic logits"

    def row(self, step: int) -> Logits:
        noise = bell_noise(self.spec.seed, 0 if self.spec.steady else step, len(self.characters))
        favour = self.characters * np.float32(self.spec.favour_characters)
        row = noise * np.float32(self.spec.spread) + favour
        row[self.script[step : step + 1] or self.script[-1:]] += np.float32(_SCRIPT_LEAD)
        return row


@dataclass(frozen=True)
class _TraceRows:
    trace: Trace
    run: str
    size: int
    id_map: Ids | None  # None if the trace was recorded with this vocabulary

    @property
    def kind(self) -> str:
        if self.trace.model == SYNTHETIC:
            return "synthetic logits"
        if self.id_map is None:
            return f"logits recorded from {self.trace.model}"
        return f"stand-in logits, mapped by token text from {self.trace.model}"

    def row(self, step: int) -> Logits:
        return self.trace.runs[self.run][step].expand(self.size, self.run, step, self.id_map)


class RowMaker:
    """Makes the rows of one suite's cases, and shares what they have in common."""

    def __init__(self, vocab: Contents, folder: Path, traces: Mapping[str, Trace]) -> None:
        self._vocab = vocab
        self._pieces = vocab.pieces
        self._folder = folder
        self._traces = {name: (trace, self._map_ids(trace)) for name, trace in traces.items()}

    @functools.cached_property
    def _speller(self) -> Speller:
        return Speller(self._vocab)

    def _spell(self, item: str | int) -> Iterator[int]:
        """Yield an id as it is, or the tokens of a text, taking the longest piece each time."""
        if isinstance(item, int):
            yield token_id(item, len(self._pieces))
            return
        text, at = item.encode(), 0
        while at < len(text):
            token, size = next(self._speller.starting(text, at), (0, 0))
            if size == 0:
                raise InputError(f"No token spells byte {text[at]:#04x} of the script. Remove it.")
            yield token
            at += size

    def _script(self, items: list[str | int]) -> list[int]:
        """Return the tokens of a script, followed by an end token."""
        tokens = [token for item in items for token in self._spell(item)]
        return tokens + self._vocab.having(Attribute.END)[:1] if items else []

    @functools.cached_property
    def _characters(self) -> Logits:
        texts = (piece.decode(errors="surrogateescape") for piece in self._pieces)
        return np.array([len(text) == 1 and text.isprintable() for text in texts], np.float32)

    def _map_ids(self, trace: Trace) -> Ids | None:
        """Return our id for each of the trace's, by token text; or None if the ids are ours."""
        if trace.vocab_size == len(self._pieces) and all(
            self._pieces[token] == piece for token, piece in trace.pieces.items()
        ):
            return None
        by_piece = self._speller.by_piece
        id_map = np.full(max(trace.pieces) + 1, -1, np.intp)
        id_map[list(trace.pieces)] = [by_piece.get(piece, -1) for piece in trace.pieces.values()]
        return id_map

    def rows_for(self, case: CaseSpec) -> Rows:
        convert(np.zeros(1, np.float32), case.logits)  # to refuse a bad type now
        return Rows(self._source_for(case), case.logits)

    def _source_for(self, case: CaseSpec) -> RowSource:
        name = case.logits.trace
        if name is None:
            return _SyntheticRows(case.logits, self._characters, self._script(case.logits.script))
        if name not in self._traces:
            trace = Trace.load(self._folder / name)
            self._traces[name] = trace, self._map_ids(trace)
        trace, id_map = self._traces[name]
        run = case.logits.run or case.name
        if run not in trace.runs:
            raise InputError(f"{name} has no run named '{run}'. {suggest(run, trace.runs)}")
        if (recorded := len(trace.runs[run])) < case.steps:
            raise InputError(f"The run '{run}' has only {recorded} rows. Use no more steps.")
        return _TraceRows(trace, run, len(self._pieces), id_map)
