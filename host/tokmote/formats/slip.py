"""Frames on a byte stream: a message and its CRC-32, SLIP-escaped between two delimiters."""

import zlib

from tokmote.formats.limits import MAX_FRAME_SIZE
from tokmote.formats.protocol import CRC_SIZE

DELIMITER = b"\xc0"
_ESCAPE = b"\xdb"
_ESCAPED_DELIMITER = b"\xdb\xdc"
_ESCAPED_ESCAPE = b"\xdb\xdd"
LONGEST_FRAME = 2 * MAX_FRAME_SIZE + 2  # with every byte escaped


def _crc(message: bytes) -> bytes:
    return zlib.crc32(message).to_bytes(CRC_SIZE, "little")


def frame(message: bytes) -> bytes:
    body = (message + _crc(message)).replace(_ESCAPE, _ESCAPED_ESCAPE)
    return DELIMITER + body.replace(DELIMITER, _ESCAPED_DELIMITER) + DELIMITER


class Deframer:
    """Picks the intact messages out of a stream that may also hold noise."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        *frames, rest = (self._unfinished + data).split(DELIMITER)
        self._unfinished = rest[-LONGEST_FRAME:]
        bodies = (
            body.replace(_ESCAPED_DELIMITER, DELIMITER).replace(_ESCAPED_ESCAPE, _ESCAPE)
            for body in frames
            if len(body) > CRC_SIZE
        )
        return [body[:-CRC_SIZE] for body in bodies if _crc(body[:-CRC_SIZE]) == body[-CRC_SIZE:]]
