"""Compares transcripts with each other, and with what a suite expects."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokmote.device.step import Turn
from tokmote.replay.fields import (
    Difference,
    Value,
    decision_fields,
    differences,
    numbered,
    step_fields,
)
from tokmote.replay.play import PlayedTurn, Transcript
from tokmote.replay.results import Failure
from tokmote.replay.suite import CaseSpec, TurnSpec

_CONFIDENCE_TOLERANCE = 1e-3  # so that a suite need give only four digits
_STALE = " from the suite's (if you edited the case, update or remove its expect_ keys)"


class Expected(NamedTuple):
    ids: list[int] | None = None  # of the prompt
    tokens: list[int] | None = None  # one for each step


def failure_at(
    transcript: Transcript, step: int, what: str, sides: tuple[str, str], found: list[Difference]
) -> Failure:
    """Return a Failure at `step`, with the text that was generated before it."""
    return Failure(step, what, sides, found, b"".join(transcript.texts[: max(step - 1, 0)]))


def against_ids(
    transcript: Transcript, expected: Expected, side: str, remark: str = ""
) -> Iterator[Failure]:
    """Yield a failure for each difference from the `expected` ids, whose source is `side`."""
    sides = ("device", side)
    if expected.ids is not None and transcript.started:
        ids, wanted = numbered("ids", transcript.ids), numbered("ids", expected.ids)
        if found := differences(ids, wanted):
            yield failure_at(transcript, 0, f"the prompt's ids differ{remark}", sides, found)
    # A pass that was cut short is compared only as far as it went.
    tokens, is_whole = transcript.tokens, transcript.turn or transcript.finished
    wanted_tokens = (expected.tokens or tokens)[: None if is_whole else len(tokens)]
    for number, (token, other) in enumerate(itertools.zip_longest(tokens, wanted_tokens), 1):
        if token != other:
            found = [Difference("token", token, other)]
            yield failure_at(transcript, number, f"the token differs{remark}", sides, found)


def _outcome_differences(spec: CaseSpec, transcript: Transcript, turn: Turn) -> list[Difference]:
    given: dict[str, Value] = {"text": b"".join(transcript.texts), "end": turn.end_reason}
    wanted: dict[str, Value] = dict(given)
    if spec.expect_text is not None:
        wanted["text"] = spec.expect_text.encode()
    if spec.expect_end is not None:
        wanted["end"] = spec.expect_end
    if spec.expect_forced is not None:
        given |= numbered("forced", transcript.forced)
        wanted |= numbered("forced", map(str.encode, spec.expect_forced))
    if spec.expect_confidence is not None and not math.isclose(
        spec.expect_confidence, turn.confidence or 0, rel_tol=_CONFIDENCE_TOLERANCE
    ):
        given["confidence"], wanted["confidence"] = turn.confidence, spec.expect_confidence
    for channel, text in (spec.expect_channels or {}).items():
        pairs = zip(transcript.steps, transcript.texts, strict=True)
        given[channel] = b"".join(piece for step, piece in pairs if step.channel == channel)
        wanted[channel] = text.encode()
    return differences(given, wanted)


def _turn_differences(spec: TurnSpec, played: PlayedTurn) -> list[Difference]:
    ended, found = played.ended, []
    confidence = spec.expect_confidence and float(np.float32(spec.expect_confidence))
    pairs: dict[str, tuple[Value, Value]] = {
        "outcome": (ended.outcome, spec.expect_outcome),
        "text": (ended.text.decode(errors="replace"), spec.expect_text),
        "confidence": (ended.confidence, confidence),
    }
    for name, (given, wanted) in pairs.items():
        found += [] if wanted is None else differences({name: given}, {name: wanted})
    if spec.expect_ids is not None:
        found += differences(numbered("ids", played.ids), numbered("ids", spec.expect_ids))
    if spec.expect_structs is not None:
        structs = bytes.fromhex(spec.expect_structs)
        found += differences(numbered("structs", ended.structs), numbered("structs", structs))
    return found


def _against_turns(spec: CaseSpec, transcript: Transcript) -> Iterator[Failure]:
    step, sides = 0, ("device", "expected")
    for number, (turn, played) in enumerate(zip(spec.turns, transcript.turns, strict=False), 1):
        step += played.ended.model_calls
        if found := _turn_differences(turn, played):
            yield Failure(step, f"turn {number} differs{_STALE}", sides, found, played.ended.text)
    if transcript.finished and (count := len(transcript.turns)) < len(spec.turns):
        what = f"turn {count + 1} needs more steps than the case has, or has no call to follow"
        found = [Difference("turns", count, len(spec.turns))]
        yield failure_at(transcript, len(transcript.tokens) + 1, what, sides, found)


def against_expected(spec: CaseSpec, transcript: Transcript) -> Iterator[Failure]:
    """Yield a failure for each difference from the case's expect_ keys."""
    yield from against_ids(
        transcript, Expected(spec.expect_ids, spec.expect_tokens), "expected", _STALE
    )
    yield from _against_turns(spec, transcript)
    if transcript.turn and (found := _outcome_differences(spec, transcript, transcript.turn)):
        what, sides = f"the outcome differs{_STALE}", ("device", "expected")
        yield failure_at(transcript, len(transcript.steps), what, sides, found)


def against_each_other(sparse: Transcript, dense: Transcript) -> Iterator[Failure]:
    """Yield a failure for each step at which the sparse and the dense pass differ."""
    both = (
        [*map(step_fields, each.steps), *map(decision_fields, each.decisions)]
        for each in (sparse, dense)
    )
    for number, (left, right) in enumerate(zip(*both, strict=False), 1):
        if found := differences(left, right):
            yield failure_at(sparse, number, "the two passes differ", ("sparse", "dense"), found)
