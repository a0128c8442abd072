"""Rows of logits recorded from a model (.tkt). See docs/formats.md."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tokmote.formats.image import ImageKind, words
from tokmote.replay.noise import bell_noise
from tokmote.support.files import StrPath, read_bytes, write_bytes
from tokmote.support.values import Ids, Logits

_TRACE = ImageKind(
    name="trace",
    magic=b"TKMT",
    version=1,
    required=frozenset({"META", "ROWS", "TOKN", "LOGT", "NAME", "TEXT"}),
    remedy="Record it again.",
)

SYNTHETIC = "no model"  # in place of a model's name, for rows that were made up

_ROW = np.dtype([("count", "<u4"), ("mean", "<f4"), ("deviation", "<f4")])
_NAME = np.dtype([("token", "<u4"), ("size", "<u4")])


@dataclass(frozen=True)
class RecordedRow:
    """The best logits of a row, and the mean and deviation of the rest."""

    ids: Ids
    logits: Logits
    mean: np.float32
    deviation: np.float32

    @classmethod
    def of(cls, row: Logits, kept: int) -> Self:
        order = np.argsort(-row, kind="stable")
        rest = row[order[kept:]]
        rest = rest[np.isfinite(rest)] if np.isfinite(rest).any() else np.zeros(1, np.float32)
        return cls(order[:kept], row[order[:kept]], np.float32(rest.mean()), np.float32(rest.std()))

    def expand(self, size: int, run: str, step: int, id_map: Ids | None = None) -> Logits:
        """Return a whole row: the recorded logits, and seeded noise below them for the rest.

        `id_map` gives the place of each recorded id in another vocabulary, or -1.
        """
        noise = np.full(size, self.mean)
        if self.deviation:
            noise += bell_noise(zlib.crc32(run.encode()), step, size) * self.deviation
        lowest_kept = self.logits.min()
        row: Logits = lowest_kept - np.abs(lowest_kept - noise)  # reflected to stay below
        ids = self.ids if id_map is None else id_map[self.ids]
        np.maximum.at(row, ids[ids >= 0], self.logits[ids >= 0])
        return row


@dataclass(frozen=True)
class Trace:
    """The rows of several runs of one model, by each run's name."""

    model: str
    vocab_size: int
    runs: Mapping[str, Sequence[RecordedRow]]
    pieces: Mapping[int, bytes]  # each recorded id's text, to map rows to another vocabulary

    def save(self, path: StrPath) -> None:
        rows = [row for run in self.runs.values() for row in run]
        lengths = {name: len(run) for name, run in self.runs.items()}
        meta = {"model": self.model, "vocab_size": self.vocab_size, "runs": lengths}
        sections = {
            "META": json.dumps(meta).encode(),
            "ROWS": np.array([(len(r.ids), r.mean, r.deviation) for r in rows], _ROW).tobytes(),
            "TOKN": b"".join(words(row.ids) for row in rows),
            "LOGT": b"".join(row.logits.tobytes() for row in rows),
            "NAME": np.array([(t, len(text)) for t, text in self.pieces.items()], _NAME).tobytes(),
            "TEXT": b"".join(self.pieces.values()),
        }
        write_bytes(path, _TRACE.build(sections))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        sections = _TRACE.parse(read_bytes(path), path)
        try:
            meta = json.loads(sections["META"])
            rows, pieces = _read_rows(sections), _read_pieces(sections)
            runs, at = {}, 0
            for name, length in meta["runs"].items():
                runs[name], at = rows[at : at + length], at + length
            recorded = set(np.frombuffer(sections["TOKN"], "<u4").tolist())
            if at != len(rows) or recorded != pieces.keys() or max(recorded) >= meta["vocab_size"]:
                raise ValueError("the sections disagree")
            return cls(str(meta["model"]), int(meta["vocab_size"]), runs, pieces)
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise _TRACE.damaged(path) from error


def _read_rows(sections: Mapping[str, bytes]) -> list[RecordedRow]:
    heads = np.frombuffer(sections["ROWS"], _ROW)
    ids = np.frombuffer(sections["TOKN"], "<u4").astype(np.intp)
    logits = np.frombuffer(sections["LOGT"], "<f4")
    if not heads["count"].sum() == len(ids) == len(logits) or not heads["count"].all():
        raise ValueError("the rows do not add up")
    cuts = np.cumsum(heads["count"])[:-1]
    parts = np.split(ids, cuts), np.split(logits, cuts), heads["mean"], heads["deviation"]
    return [RecordedRow(*fields) for fields in zip(*parts, strict=True)]


def _read_pieces(sections: Mapping[str, bytes]) -> dict[int, bytes]:
    pieces, at = {}, 0
    for token, size in np.frombuffer(sections["NAME"], _NAME).tolist():
        pieces[token], at = sections["TEXT"][at : at + size], at + size
    return pieces
