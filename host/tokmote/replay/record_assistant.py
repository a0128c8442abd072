"""Records an assistant's turns, as a suite that replays them with no model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tokmote.assistant.image import Compiled
from tokmote.assistant.session import Model
from tokmote.models.runner import reusable_length
from tokmote.replay.play import PlayedTurn, Transcript
from tokmote.replay.record import KEPT_LOGITS, NextLogits, Recording, record
from tokmote.replay.stored_assistant import StoredAssistant
from tokmote.replay.suite import MAX_STEPS, CaseSpec, TurnSpec
from tokmote.support.errors import InputError
from tokmote.support.values import Logits


def _following(model: Model) -> NextLogits:
    """Return a function that brings `model` to the ids that the device has fed."""
    held: list[int] = []

    def next_logits(_: CaseSpec, so_far: Transcript) -> Logits:
        shared = reusable_length(held, so_far.ids)
        model.rewind(shared)
        held[:] = so_far.ids
        return np.asarray(model.feed(held[shared:]), np.float32)

    return next_logits


def _with_outcome(turn: TurnSpec, played: PlayedTurn) -> dict[str, Any]:
    """Return the turn's table, with expect_ keys for what it gave when it was played."""
    ended = played.ended
    return {
        **turn.table(),
        "expect_ids": played.ids,
        "expect_outcome": ended.outcome,
        "expect_text": ended.text.decode(errors="replace"),
        "expect_confidence": float(str(np.float32(ended.confidence))),  # the shortest exact one
        "expect_structs": ended.structs.hex(" ", -4),
    }


def record_assistant(
    name: str,
    compiled: Compiled,
    model: Model,
    conversations: Mapping[str, Sequence[TurnSpec]],
    path: Path,
    kept: int = KEPT_LOGITS,
) -> tuple[Recording, list[dict[str, Any]]]:
    """Record a case for each conversation, and return those cases' tables without their `logits`.

    `name` is the model's, and `path` the suite's.
    """
    stored = StoredAssistant.of(compiled.image, compiled.script.assistant.path, compiled.vocab)
    specs = [
        CaseSpec(name=title, steps=MAX_STEPS, turn=list(turns))
        for title, turns in conversations.items()
    ]
    made = record(name, _following(model), compiled.vocab, specs, path, kept, stored)
    return made, list(map(_case_table, specs, made.transcripts))


def _case_table(spec: CaseSpec, transcript: Transcript) -> dict[str, Any]:
    for ended in (turn.ended for turn in transcript.turns):
        if ended.outcome == "error":
            raise InputError(f"'{spec.name}' cannot be recorded. {ended.error}")
    if len(transcript.turns) < len(spec.turns):
        raise InputError(
            f"'{spec.name}' has a result, but the outcome before it is "
            f"'{transcript.turns[-1].ended.outcome}', and not a call. Leave the result out."
        )
    return {
        "name": spec.name,
        "steps": len(transcript.tokens),
        "expect_tokens": transcript.tokens,
        "turn": list(map(_with_outcome, spec.turns, transcript.turns)),
    }
