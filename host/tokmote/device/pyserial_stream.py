"""A serial port or URL that pyserial opens.

Import this only to open one: pyserial itself needs termios and fcntl, or the Windows API.
"""

import errno
import sys
import warnings
from typing import Any

import serial

from tokmote.device.streams import POLL_SECONDS, DescriptorStream

if sys.platform != "win32":
    import termios

# pyserial leaves the error number of a COM port in its message. Windows denies access to a port
# that is open elsewhere.
_WINDOWS_ERRORS = {"PermissionError(": errno.EBUSY, "FileNotFoundError(": errno.ENOENT}


def _as_os_error(error: Exception) -> OSError:
    """Return the system's own error, which pyserial may have wrapped in one of many kinds."""
    if isinstance(error.__context__, OSError) and str(error.__context__) in str(error):
        return error.__context__
    codes = (code for name, code in _WINDOWS_ERRORS.items() if name in str(error))
    code = next(codes, getattr(error, "errno", None))
    return OSError(code, str(error)) if code else OSError(str(error))


def _leave_modem_lines(line: Any, *, is_local: bool) -> None:
    """Stop pyserial from raising DTR and RTS as it opens `line`."""
    if sys.platform == "win32" and is_local:
        # Every change of a COM port's settings sets both lines. They are low while it is closed.
        line.dtr = line.rts = False
    else:
        # No public setting does this without turning flow control on.
        line._update_dtr_state = line._update_rts_state = lambda: None


def _leave_modem_lines_on_close(descriptor: int) -> None:
    """Keep DTR and RTS high after the port closes.

    POSIX raises both lines on every open. If they are already high, the board sees no edge.
    """
    if sys.platform != "win32":
        settings = termios.tcgetattr(descriptor)
        settings[2] &= ~termios.HUPCL
        termios.tcsetattr(descriptor, termios.TCSANOW, settings)


class PyserialStream:
    """A stream over a pyserial port. Making one raises OSError if the port cannot be opened."""

    def __init__(self, url: str, baud: int, write_seconds: float, *, keep_dtr_rts: bool) -> None:
        try:
            self._line = serial.serial_for_url(
                url, baudrate=baud, timeout=POLL_SECONDS, exclusive=True, do_not_open=True
            )
            self._direct = self._open(write_seconds, keep_dtr_rts)
        except Exception as error:
            raise _as_os_error(error) from error

    def _open(self, write_seconds: float, keep_dtr_rts: bool) -> DescriptorStream | None:
        """Open the port, and return a way round pyserial's select() if there is one."""
        line = self._line
        is_local = isinstance(line, serial.Serial)
        if is_local:  # rfc2217:// refuses this, and its socket has a timeout of its own
            line.write_timeout = write_seconds
        if keep_dtr_rts:
            _leave_modem_lines(line, is_local=is_local)
        # rfc2217:// starts its thread with deprecated calls.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            line.open()
        if sys.platform == "win32" or not is_local:
            return None
        if keep_dtr_rts:
            _leave_modem_lines_on_close(line.fileno())
        if type(line).read is not serial.Serial.read:  # spy:// and alt:// have their own
            return None
        return DescriptorStream(line.fileno(), line.fileno(), write_seconds)

    def write(self, data: bytes) -> None:
        try:
            (self._direct or self._line).write(data)
        except ValueError as error:  # from pyserial's select()
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        if self._direct:
            return self._direct.read()
        return self._line.read(max(1, self._line.in_waiting))

    def switch_baud(self, baud: int) -> bool:
        """Set the baud rate, and return whether the port accepted it."""
        try:
            self._line.baudrate = baud
        except Exception:  # each of pyserial's back ends refuses in its own way
            return False
        return True

    def close(self) -> None:
        self._line.close()
