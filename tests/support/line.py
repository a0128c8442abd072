"""A serial line made of a pseudo-terminal, and the ways in which its far end can misbehave.

A far end has write(data), and a read() that never waits.
"""

import collections
import contextlib
import os
import random
import re
import select
import socket
import termios
import threading
import tty
from types import SimpleNamespace
from urllib.parse import urlsplit

import serial
import serial.rfc2217


class Line:
    """With `baud`, a termios constant, nothing gets through at any other rate."""

    def __init__(self, far_end, baud=None):
        self._far_end, self._baud = far_end, baud
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port = os.ttyname(self._theirs)
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._carry)

    def _carry(self):
        while not self._unplugged.is_set():
            if select.select([self._ours], [], [], 0.0005)[0]:
                data = os.read(self._ours, 1 << 16)
                if self._baud in (None, termios.tcgetattr(self._theirs)[4]):
                    self._far_end.write(data)
            if data := self._far_end.read():
                os.write(self._ours, data)
        os.close(self._ours)
        os.close(self._theirs)

    def unplug(self):
        self._unplugged.set()
        self._thread.join()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.unplug()


class _RemoteUart(serial.SerialBase):
    """The port that an RFC 2217 server controls. It lists each setting of DTR and RTS."""

    cts = dsr = ri = cd = False
    reset_input_buffer = reset_output_buffer = _reconfigure_port = lambda _: None

    def __init__(self):
        super().__init__()
        self.is_open, self.lines_set = True, []

    def _update_dtr_state(self):
        self.lines_set.append("DTR")

    def _update_rts_state(self):
        self.lines_set.append("RTS")


class TerminalServer:
    """Serves a far end to one client on loopback, as `socket` or through pyserial as `rfc2217`."""

    def __init__(self, far_end, scheme):
        self._far_end, self._scheme, self.uart = far_end, scheme, _RemoteUart()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(30)
        self.url = f"{scheme}://127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve)

    def _serve(self):
        with self._listener, self._listener.accept()[0] as self._client:
            unwrap = wrap = lambda data: [data]
            if self._scheme == "rfc2217":
                connection = SimpleNamespace(write=self._client.sendall)
                manager = serial.rfc2217.PortManager(self.uart, connection)
                unwrap, wrap = manager.filter, manager.escape
            with contextlib.suppress(ConnectionError):
                while data := self._client.recv(1 << 16):
                    self._far_end.write(b"".join(unwrap(data)))
                    self._client.sendall(b"".join(wrap(self._far_end.read())))

    def unplug(self):
        self._client.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._thread.join()


class EmulatedUart(contextlib.closing):
    def __init__(self, url):
        self._socket = socket.create_connection((urlsplit(url).hostname, urlsplit(url).port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().__init__(self._socket)

    def __enter__(self):
        return self

    def write(self, data):
        self._socket.sendall(data)

    def read(self):
        return self._socket.recv(1 << 16) if select.select([self._socket], [], [], 0)[0] else b""


class _Damage:
    """One direction of a relay."""

    KINDS = ("lost byte", "doubled byte", "flipped bit", "lost", "doubled", "late", "noise")

    def __init__(self, seed, one_in):
        self._random, self._one_in = random.Random(seed), one_in
        self._unfinished = self._held = b""
        self.frames, self.done = 0, collections.Counter()

    def apply(self, data):
        *pieces, self._unfinished = re.split(rb"(\xc0[^\xc0]+\xc0)", self._unfinished + data)
        return b"".join(map(self._pass_on, filter(None, pieces)))

    def _pass_on(self, frame):
        held, self._held = self._held, b""
        self.frames += 1
        if self._random.randrange(self._one_in):
            return held + frame
        kind, at = self._random.choice(self.KINDS), self._random.randrange(len(frame))
        self.done[kind] += 1
        before, byte, after = frame[:at], frame[at], frame[at + 1 :]
        if kind == "late":
            self._held = frame
        return held + {
            "lost byte": before + after,
            "doubled byte": before + bytes([byte, byte]) + after,
            "flipped bit": before + bytes([byte ^ 1 << self._random.randrange(8)]) + after,
            "doubled": frame + frame,
            "noise": before + self._random.randbytes(20) + frame[at:],
        }.get(kind, b"")


class DamagingRelay:
    def __init__(self, far_end, one_in):
        self._far_end = far_end
        self.requests, self.replies = _Damage(1, one_in), _Damage(2, one_in)

    def write(self, data):
        self._far_end.write(self.requests.apply(data))

    def read(self):
        return self.replies.apply(self._far_end.read())


class SimulatedPort:
    """Each byte takes its time on the wire, by a clock that the test owns."""

    name, is_lossless, firmware = "the port", False, None

    def __init__(self, baud, far_end):
        self.bytes_per_second, self._far_end = baud / 10, far_end
        self.now, self.writes, self._arriving, self._sent_at = 0.0, 0, b"", 0.0

    def write(self, data):
        self.writes += 1
        self._sent_at = self.now + len(data) / self.bytes_per_second
        self._far_end.write(data)

    def read(self):
        self.now += 0.05
        self._arriving += self._far_end.read()
        count = int(0.05 * self.bytes_per_second) * (self.now > self._sent_at)
        data, self._arriving = self._arriving[:count], self._arriving[count:]
        return data
