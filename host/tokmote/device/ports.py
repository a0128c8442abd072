"""The byte streams that reach a server."""

import contextlib
import errno
import os
import select
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import serial

from tokmote.boards.description import DEFAULT_BAUD as DEFAULT_BAUD
from tokmote.boards.emulator import FastLink
from tokmote.formats.slip import DELIMITER, LONGEST_FRAME
from tokmote.support.errors import LinkError

BITS_PER_BYTE = 10  # with the start and stop bits

_POLL_SECONDS = 0.02
_WRITE_SECONDS = 30
_USUAL_BAUD_RATES = (115_200, 230_400, 460_800, 921_600, 1_000_000, 57_600, 38_400, 9600)


class Port(Protocol):
    name: str
    bytes_per_second: float
    is_lossless: bool  # so that a request need not be sent twice
    firmware: Path | None  # the ELF file that runs, if that is known

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes:
        """What has arrived, after a short wait at most; possibly nothing."""
        ...


class FifoPort:
    bytes_per_second = 1e6
    is_lossless = True

    def __init__(self, name: str, link: FastLink, firmware: Path) -> None:
        self.name = name
        self.firmware: Path | None = firmware
        self._link = link

    def write(self, data: bytes) -> None:
        while data:
            if not select.select([], [self._link.requests], [], _WRITE_SECONDS)[1]:
                raise LinkError(f"{self.name} has stopped reading. Connect again.")
            data = data[os.write(self._link.requests, data) :]

    def read(self) -> bytes:
        if select.select([self._link.replies], [], [], _POLL_SECONDS)[0]:
            return os.read(self._link.replies, 1 << 16)
        if not self._link.is_running():
            raise LinkError(f"{self.name} is no longer running. Connect again.")
        return b""


class SerialPort:
    """`firmware` is given for an emulated board."""

    def __init__(self, name: str, line: serial.Serial, firmware: Path | None) -> None:
        self.name = name
        self.firmware = firmware
        self.is_lossless = firmware is not None
        self.bytes_per_second = line.baudrate / BITS_PER_BYTE
        self._line = line

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            raise LinkError(
                f"The link to {self.name} broke ({error}). Check the cable, and connect again."
            ) from error

    def write(self, data: bytes) -> None:
        with self._guarded():
            self._line.write(data)

    def read(self) -> bytes:
        with self._guarded():
            return self._line.read_until(DELIMITER, 4096)

    def other_baud_rates(self) -> Iterator[int]:
        """Switch to each usual rate that the port can take, but for the present one."""
        for baud in [rate for rate in _USUAL_BAUD_RATES if rate != self._line.baudrate]:
            try:
                self._line.baudrate = baud
            except (OSError, ValueError, termios.error):
                continue
            self.bytes_per_second = baud / BITS_PER_BYTE
            yield baud


def _why_not_open(error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EBUSY, errno.EAGAIN):
        return "another program is using it. Close that, such as a serial terminal."
    if code in (errno.EACCES, errno.EPERM):
        return (
            "you have no permission. Join the group that owns it (dialout on Debian or Ubuntu), "
            "and log in again."
        )
    cause = "there is no such port" if code == errno.ENOENT else str(error)
    return (
        f"{cause}. A target is host, qemu:BOARD, qemu-uart:BOARD, or the serial port of a board "
        "that is plugged in."
    )


@contextlib.contextmanager
def open_serial(
    name: str, url: str, baud: int, firmware: Path | None = None
) -> Iterator[SerialPort]:
    write_seconds = _WRITE_SECONDS + LONGEST_FRAME * BITS_PER_BYTE / baud
    try:
        line = serial.serial_for_url(
            url, baudrate=baud, timeout=_POLL_SECONDS, write_timeout=write_seconds, exclusive=True
        )
    except (OSError, ValueError, OverflowError, termios.error) as error:
        raise LinkError(f"Cannot open {name}: {_why_not_open(error)}") from error
    with contextlib.closing(line):
        yield SerialPort(name, line, firmware)
