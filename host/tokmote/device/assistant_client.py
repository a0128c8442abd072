"""The protocol's operations on an assistant."""

from typing import NamedTuple

import numpy as np

from tokmote.device import rows
from tokmote.device.client import Client, send_passes, unpack_odds
from tokmote.device.rows import Row
from tokmote.device.session import explaining
from tokmote.device.step import Odds
from tokmote.formats import protocol
from tokmote.formats.image import checksum_of, words
from tokmote.formats.limits import server_work_sizes
from tokmote.formats.protocol import Ask, Opcode, Outcome, Sample, SetAssistant, Status, StepKind
from tokmote.support.errors import LinkError

# An image is sent only if that leaves this many bytes for a sentence.
_TEXT_ROOM = 1024

# A sparse row first has this many logits. Each further try sends this many times as many.
_FIRST_DEPTH = 32
_GROWTH = 4

_CAUSES: dict[int, str] = {
    Status.ERR_TRUNCATED: "The model wrote more than max_tokens, or than the device holds.",
    Status.ERR_UNSPELLABLE: "The text has a character that the vocabulary cannot spell.",
    Status.ERR_RUN_TOO_LONG: "The text has too long a run with no safe cut, such as one word or "
    "one stretch of whitespace. Shorten it.",
    Status.ERR_LOGIT: "The model gave a logit that is NaN or +infinity.",
    Status.ERR_NO_CHOICE: "Every token that the grammar allows is banned or at -infinity.",
}


class ModelStep(NamedTuple):
    """The C's tkm_step: what the model must do next.

    In a request for logits, `ids` has as many of the wanted ids as fit in a frame. It is empty if
    the whole row is wanted.
    """

    kind: StepKind
    position: int
    size: int  # how many ids or logits
    generated: int  # the tokens that this turn has accepted
    ids: list[int]

    @classmethod
    def parse(cls, payload: bytes) -> "ModelStep":
        kind, position, count, generated = protocol.STEP.unpack_from(payload)
        rest = payload[protocol.STEP.size :]
        ids = protocol.unpack_words(rest) if kind == StepKind.FEED else protocol.unpack_ids(rest, 0)
        return cls(StepKind(kind), position, count, generated, ids)


class Decision(NamedTuple):
    """The token that the device chose from one row."""

    token: int
    odds: Odds


class Ended(NamedTuple):
    """The reply to OUTCOME: how a turn ended, what it cost, and what it wrote."""

    outcome: Outcome
    error: str | None
    confidence: float
    weakest: float
    tokens: int
    model_calls: int
    logits: int
    text: bytes
    structs: bytes


