"""Byte streams with bounded waits, over file descriptors and over TCP.

Nothing here calls select(), which fails on a descriptor above 1,023, as a busy process has.
"""

import os
import selectors
import socket
from typing import Protocol
from urllib.parse import urlsplit

POLL_SECONDS = 0.02

_CONNECT_SECONDS = 5
_READ_SIZE = 1 << 16


class Stream(Protocol):
    """Reading and writing raise OSError once the stream is broken."""

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """Return what has arrived, which may be nothing, after POLL_SECONDS at most."""
        ...

    def close(self) -> None: ...


def _is_ready(descriptor: int, event: int, seconds: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, event)
        return bool(selector.select(seconds))


class DescriptorStream:
    """A stream over non-blocking POSIX descriptors. The caller closes them."""

    def __init__(self, incoming: int, outgoing: int, write_seconds: float) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._write_seconds = write_seconds

    def write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._outgoing, data) :]
            except BlockingIOError:
                if not _is_ready(self._outgoing, selectors.EVENT_WRITE, self._write_seconds):
                    raise TimeoutError("it has stopped reading") from None

    def read(self) -> bytes:
        if not _is_ready(self._incoming, selectors.EVENT_READ, POLL_SECONDS):
            return b""
        try:
            data = os.read(self._incoming, _READ_SIZE)
        except BlockingIOError:
            return b""
        if not data:
            raise ConnectionError("it was unplugged, or another program is reading it")
        return data


class SocketStream:
    """A raw TCP connection to `socket://HOST:PORT`."""

    def __init__(self, url: str, write_seconds: float) -> None:
        parts = urlsplit(url)
        self._socket = socket.create_connection((parts.hostname, parts.port or 0), _CONNECT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._write_seconds = write_seconds

    def write(self, data: bytes) -> None:
        self._socket.settimeout(self._write_seconds)
        self._socket.sendall(data)

    def read(self) -> bytes:
        self._socket.settimeout(POLL_SECONDS)
        try:
            data = self._socket.recv(_READ_SIZE)
        except TimeoutError:
            return b""
        if not data:
            raise ConnectionError("the other end closed it")
        return data

    def close(self) -> None:
        self._socket.close()
