"""Rows of logits whose values are the same for every vocabulary.

A row has a few finite logits, and -infinity for the rest. The vocabulary decides only which ids
hold them, and the ids keep their order. So the sampler does the same arithmetic on every
vocabulary, and a fault that changes a bit with one changes it with all. A row also costs the same
few bytes on a UART, however large the vocabulary is.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tokmote.replay.noise import bell_noise
from tokmote.replay.trace import SYNTHETIC, RecordedRow, Trace
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import Attribute

TRACE_NAME = "conformance.tkt"  # what the cases call the trace, which is only in memory
FINITE_LOGITS = 48

Table = dict[str, Any]  # a case, or a part of one, as a suite file has it


def evenly_spaced(ids: Sequence[int], count: int) -> list[int]:
    """Return at most `count` of `ids`, among them the first and the last."""
    count = min(count, len(ids))
    return [ids[index * (len(ids) - 1) // max(count - 1, 1)] for index in range(count)]


class TraceBuilder:
    """Collects the rows of all the cases in one trace."""

    def __init__(self, vocab: Contents) -> None:
        self._vocab = vocab
        self._runs: dict[str, list[RecordedRow]] = {}
        self._non_end_ids = np.flatnonzero(vocab.attributes & Attribute.END.value == 0).tolist()
        self.ids = self.spread_ids(FINITE_LOGITS)  # the ids that hold the logits by default

    def spread_ids(self, count: int) -> list[int]:
        """Return ids from the whole range, none of which ends a turn."""
        return evenly_spaced(self._non_end_ids, count)

    def given(self, name: str, rows: Iterable[npt.ArrayLike], ids: Sequence[int] = ()) -> Table:
        """Add rows that are equally long, and return a case that samples from them.

        `ids` ascend, and hold the logits. By default those are spread over the vocabulary.
        """
        logits = np.array(list(rows), np.float32)
        held = np.array(ids or self.spread_ids(logits.shape[1]), np.intp)
        rest = np.float32(-np.inf), np.float32(0)
        self._runs[name] = [RecordedRow(held, row[: len(held)], *rest) for row in logits]
        return {"name": name, "steps": len(logits), "logits": {"trace": TRACE_NAME}}

    def noise(
        self,
        name: str,
        steps: int,
        *,
        ids: Sequence[int] = (),
        seed: int | None = None,
        spread: float = 2.0,
        steady: bool = False,
    ) -> Table:
        """Do what `given` does, with rows of noise. The seed comes from `name` by default.

        With `steady`, every step has the same row.
        """
        held = sorted(set(ids or self.ids))
        seed = zlib.crc32(name.encode()) if seed is None else seed
        rows = (bell_noise(seed, 0 if steady else step, len(held)) for step in range(steps))
        return self.given(name, (row * np.float32(spread) for row in rows), held)

    def trace(self) -> Trace:
        used = {token for rows in self._runs.values() for token in rows[0].ids.tolist()}
        pieces = {token: self._vocab.piece(token) for token in sorted(used)}
        return Trace(SYNTHETIC, self._vocab.head.size, self._runs, pieces)
