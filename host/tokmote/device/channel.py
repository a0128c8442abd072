"""One request, one reply, over a port that may lose, damage or delay either."""

import time
from typing import Protocol

from tokmote.device.faults import describe_fault
from tokmote.device.ports import Port, SerialPort
from tokmote.formats.protocol import REPLY_HEADER, Opcode, Reply, RequestHeader, Status
from tokmote.formats.slip import Deframer, frame
from tokmote.support.errors import LinkError

# Seconds, each beyond the time on the wire. Sending again is safe, because a server answers a
# repeated sequence number from memory, so the first retry comes early.
_FIRST_WAIT = 0.05
_LONGEST_WAIT = 2.0
_PROBE_WAIT = 0.4
_GREETING_TIMEOUT = 10.0
_TIMEOUT = 60.0

# Arriving bytes prolong a wait, but endless noise must not: this is more than a board's reply.
_MOST_BYTES_AWAITED = 8200


class Channel(Protocol):
    name: str

    def exchange(self, request: bytes) -> bytes:
        """The reply message to a request message."""
        ...


class PortChannel:
    def __init__(self, port: Port, greeting_timeout: float = _GREETING_TIMEOUT) -> None:
        self.name = port.name
        self.wire_bytes = 0  # in both directions, escaping and retries included
        self._port = port
        self._greeting_timeout = greeting_timeout
        self._deframer = Deframer()
        self._bytes_heard = 0
        self._sent_at = 0.0  # when all that has been written will have left the port

    def exchange(self, request: bytes) -> bytes:
        is_greeting = RequestHeader.parse(request).opcode == Opcode.HELLO
        timeout = self._greeting_timeout if is_greeting else _TIMEOUT
        # Even an emulated UART drops what comes before the firmware has set it up.
        wait = timeout if self._port.is_lossless and not is_greeting else _FIRST_WAIT
        waited, self._bytes_heard = 0.0, 0
        while waited < timeout:
            if (reply := self._try(request, wait)) is not None:
                return reply
            waited, wait = waited + wait, min(2 * wait, _LONGEST_WAIT)
        if is_greeting:
            raise LinkError(self._explain_no_greeting(request))
        raise LinkError(
            f"{self.name} did not answer {Opcode(request[0]).name} in {timeout:.0f} seconds. "
            "Check the cable and the board's power, and connect again."
        )

    def _try(self, request: bytes, wait: float) -> bytes | None:
        """Send once, and return the reply, or None after `wait`. Skips noise and late replies."""
        header, framed = RequestHeader.parse(request), frame(request)
        self._port.write(framed)
        self.wire_bytes += len(framed)
        sending = len(framed) / self._port.bytes_per_second
        self._sent_at = max(self._sent_at, time.monotonic()) + sending
        heard = 0
        while True:
            data = self._port.read()
            heard += len(data)
            self.wire_bytes += len(data)
            self._bytes_heard += len(data)
            for message in self._deframer.feed(data):
                if self._answers(message, header):
                    # Only a needless repeat can still be leaving.
                    self._sent_at = min(self._sent_at, time.monotonic() + sending)
                    return message
            receiving = min(heard, _MOST_BYTES_AWAITED) / self._port.bytes_per_second
            if time.monotonic() > self._sent_at + wait + receiving:
                return None

    def _answers(self, message: bytes, request: RequestHeader) -> bool:
        if len(message) < REPLY_HEADER.size:
            return False
        reply = Reply.parse(message)
        if reply.status == Status.ERR_FAULT:
            raise LinkError(describe_fault(self.name, reply.payload, self._port.firmware))
        if (reply.session, reply.sequence) != (request.session, request.sequence):
            return False
        if reply.status == Status.ERR_NO_SESSION:
            raise LinkError(
                f"{self.name} has rebooted and lost its state. Check its power, and connect again."
            )
        return True

    def _explain_no_greeting(self, hello: bytes) -> str:
        """A board is silent at the wrong baud rate, so try the usual others before giving up."""
        heard = self._bytes_heard
        if isinstance(self._port, SerialPort) and not self._port.is_lossless:
            for baud in self._port.other_baud_rates():
                if self._try(hello, _PROBE_WAIT) is not None:
                    return f"The baud rate is wrong: {self.name} answers at {baud}. Use that."
        if heard:
            return (
                f"{self.name} sent {heard:,} bytes, but no greeting. It runs other firmware, or "
                "uses an unusual baud rate. Write tokmote's with `tokmote flash`."
            )
        return (
            f"{self.name} did not answer. Check that the board is powered, is wired to this port "
            "and runs tokmote's firmware. After a reset it first checks its whole vocabulary."
        )
