"""Frames as a second client, written from docs/protocol.md, would make and read them."""

import struct
import zlib

HELLO, SAMPLE, ACCEPT, SET_GRAMMAR, PRIME = 1, 4, 5, 7, 8
SESSION = 0xC0DBC0DB  # every byte of it needs escaping


def request(opcode, sequence, payload=b"", flags=3, session=SESSION, options=0):
    message = struct.pack("<BBHII", opcode, flags, options, sequence, session) + payload
    message += struct.pack("<I", zlib.crc32(message))
    return b"\xc0" + message.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


def ask(port, frame):
    """The reply's message without its CRC, or None."""
    port.write(frame)
    if not (data := port.read()):
        return None
    message = data.strip(b"\xc0").replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
    assert struct.pack("<I", zlib.crc32(message[:-4])) == message[-4:]
    return message[:-4]
