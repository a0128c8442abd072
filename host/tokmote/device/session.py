"""Numbers the requests of one connection, and turns refusals into errors."""

import contextlib
import secrets
import struct
from collections.abc import Iterator, Mapping

from tokmote.device.channel import Channel
from tokmote.formats.protocol import (
    CRC_SIZE,
    METER,
    REQUEST_HEADER,
    Frame,
    Greeting,
    Meter,
    Opcode,
    Reply,
    Status,
    status_name,
)
from tokmote.support.errors import InputError, LinkError

_REFUSALS: dict[int, str] = {
    Status.ERR_IMAGE: "The grammar image is malformed. Compile the grammar again.",
    Status.ERR_CHECKSUM: "The grammar image is damaged. Compile the grammar again.",
    Status.ERR_VERSION: "The grammar image is newer than the firmware. Update the firmware, "
    "or compile with key_order='schema' (--key-order schema) and ignore any uniqueItems.",
    Status.ERR_WRONG_VOCAB: "The grammar was compiled for another vocabulary. "
    "Compile it with the one that this device has.",
    Status.ERR_LOGIT: "The row has a logit that is NaN or +infinity, or that a bias or penalty "
    "makes so. Check the model's output; use -infinity to rule a token out.",
    Status.ERR_NO_CHOICE: "No token can be chosen: each is masked by the grammar, banned by a "
    "bias or at -infinity. Relax one of those.",
    Status.ERR_ALTERNATIVES: "The grammar has more than {greeting.limits.alternatives} live "
    "readings here, which is more than {greeting.board} can follow. Make it less ambiguous.",
    Status.ERR_LOOKBACK: "A trigger fired with over 256 bytes to replay, nearly all whitespace. "
    "Start the turn again, or bound the whitespace in the trigger's pattern.",
    Status.ERR_TRUNCATED: "The turn has had its max_tokens. Start another with set_sampler() or "
    "set_grammar(), and check device.turn.end_reason after each accept.",
}


class RefusedError(InputError):
    """The device answered with an error status, and changed nothing."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextlib.contextmanager
def explaining(messages: Mapping[Status, str]) -> Iterator[None]:
    """Give a refusal in the block the message that `messages` has for its status, if any."""
    try:
        yield
    except RefusedError as error:
        if error.status not in messages:
            raise
        raise RefusedError(error.status, messages[Status(error.status)]) from None


class Session:
    """One connection. Making it greets the device, which puts that in a fresh state."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._id = 1 + secrets.randbelow(0xFFFFFFFF)
        self._sequence = 0
        self._awaits_reply = False
        self.digest = 0  # of the device's state, as of the last reply
        try:
            self.greeting = Greeting.parse(
                self._exchange(Opcode.HELLO, b"", Frame.WHOLE, 0).payload
            )
        except (struct.error, IndexError, TypeError, ValueError) as error:
            raise LinkError(
                f"{channel.name} sent a malformed greeting. Load tokmote's firmware on it."
            ) from error

    @property
    def room(self) -> int:
        """The most payload that one request can carry."""
        return self.greeting.limits.frame_size - REQUEST_HEADER.size - CRC_SIZE

    def split(self, data: bytes) -> list[bytes]:
        """Cut `data` into payloads. There is always at least one."""
        return [data[at : at + self.room] for at in range(0, len(data) or 1, self.room)]

    def call(
        self, opcode: Opcode, payload: bytes = b"", frame: Frame = Frame.WHOLE, options: int = 0
    ) -> Reply:
        """Send one frame, and return its reply. Raise RefusedError if that has an error status."""
        reply = self._exchange(opcode, payload, frame, options)
        if reply.status >= Status.ERR_ARGUMENT:
            fallback = (
                f"The device refused {opcode.name} with {status_name(reply.status)}. "
                "Check that its firmware is from this release."
            )
            message = _REFUSALS.get(reply.status, fallback).format(greeting=self.greeting)
            raise RefusedError(reply.status, message)
        return reply

    def read_meter(self) -> Meter:
        return Meter(*METER.unpack_from(self.call(Opcode.METER).payload))

    def send_all(
        self, opcode: Opcode, payloads: list[bytes], options: int = 0, *, continues: bool = False
    ) -> Reply:
        """Send the frames of one operation, and return the reply to the last.

        With `continues`, the first frame goes on with the operation before it.
        """
        for index, payload in enumerate(payloads):
            frame = Frame.of(first=index == 0 and not continues, last=index == len(payloads) - 1)
            reply = self.call(opcode, payload, frame, options)
        return reply

    def _exchange(self, opcode: Opcode, payload: bytes, frame: Frame, options: int) -> Reply:
        if self._awaits_reply:
            raise LinkError(
                f"The state of {self._channel.name} is unknown, because an earlier request got "
                "no reply. Connect again."
            )
        self._sequence = (self._sequence + 1) & 0xFFFFFFFF
        header = REQUEST_HEADER.pack(opcode, frame, options, self._sequence, self._id)
        self._awaits_reply = True
        reply = Reply.parse(self._channel.exchange(header + payload))
        self._awaits_reply = False
        self.digest = reply.digest
        return reply
