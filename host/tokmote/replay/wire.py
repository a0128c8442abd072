"""A replay's messages as text, one to a line."""

from typing import TextIO

from tokmote.formats.protocol import (
    REQUEST_HEADER,
    Opcode,
    Reply,
    RequestHeader,
    status_name,
)
from tokmote.support.display import one_line

_SHOWN_LOGIT_BYTES = 32  # rows are most of the traffic, and the suite can make them again


class WireTrace:
    """Writes each request and reply of a replay to a file."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def note(self, text: str) -> None:
        print("#", one_line(text), file=self._file)

    def _reply(self, mark: str, message: bytes) -> None:
        reply = Reply.parse(message)
        head = f"{mark} {reply.sequence} {status_name(reply.status)} digest={reply.digest:08x}"
        print(f"{head} {reply.payload.hex()}".rstrip(), file=self._file)

    def exchange(self, request: bytes, reply: bytes, reference: bytes) -> None:
        """Write the request (>), the device's reply (<), and the reference's (!) if it differs."""
        header, payload = RequestHeader.parse(request), request[REQUEST_HEADER.size :]
        shown = payload.hex()
        if header.opcode in (Opcode.SAMPLE, Opcode.GIVE) and len(payload) > _SHOWN_LOGIT_BYTES:
            shown = f"{payload[:_SHOWN_LOGIT_BYTES].hex()}... ({len(payload)} bytes)"
        head = f"> {header.sequence} {Opcode(header.opcode).name}"
        line = f"{head} flags={header.flags} options={header.options} {shown}"
        print(line.rstrip(), file=self._file)
        self._reply("<", reply)
        if reply != reference:
            self._reply("!", reference)
