"""Counts instructions for models of a size that runs on a chip, at an export's default limits."""

import json
import logging
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tokmote.bench import inputs
from tokmote.bench.chip import CORES, M0, M4, M55, Call, Chip, open_chip
from tokmote.bench.figure import Figure
from tokmote.device.rows import Row
from tokmote.formats.image import words
from tokmote.support.errors import MismatchError
from tokmote.vocab.vocab import Vocab, contents_of

_Counts = Iterator[tuple[str, float]]
_Job = Callable[[Chip], _Counts]

_ROWS = 8
_LABEL = "take the bread out, now!"  # as long as the maxLength of set_timer's label

_TARGETS: Mapping[str, Mapping[str, float]] = {
    "512 tokens: greedy": {M0: 7_000},
    "512 tokens: the default chain": {M0: 140_000},
    "32,000 tokens: opening a trusted image": {M4: 40_000},
    "32,000 tokens: decoding a token": {M4: 180},
    "32,000 tokens: greedy, fed 32 logits at a time": {M4: 165_000},
    "32,000 tokens: greedy int16, a logit": {M4: 3.6},
    "32,000 tokens: greedy int32, a logit": {M4: 3.6},
    "32,000 tokens: greedy float16, a logit": {M4: 4.5},
    "32,000 tokens: a tool call's worst step": {M4: 1_500_000},
    "32,000 tokens: top-p 0.9 with no top-k": {M4: 1_300_000},
    "32,000 tokens, compact: tokenizing, a byte": {M4: 1_500},
    "49,152 tokens, compact: tokenizing, a byte": {M4: 1_500},
    "151,936 tokens, compact: tokenizing, a byte": {M4: 1_500},
    "151,936 tokens: the default chain on float32, a logit": {M55: 1.1},
    "151,936 tokens: the default chain on int8, a logit": {M4: 1.3, M55: 0.55},
}

_log = logging.getLogger(__name__)


def _mean(chip: Chip, dtype: str = "float32", count: int = _ROWS, **how: Any) -> float:
    """Return the mean cost of sampling the first rows of the `long` suite."""
    rows = map(inputs.workload(chip.vocab).plain.rows.row, range(count))
    return statistics.mean(chip.sample(inputs.as_type(row, dtype), **how) for row in rows)


def _opening(chip: Chip) -> _Counts:
    size = len(bytes(chip.vocab))
    yield "opening an image", chip.call(Call.OPEN_VOCAB, size).instructions
    yield "opening a trusted image", chip.call(Call.OPEN_TRUSTED_VOCAB, size).instructions


def _decoding(chip: Chip) -> _Counts:
    """Decode the sample text with one call for each token, as when a model writes it."""
    text = inputs.sample_text()
    ids = chip.host.tokenize(text).ids
    reply = chip.call(Call.DECODE, len(ids), data=words(ids))
    if reply.result != len(text):
        raise MismatchError("A board decoded the sample text wrongly. Report this as a bug.")
    yield "decoding a token", reply.instructions / len(ids)


def _encoding(chip: Chip) -> _Counts:
    text = inputs.sample_text()
    reply = chip.call(Call.ENCODE, len(text), data=text)
    if reply.result != sum(chip.host.tokenize(text).ids):
        raise MismatchError("A board and the host disagree. Run `tokmote replay` to see where.")
    yield "tokenizing, a byte", reply.instructions / len(text)


def _plain_rows(chip: Chip) -> _Counts:
    chip.start(temp=0)
    yield "greedy", _mean(chip)
    chip.start()
    yield "the default chain", _mean(chip)


def _ways_to_feed(chip: Chip) -> _Counts:
    chip.start(temp=0)
    yield "greedy, fed 32 logits at a time", _mean(chip, at_once=32)
    for dtype in ("int8", "int16", "int32", "float16"):
        yield f"greedy {dtype}, a logit", _mean(chip, dtype) / chip.vocab.size


def _statistics(chip: Chip) -> _Counts:
    chip.start(temp=0)
    added = _mean(chip, count=1, stats=True) - _mean(chip, count=1)
    yield "statistics, added to a logit", added / chip.vocab.size


def _large_rows(chip: Chip) -> _Counts:
    chip.start()
    rows = [inputs.peaked_noise(chip.vocab.size, step) for step in range(_ROWS)]
    for dtype in ("float32", "int8"):
        cost = statistics.mean(chip.sample(inputs.as_type(row, dtype)) for row in rows)
        yield f"the default chain on {dtype}, a logit", cost / chip.vocab.size


def _tool_call(chip: Chip) -> _Counts:
    """Follow a call whose string reaches its maxLength, and ends with a token a character."""
    call = json.dumps({"name": "set_timer", "arguments": {"minutes": 125, "label": _LABEL}})
    end = call.index(_LABEL) + len(_LABEL)
    tokens = inputs.spell(chip.vocab, call[: end - 6], *call[end - 6 : end], call[end:])
    chip.start(inputs.home_tools(chip.vocab, "schema"))
    costs = [
        chip.sample(inputs.peaked_noise(chip.vocab.size, step)) + chip.accept(token)
        for step, token in enumerate(tokens)
    ]
    yield "a tool call's median step", statistics.median(costs)
    yield "a tool call's worst step", max(costs)


def _top_p(chip: Chip) -> _Counts:
    """Count every pass of a step, with llama2.c's settings."""
    job, case = "top-p 0.9 with no top-k", inputs.workload(chip.vocab).plain
    chip.start(top_k=0, top_p=0.9, min_p=0, temp=1)
    costs = [chip.sample(case.rows.row(step)) for step in range(case.spec.steps)]
    yield job, statistics.mean(costs)
    yield f"{job}, worst step", max(costs)
    yield f"{job}, an all-equal row", chip.sample(Row.of(np.ones(chip.vocab.size)))


def _plan() -> Iterator[tuple[Vocab, Mapping[_Job, Iterable[str]]]]:
    """Yield each vocabulary with its jobs, and the cores that run each job."""
    yield inputs.small_spm(), {_encoding: [M4], _plain_rows: CORES, _tool_call: CORES}
    yield (
        inputs.vocab_named("llama-spm"),
        {
            _opening: CORES,
            _encoding: [M4],
            _decoding: CORES,
            _plain_rows: CORES,
            _ways_to_feed: CORES,
            _statistics: CORES,
            _tool_call: CORES,
            _top_p: [M4],
        },
    )
    yield inputs.vocab_named("smollm2"), {_tool_call: [M4]}
    yield inputs.vocab_named("qwen2"), {_large_rows: [M4, M55], _tool_call: [M4]}
    yield inputs.compact_named("llama-spm"), {_encoding: [M4], _decoding: [M4]}
    for name in ("smollm2", "qwen2"):
        yield inputs.compact_named(name), {_encoding: [M4]}


def count_chip_models() -> Iterator[Figure]:
    for vocab, jobs in _plan():
        layout = ", compact" if contents_of(vocab).is_compact else ""
        for core in CORES:
            if not (chosen := [job for job, cores in jobs.items() if core in cores]):
                continue
            _log.info("Counting instructions at %d tokens on a %s", vocab.size, core)
            with open_chip(core, vocab) as chip:
                counts = [count for job in chosen for count in job(chip)]
            for name, count in counts:
                title = f"{vocab.size:,} tokens{layout}: {name}"
                yield Figure(title, core, float(count), _TARGETS.get(title, {}).get(core))
