"""Keeps a server's device connected."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from http import HTTPStatus

from tokmote.device.device import Device
from tokmote.serve.errors import ApiError
from tokmote.support.errors import Error, LinkError

_log = logging.getLogger(__name__)


def _unavailable(error: Error) -> ApiError:
    message = f"The device is lost, and each request will try to connect again. The cause: {error}"
    return ApiError(HTTPStatus.SERVICE_UNAVAILABLE, "device_unavailable", message)


class Link:
    """A device that is connected again if it was reset or unplugged, or its emulator has ended."""

    def __init__(self, connect: Callable[[], Device]) -> None:
        self._connect = connect
        self.device = connect()

    def close(self) -> None:
        with contextlib.suppress(Error):  # a lost device may fail once more
            self.device.close()

    def _is_alive(self) -> bool:
        try:
            self.device.detokenize([])
        except Error as error:
            _log.warning("Connecting to the device again. The cause: %s", error)
            return False
        return True

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Device]:
        """Yield a device that has just answered. One thread at a time may do this."""
        if not self._is_alive():
            self.close()
            try:
                self.device = self._connect()
            except Error as error:
                raise _unavailable(error) from None
        try:
            yield self.device
        except LinkError as error:
            raise _unavailable(error) from None
