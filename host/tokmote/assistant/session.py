"""Runs an assistant's turns on a device, which has the loop. The host only plays the model."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import numpy.typing as npt

from tokmote.assistant.cases import Call
from tokmote.assistant.image import Compiled
from tokmote.boards.images import join_images
from tokmote.device.assistant_client import AssistantClient, Decision, ModelStep
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.rows import Row
from tokmote.device.target import Target
from tokmote.formats.protocol import Outcome, SetAssistant, StepKind
from tokmote.support import values
from tokmote.support.errors import InputError


class Model(Protocol):
    """The part of `models.Model` that a session needs. `feed` is called once for each row."""

    def feed(self, ids: Sequence[int]) -> npt.ArrayLike | Row:
        """Append `ids`, and return the logits that follow them."""
        ...

    def rewind(self, length: int) -> None:
        """Forget all but the first `length` tokens."""
        ...


@dataclass(frozen=True)
class Choice:
    """A step at which the model was asked for logits."""

    token: int
    probability: float
    runner_up: int | None
    runner_up_probability: float
    favourite: int  # the highest of all its logits
    overruled: bool | None  # whether the grammar forbade that one; None if that is not known


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    error: str | None  # the cause, if the outcome is an error or truncated
    calls: tuple[Call, ...]  # none unless the outcome is a call, or unsure
    structs: bytes  # the same calls, as the device's array of tokmote_call
    text: str  # all that the model wrote
    confidence: float
    weakest: float  # the lowest probability of any step
    steps: tuple[Choice, ...]
    prompt: tuple[int, ...]  # all the ids before this turn's own
    tokens: int  # generated, forced ones included
    model_calls: int  # times that logits were asked for
    logits: int  # how many were needed


class Session:
    """An assistant on one device, which serves nothing else from then on.

    `sparse` sends only the best logits of a whole row. Without `forcing`, the model is asked for
    logits at every token. The fixed prompt is fed to `model` once, so nothing else may use it.
    """

    def __init__(
        self,
        client: Client,
        compiled: Compiled,
        model: Model,
        *,
        sparse: bool = False,
        forcing: bool = True,
    ) -> None:
        self.compiled, self._model, self._sparse = compiled, model, sparse
        options = SetAssistant(0) if forcing else SetAssistant.NO_FORCING
        self._device = AssistantClient(client, compiled.image, compiled.work_size, options)
        self._ids: list[int] = []  # that the device has fed
        self._evaluated = 0  # how many of them the model has
        self._prompt_size = 0  # how many of them come before this turn's own tokens

    def ask(self, text: str | bytes) -> Reply:
        """Run a turn on a user's sentence. Earlier turns are forgotten."""
        self._device.ask(values.text_bytes(text))
        return self._run()

    def tell(self, result: str | bytes) -> Reply:
        """Run a further turn on what the last turn's calls returned."""
        self._device.tell(values.text_bytes(result))
        return self._run()

    def prompt_ids(self, text: str | bytes) -> list[int]:
        """The whole prompt that the device makes of a sentence. The model is not asked."""
        self._device.ask(values.text_bytes(text))
        if self._take_feeds().kind == StepKind.DONE and (error := self._device.outcome().error):
            raise InputError(f"{error} Reword it.")
        return self._ids[: self._prompt_size]

    def _take_feeds(self) -> ModelStep:
        """Collect ids up to the next step of another kind, so that the model gets one batch."""
        while (step := self._device.step()).kind in (StepKind.REWIND, StepKind.FEED):
            self._ids[step.position :] = step.ids
            self._evaluated = min(self._evaluated, step.position)
            self._prompt_size = len(self._ids) - step.generated
        return step

    def _next_row(self) -> Row:
        start = min(self._evaluated, len(self._ids) - 1)
        self._evaluated = 0  # in case the model fails
        self._model.rewind(start)
        logits = self._model.feed(self._ids[start:])
        self._evaluated = len(self._ids)
        row, size = logits if isinstance(logits, Row) else Row.of(logits), self.compiled.vocab.size
        if len(row) < size:
            raise InputError(
                f"The model gave {len(row):,} logits, but the vocabulary has {size:,} tokens. "
                "Use the model that the assistant was made for."
            )
        return row[:size]

    def _run(self) -> Reply:
        steps: list[Choice] = []
        while (step := self._take_feeds()).kind == StepKind.LOGITS:
            row = self._next_row()
            decision, allowed = self._device.give(step, row, sparse=self._sparse)
            if decision:
                steps.append(_choice(decision, row, allowed))
        ended = self._device.outcome()
        return Reply(
            ended.outcome,
            ended.error,
            tuple(self.compiled.typed.calls_in(ended.structs)),
            ended.structs,
            ended.text.decode(errors="replace"),
            ended.confidence,
            ended.weakest,
            tuple(steps),
            tuple(self._ids[: self._prompt_size]),
            ended.tokens,
            ended.model_calls,
            ended.logits,
        )


def _choice(decision: Decision, row: Row, allowed: Sequence[int]) -> Choice:
    token, odds = decision
    favourite = int(np.argmax(row.logits))
    overruled = None
    if allowed:
        overruled = favourite not in allowed
    elif favourite in (token, odds.runner_up):
        overruled = False
    return Choice(
        token, odds.probability, odds.runner_up, odds.runner_up_probability, favourite, overruled
    )


@contextlib.contextmanager
def open_session(
    target: str | os.PathLike[str],
    compiled: Compiled,
    model: Model,
    *,
    baud: int = DEFAULT_BAUD,
    keep_dtr_rts: bool = False,
    forcing: bool = True,
) -> Iterator[Session]:
    """Connect to `target`, as `connect` names it. An emulated board gets the image in flash."""
    where = Target.parse(target, baud, keep_dtr_rts=keep_dtr_rts)
    with where.open(join_images(bytes(compiled.vocab), [compiled.image])) as port:
        client = Client(PortChannel(port), compiled.vocab)
        yield Session(client, compiled, model, sparse=where.is_slow, forcing=forcing)
