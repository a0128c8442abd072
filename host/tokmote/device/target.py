"""Names the places where a server can run, and opens a port to each."""

import contextlib
import enum
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokmote.boards.board import load_board
from tokmote.boards.emulator import (
    Machine,
    emulate_fast,
    emulate_uart,
    has_fast_link,
    require_qemu_machine,
)
from tokmote.device.ports import DEFAULT_BAUD, FifoPort, Port, open_serial
from tokmote.device.reference import ReferencePort
from tokmote.support import values
from tokmote.support.errors import InputError
from tokmote.toolchain.build import Link, build_firmware, require_built_for


class Place(enum.StrEnum):
    HOST = "host"
    QEMU = "qemu"
    QEMU_UART = "qemu-uart"
    EMULATOR = "emulator"  # a board's UART, under whichever emulator it has
    SERIAL = "serial"


_LINKS = {Place.QEMU: Link.FAST, Place.QEMU_UART: Link.UART, Place.EMULATOR: Link.UART}


@dataclass(frozen=True)
class Target:
    place: Place
    name: str = ""  # of the board or its folder, or of the serial port
    baud: int = DEFAULT_BAUD
    firmware: Path | None = None  # for an emulator, in place of a build from the packaged sources
    keep_dtr_rts: bool = False

    def __post_init__(self) -> None:
        if self.place == Place.QEMU and not has_fast_link():
            raise InputError(
                f"{self} needs a FIFO for its fast link, and this system has none. Use "
                f"{Place.QEMU_UART}:{self.name}, which is slower, or run tokmote under WSL."
            )

    @classmethod
    def parse(
        cls, text: str | os.PathLike[str], baud: int = DEFAULT_BAUD, *, keep_dtr_rts: bool = False
    ) -> Self:
        if not isinstance(text, str | os.PathLike):
            raise InputError(f"The target is {text!r:.60}. Pass a name, such as 'host'.")
        if values.whole_number("The baud rate", baud) <= 0:
            raise InputError(f"The baud rate is {baud}. Use one such as {DEFAULT_BAUD}.")
        prefix, _, board = str(text).partition(":")
        if text == Place.HOST:
            return cls(Place.HOST)
        if prefix in _LINKS:
            described = load_board(board)
            if prefix != Place.EMULATOR:
                require_qemu_machine(described)
            return cls(Place(prefix), board)
        return cls(Place.SERIAL, str(text), baud, keep_dtr_rts=keep_dtr_rts)

    def __str__(self) -> str:
        return f"{self.place}:{self.name}" if self.is_emulated else self.name or self.place

    @property
    def is_emulated(self) -> bool:
        return self.place in _LINKS

    @property
    def is_slow(self) -> bool:
        """Whether rows cross a UART."""
        return self.place in (Place.QEMU_UART, Place.EMULATOR, Place.SERIAL)

    def build(self) -> Path:
        """Return the ELF file that an emulated target runs, building it if none was given."""
        board, link = load_board(self.name), _LINKS[self.place]
        if self.firmware is None:
            return build_firmware(board, link)
        require_built_for(self.firmware, board, link)
        return self.firmware

    @contextlib.contextmanager
    def open(self, images: bytes, *, count_instructions: bool = False) -> Iterator[Port]:
        """Open a port to the target during the block, starting any emulator.

        `images` is a vocabulary and any grammars after it. A serial port's board has its own.
        """
        if count_instructions and not self.is_emulated:
            raise InputError(f"{self} cannot count instructions. Use a qemu: or emulator: target.")
        if self.place == Place.HOST:
            yield ReferencePort(images)
        elif self.place == Place.SERIAL:
            with open_serial(
                self.name,
                self.name,
                self.baud,
                image_size=len(images),
                keep_dtr_rts=self.keep_dtr_rts,
            ) as port:
                yield port
        else:
            elf = self.build()
            machine = Machine(load_board(self.name), elf, images, count_instructions)
            if self.place == Place.QEMU:
                with emulate_fast(machine) as link:
                    yield FifoPort(str(self), link, elf)
            else:
                with (
                    emulate_uart(machine) as url,
                    open_serial(str(self), url, self.baud, elf, image_size=len(images)) as port,
                ):
                    yield port
