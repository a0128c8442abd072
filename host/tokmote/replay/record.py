"""Records logits along the tokens that a suite's own cases choose."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokmote.device.reference import host_client
from tokmote.models.model import Model
from tokmote.replay.cases import (
    Case,
    Suite,
    assemble,
    compile_grammar,
    locating_errors,
    sampler_options,
)
from tokmote.replay.logits import Rows
from tokmote.replay.play import Transcript, play_to_end
from tokmote.replay.stored_assistant import StoredAssistant
from tokmote.replay.suite import CaseSpec, SuiteSpec
from tokmote.replay.trace import RecordedRow, Trace
from tokmote.sources.vocabularies import pack
from tokmote.support.errors import InputError
from tokmote.support.values import Logits
from tokmote.vocab.vocab import Vocab, contents_of

KEPT_LOGITS = 512  # how many of each row's best logits a trace stores, by default

_IN_MEMORY_TRACE = "the model's own"  # in place of a trace's file name

_log = logging.getLogger(__name__)

# Returns the logits for a case's next step, given its transcript so far.
NextLogits = Callable[[CaseSpec, Transcript], Logits]


@dataclass(frozen=True)
class Recording:
    trace: Trace
    transcripts: list[Transcript]  # one for each case


def run_model(model: Model) -> NextLogits:
    """Return a function that feeds `model` a case's tokens, and returns its next logits."""

    def next_logits(_: CaseSpec, so_far: Transcript) -> Logits:
        if not so_far.ids:
            raise InputError("A model needs a prompt. Give it some text.")
        if not so_far.steps:
            return model.start(so_far.ids + so_far.unfed)
        return model.feed(so_far.unfed)

    return next_logits


class _Recorder:
    """A source of rows that stores each one as it is asked for.

    It returns the row as a replay will rebuild it, so the replay chooses the same tokens.
    """

    kind = "logits being recorded"

    def __init__(self, source: NextLogits, case: CaseSpec, size: int, kept: int) -> None:
        self.transcript = Transcript()
        self.rows: list[RecordedRow] = []
        self._source, self._case, self._size, self._kept = source, case, size, kept

    def row(self, step: int) -> Logits:
        logits = self._source(self._case, self.transcript)
        if len(logits) < self._size:
            raise InputError(
                f"A row has {len(logits):,} logits, but the vocabulary has {self._size:,} tokens. "
                "Use the vocabulary of the same model."
            )
        logits, kept = logits[: self._size], self._kept
        if wanted := self.transcript.wanted:  # these ids need not be among the row's best
            logits = np.where(np.isin(np.arange(self._size), wanted), logits, -np.inf)
            kept = min(kept, len(wanted))
        self.rows.append(RecordedRow.of(logits, kept))
        return self.rows[-1].expand(self._size, self._case.name, step)


def _trace_of(name: str, vocab: Vocab, runs: Mapping[str, Sequence[RecordedRow]]) -> Trace:
    used = sorted({token for run in runs.values() for row in run for token in row.ids.tolist()})
    pieces = contents_of(vocab).pieces
    return Trace(name, vocab.size, runs, {token: pieces[token] for token in used})


def record(
    name: str,
    source: NextLogits,
    vocab: Vocab,
    cases: Iterable[CaseSpec],
    path: Path,
    kept: int = KEPT_LOGITS,
    assistant: StoredAssistant | None = None,
) -> Recording:
    """Record a run for each case, under the case's name. `path` is that of the suite."""
    recorders = {}
    for spec in cases:
        _log.info("Recording '%s'", spec.name)
        recorder = recorders[spec.name] = _Recorder(source, spec, vocab.size, kept)
        with locating_errors(path, spec):
            grammar = compile_grammar(spec, path.parent, vocab)
            rows = Rows(recorder, spec.logits)
            case = Case(spec, sampler_options(spec), grammar, rows, assistant=assistant)
            play_to_end(host_client(vocab), case, recorder.transcript, dense=True)
    trace = _trace_of(name, vocab, {run: recorder.rows for run, recorder in recorders.items()})
    return Recording(trace, [recorder.transcript for recorder in recorders.values()])


def with_own_logits(path: Path, spec: SuiteSpec, model: Model) -> Suite:
    """Return the suite with this model's vocabulary and logits, and without its expect_ keys."""
    if spec.assistant is not None:
        raise InputError(
            f"{path} has an assistant, which is compiled for one model. For another, make a suite "
            "with `tokmote record --assistant`."
        )
    kept = (case.without_expectations().table() for case in spec.cases)
    cases = [{**t, "logits": {"trace": _IN_MEMORY_TRACE}} if t.get("steps") else t for t in kept]
    own = SuiteSpec.model_validate({**spec.table(), "vocab": model.vocab_source, "case": cases})
    own = own.model_copy(update={"packed_from": None})
    vocab = pack(model.vocab_source)
    recording = record(model.name, run_model(model), vocab, own.cases, path)
    return assemble(path, own, vocab, {_IN_MEMORY_TRACE: recording.trace})
