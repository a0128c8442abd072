"""The ports that reach a server: an emulator's pipes, or a serial line."""

import contextlib
import errno
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from tokmote.boards.description import DEFAULT_BAUD as DEFAULT_BAUD
from tokmote.boards.emulator import FastLink
from tokmote.device.port_urls import require_usable_url, scheme_of
from tokmote.device.streams import DescriptorStream, SocketStream, Stream
from tokmote.formats.slip import LONGEST_FRAME
from tokmote.support.errors import LinkError

BITS_PER_BYTE = 10  # with the start and stop bits

_WRITE_SECONDS = 30
_RELEASE_SECONDS = 0.3  # a terminal server refuses a new connection until it has seen the last end
_USUAL_BAUD_RATES = (115_200, 230_400, 460_800, 921_600, 1_000_000, 57_600, 38_400, 9600)


class Port(Protocol):
    name: str
    bytes_per_second: float
    is_lossless: bool  # so that a request need not be sent twice
    firmware: Path | None  # the ELF file that runs, if that is known

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """Return what has arrived, which may be nothing, after a short wait at most."""
        ...


class FifoPort:
    """The fast link to QEMU."""

    bytes_per_second = 1e6
    is_lossless = True

    def __init__(self, name: str, link: FastLink, firmware: Path) -> None:
        self.name = name
        self.firmware: Path | None = firmware
        self._link = link
        self._stream = DescriptorStream(link.replies, link.requests, _WRITE_SECONDS)

    def write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
        except TimeoutError as error:
            raise LinkError(f"{self.name} has stopped reading. Connect again.") from error

    def read(self) -> bytes:
        data = self._stream.read()
        if not data and not self._link.is_running():
            raise LinkError(f"{self.name} is no longer running. Connect again.")
        return data


class SerialPort:
    """A real or an emulated UART.

    `firmware` is given for an emulated board, and `switch_baud` if the host can set the rate.
    """

    def __init__(
        self,
        name: str,
        stream: Stream,
        baud: int,
        firmware: Path | None,
        switch_baud: Callable[[int], bool] | None,
        image_size: int,
    ) -> None:
        self.name = name
        self.firmware = firmware
        self.is_lossless = firmware is not None
        self.bytes_per_second = baud / BITS_PER_BYTE
        self.image_size = image_size  # what the board may have to check before it can answer
        self._stream, self._baud, self._switch_baud = stream, baud, switch_baud

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LinkError(
                f"The link to {self.name} broke ({error}). Check the cable, and connect again."
            ) from error

    def write(self, data: bytes) -> None:
        with self._guarded():
            self._stream.write(data)

    def read(self) -> bytes:
        with self._guarded():
            return self._stream.read()

    def other_baud_rates(self) -> Iterator[int]:
        """Switch to each usual rate that the port can take, but for the one it was opened at."""
        for baud in _USUAL_BAUD_RATES:
            if baud != self._baud and self._switch_baud and self._switch_baud(baud):
                self.bytes_per_second = baud / BITS_PER_BYTE
                yield baud


def _why_not_open(error: OSError, url: str) -> str:
    if error.errno in (errno.EBUSY, errno.EAGAIN):
        return "another program is using it. Close that, such as a serial terminal."
    if error.errno in (errno.EACCES, errno.EPERM):
        return (
            "you have no permission. Join the group that owns it (dialout on Debian or Ubuntu), "
            "and log in again."
        )
    cause = "there is no such port" if error.errno == errno.ENOENT else error.strerror or error
    if scheme_of(url) is not None:
        return (
            f"{cause}. Check the URL, and that its server is running. The usual ones are "
            "socket://HOST:PORT and rfc2217://HOST:PORT."
        )
    return (
        f"{cause}. A target is host, qemu:BOARD, qemu-uart:BOARD, emulator:BOARD, or the serial "
        "port of a board that is plugged in."
    )


@contextlib.contextmanager
def open_serial(
    name: str,
    url: str,
    baud: int,
    firmware: Path | None = None,
    *,
    image_size: int = 0,
    keep_dtr_rts: bool = False,
) -> Iterator[SerialPort]:
    """Open a serial port or a pyserial URL during the block."""
    require_usable_url(url)
    write_seconds = _WRITE_SECONDS + LONGEST_FRAME * BITS_PER_BYTE / baud
    switch_baud = None
    stream: Stream
    try:
        if scheme_of(url) == "socket":
            stream = SocketStream(url, write_seconds)
        else:
            from tokmote.device.pyserial_stream import PyserialStream

            stream = PyserialStream(url, baud, write_seconds, keep_dtr_rts=keep_dtr_rts)
            switch_baud = stream.switch_baud
    except OSError as error:
        raise LinkError(f"Cannot open {name}: {_why_not_open(error, url)}") from error
    except ImportError as error:
        raise LinkError(
            f"Cannot open {name}: pyserial does not work in this Python ({error}). Use another "
            "Python, or reach the port through socket://HOST:PORT."
        ) from error
    with contextlib.closing(stream):
        yield SerialPort(name, stream, baud, firmware, switch_baud, image_size)
    if isinstance(stream, SocketStream) and firmware is None:
        time.sleep(_RELEASE_SECONDS)
