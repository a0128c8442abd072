"""One request, one reply, over a port that may lose, damage, delay or echo either."""

import logging
import time
from collections.abc import Iterator
from typing import Protocol

from tokmote.device.faults import describe_fault
from tokmote.device.overheard import Overheard
from tokmote.device.ports import Port, SerialPort
from tokmote.formats.protocol import (
    REPLY_HEADER,
    SESSION_QUERY,
    Opcode,
    Reply,
    RequestHeader,
    Status,
)
from tokmote.formats.slip import Deframer, frame
from tokmote.support.errors import LinkError

_log = logging.getLogger(__name__)

# Seconds, each beyond the time on the wire. Sending again is safe, because a server answers a
# repeated sequence number from memory, so the first retry comes early.
_FIRST_WAIT = 0.05
_LONGEST_WAIT = 2.0
_PROBE_WAIT = 0.4
_QUERY_AFTER = 0.7
_LOOPBACK_TIMEOUT = 3.0
_LOOPBACK_PROBE_WAIT = 0.15
_WARN_AFTER = 4.0
_GREETING_TIMEOUT = 10.0
_TIMEOUT = 60.0

# A board checks its images before it answers. The slowest known is a HiFive1 with the CRC tables
# of older firmware in its serial flash, at about twice this rate by calculation.
_CHECKED_BYTES_PER_SECOND = 100_000

# Arriving bytes prolong a wait, but endless noise must not: this is more than a board's reply.
_MOST_BYTES_AWAITED = 8200


class Channel(Protocol):
    name: str

    def exchange(self, request: bytes) -> bytes:
        """Send a request, and return the reply. A reply equal to it is dropped as an echo."""
        ...


def _retry_waits(first: float, timeout: float) -> Iterator[tuple[float, float]]:
    """Yield the wait of each try, and the total once that try has failed."""
    wait, waited = first, 0.0
    while waited < timeout:
        waited += wait
        yield wait, waited
        wait = min(2 * wait, _LONGEST_WAIT)


class PortChannel:
    """A channel over a port. It frames each request, and repeats it until a reply comes.

    `greeting_timeout` replaces the usual wait for a greeting, and also the shorter one for a line
    that only echoes.
    """

    def __init__(self, port: Port, greeting_timeout: float | None = None) -> None:
        self.name = port.name
        self.wire_bytes = 0  # in both directions, escaping and retries included
        self._port = port
        self._greeting_timeout = greeting_timeout
        self._deframer = Deframer()
        self._sent_at = 0.0  # when all that has been written will have left the port

    def exchange(self, request: bytes) -> bytes:
        heard = Overheard(request)
        if RequestHeader.parse(request).opcode == Opcode.HELLO:
            return self._greet(heard)
        return self._ask(heard)

    def _greet(self, heard: Overheard) -> bytes:
        port, timeout = self._port, self._greeting_timeout or _GREETING_TIMEOUT
        if isinstance(port, SerialPort):
            timeout += port.image_size / _CHECKED_BYTES_PER_SECOND
        # Even an emulated UART drops what comes before the firmware has set it up.
        for wait, waited in _retry_waits(_FIRST_WAIT, timeout):
            if (reply := self._try(heard.request, heard, wait)) is not None:
                return reply
            if heard.is_only_echo and waited >= (self._greeting_timeout or _LOOPBACK_TIMEOUT):
                break
        reason = heard.why_no_greeting(self.name)
        wait = _LOOPBACK_PROBE_WAIT if heard.is_only_echo else _PROBE_WAIT
        # A board is silent at the wrong baud rate, so try the usual others before giving up.
        for baud in port.other_baud_rates() if isinstance(port, SerialPort) else ():
            if self._try(heard.request, heard, wait) is not None:
                raise LinkError(f"The baud rate is wrong: {self.name} answers at {baud}. Use that.")
        raise LinkError(reason)

    def _ask(self, heard: Overheard) -> bytes:
        first_wait = _TIMEOUT if self._port.is_lossless else _FIRST_WAIT
        for wait, waited in _retry_waits(first_wait, _TIMEOUT):
            reply = self._try(heard.request, heard, wait)
            if reply is None and waited >= _QUERY_AFTER:
                reply = self._try(SESSION_QUERY, heard, _PROBE_WAIT)
                if reply is None and (reason := heard.why_session_is_lost(self.name)):
                    raise LinkError(reason)
            if reply is not None:
                return reply
            if waited - wait < _WARN_AFTER <= waited < _TIMEOUT:
                _log.warning(
                    "Still waiting for %s. It is busy or cut off, or another host has greeted it.",
                    self.name,
                )
        raise LinkError(
            f"{self.name} did not answer {Opcode(heard.request[0]).name} in {_TIMEOUT:.0f} "
            "seconds. Check the cable and the board's power, and that no other host has greeted "
            "it, and connect again."
        )

    def _try(self, outgoing: bytes, heard: Overheard, wait: float) -> bytes | None:
        """Send a message once, and return the reply to `heard.request`, or None after `wait`."""
        framed = frame(outgoing)
        self._port.write(framed)
        self.wire_bytes += len(framed)
        sending = len(framed) / self._port.bytes_per_second
        self._sent_at = max(self._sent_at, time.monotonic()) + sending
        arrived = 0
        while True:
            data = self._port.read()
            arrived += len(data)
            self.wire_bytes += len(data)
            heard.count_bytes(data)
            for message in self._deframer.feed(data):
                if self._answers(message, heard.request):
                    # The device has answered, so at most one repeat can still be on its way out.
                    self._sent_at = min(self._sent_at, time.monotonic() + sending)
                    return message
                heard.count_message(message)
            receiving = min(arrived, _MOST_BYTES_AWAITED) / self._port.bytes_per_second
            if time.monotonic() > self._sent_at + wait + receiving:
                return None

    def _answers(self, message: bytes, request: bytes) -> bool:
        # An echo has the right sequence number and session, and its flags read as a good status.
        if len(message) < REPLY_HEADER.size or message == request:
            return False
        reply, header = Reply.parse(message), RequestHeader.parse(request)
        if reply.status == Status.ERR_FAULT:
            raise LinkError(describe_fault(self.name, reply.payload, self._port.firmware))
        if (reply.session, reply.sequence) != (header.session, header.sequence):
            return False
        if reply.status == Status.ERR_NO_SESSION:
            raise LinkError(
                f"{self.name} has rebooted and lost its state. Check its power, and connect again."
            )
        return True