class AssistantClient:
    """Runs an assistant on a device. Making one loads the image.

    An image that does not fit in the device's RAM must already be in its flash.
    """

    def __init__(self, client: Client, image: bytes, work_size: int, options: SetAssistant) -> None:
        self._session, self._board = client.session, client.greeting.board
        sizes = server_work_sizes(client.greeting.limits)
        self._room = sum(sizes.values()) - sizes["frame_size"] - work_size
        if len(image) + _TEXT_ROOM <= self._room and SetAssistant.FLASHED not in options:
            payload, self._room = image, self._room - len(image)
        else:
            payload, options = words([checksum_of(image)]), options | SetAssistant.FLASHED
        update = "Load this release's with `tokmote flash`."
        remedy = "Write it with `tokmote flash --assistant`."
        refusals = {
            Status.ERR_UNSUPPORTED: f"The firmware of {self._board} has no assistants, or lacks "
            f"a part that this one needs. {update} "
            "A board.toml of your own must have `assistants = true`.",
            Status.ERR_VERSION: f"The assistant is newer than {self._board}'s firmware. {update}",
            Status.ERR_SPACE: f"The assistant needs {work_size:,} bytes of RAM, which is "
            f"{-self._room:,} more than {self._board} has. Bound its strings and arrays more "
            "tightly, or use a larger board.",
            Status.ERR_NOT_FLASHED: f"The assistant, of {len(image):,} bytes, must be read from "
            f"flash on {self._board}, but it is not in flash. {remedy}",
            Status.ERR_CHECKSUM: f"{self._board} has a damaged assistant image. {remedy}",
        }
        with explaining(refusals):
            self._session.send_all(Opcode.SET_ASSISTANT, self._session.split(payload), options)

    def _start_turn(self, text: bytes, options: Ask) -> None:
        refusals = {
            Status.ERR_SPACE: f"The text is {len(text):,} bytes, but {self._board} has room for "
            f"{self._room:,}. Shorten it.",
            Status.ERR_NO_CALL: "A result can only follow a turn that ended in a call. Ask first.",
            Status.ERR_UNSUPPORTED: "The model's chat template cannot be cut around a tool's "
            "result, so this assistant has no second turns.",
        }
        with explaining(refusals):
            self._session.send_all(Opcode.ASK, self._session.split(text), options)

    def ask(self, text: bytes) -> None:
        self._start_turn(text, Ask(0))

    def tell(self, result: bytes) -> None:
        """Start a turn that follows a call, with what the tool returned."""
        self._start_turn(result, Ask.RESULT)

    def step(self) -> ModelStep:
        return ModelStep.parse(self._session.call(Opcode.STEP).payload)

    def give(self, step: ModelStep, row: Row, *, sparse: bool) -> tuple[Decision | None, list[int]]:
        """Answer a request for logits from a whole row, as often as the device repeats it.

        Return its choice, or None if the row ended the turn; and the allowed ids, if it named them.
        """
        allowed: list[int] = []
        depth, total = _FIRST_DEPTH, step.size
        while True:
            if len(allowed) < total:  # else they are being named again, for a further pass
                allowed += step.ids
            if step.ids:
                reply = self._give_in_order(row[np.array(step.ids, np.intp)])
            elif sparse and depth < len(row) * _GROWTH:
                pairs = rows.best_pairs(row, None, depth, None)
                payloads = rows.sparse_payloads(pairs, self._session.room)
                reply = send_passes(self._session, Opcode.GIVE, payloads, Sample.SPARSE).payload
                depth *= _GROWTH
            else:
                reply = self._give_in_order(row[len(row) - step.size :])
            if not _wants_more(reply):
                return _decision(reply[4:]), allowed
            step = self.step()

    def _give_in_order(self, row: Row) -> bytes:
        """Send the logits, with no ids, until the device has enough. Return the last payload."""
        header = row.header(0.0)[:-4]  # without the bound
        count = (self._session.room - len(header)) // row.raw.itemsize
        for at in range(0, len(row), count):
            reply = self._session.call(Opcode.GIVE, header + row.raw[at : at + count].tobytes())
            if not _wants_more(reply.payload):
                break
        return reply.payload

    def outcome(self) -> Ended:
        data = b""
        while True:
            payload = self._session.call(Opcode.OUTCOME, words([len(data)])).payload
            outcome, status, *facts, text_size, calls_size = protocol.OUTCOME.unpack_from(payload)
            data += payload[protocol.OUTCOME.size :]
            if len(data) >= text_size + calls_size:
                break
        if not (name := protocol.OUTCOMES[outcome]):
            raise LinkError("The device's turn has not ended. Update its firmware.")
        error = _CAUSES.get(status, f"The device reported {protocol.status_name(status)}.")
        confidence, weakest, tokens, model_calls, logits = facts
        return Ended(
            name,
            error if status else None,
            confidence,
            weakest,
            tokens,
            model_calls,
            logits,
            data[:text_size],
            data[text_size:],
        )


def _wants_more(reply: bytes) -> bool:
    return any(reply[:4])


def _decision(payload: bytes) -> Decision | None:
    if not payload:
        return None
    return Decision(int.from_bytes(payload[:4], "little"), unpack_odds(payload[4:]))
