"""Looks at the attached debug probes, to refuse a board that only looks like the one named."""

import json
import shutil
import subprocess

from tokmote.boards.board import Board
from tokmote.boards.flashing import Flasher
from tokmote.support.errors import InputError

_DAPLINK_USB_ID = (0x0D28, 0x0204)
_MICROBIT_V1_TARGET = "nrf51"

# A DAPLink probe's serial number starts with the id of the board that it is part of.
_MICROBIT_V2_IDS = ("9903", "9904", "9905", "9906")


def _serials_of_ports() -> list[str]:
    """Return the serial numbers of the DAPLink probes that show a serial port. None is opened."""
    from serial.tools.list_ports import comports  # needs termios, or the Windows API

    ports = (port for port in comports() if (port.vid, port.pid) == _DAPLINK_USB_ID)
    return [port.serial_number or "" for port in ports]


def _serials_from_pyocd() -> list[str]:
    """Return the serial numbers of the probes that pyOCD lists, which are all that it can use."""
    if (program := shutil.which(Flasher.PYOCD)) is None:
        return []
    listing = subprocess.run([program, "json", "--probes"], capture_output=True, check=False)
    try:
        return [probe["unique_id"] for probe in json.loads(listing.stdout)["boards"]]
    except (ValueError, KeyError):
        return []


def require_no_lookalike(board: Board, flasher: Flasher) -> None:
    """Raise InputError if `flasher` could take an attached micro:bit V2 for the board."""
    if board.flash.pyocd != _MICROBIT_V1_TARGET:
        return
    serials = _serials_of_ports() + (_serials_from_pyocd() if flasher == Flasher.PYOCD else [])
    for serial in serials:
        if serial.startswith(_MICROBIT_V2_IDS):
            raise InputError(
                f"A micro:bit V2 is plugged in (board id {serial[:4]}). It has an nRF52833, and "
                f"{board.name} is for the nRF51 of the V1, so nothing was erased. Unplug it and "
                "use a V1, or describe the V2 in a board folder of your own."
            )
