"""An emulated board behind a serial URL, standing in for one on the desk."""

import contextlib
import dataclasses
import socket
import subprocess

from tokmote.boards.board import load_board
from tokmote.boards.emulator import Machine, emulate_uart
from tokmote.device.reference import HOST_LIMITS, ReferencePort
from tokmote.device.target import Place, Target
from tokmote.toolchain.build import Link, build_firmware


@contextlib.contextmanager
def board_on_a_port(images, name="mps2-an386", firmware=None):
    board = load_board(name)
    machine = Machine(board, firmware or build_firmware(board, Link.UART), images, False)
    with emulate_uart(machine) as url:
        yield url


@contextlib.contextmanager
def board_with_files(name, folder, files):
    """QEMU reads the files itself: {name: None} for Intel HEX, or {name: address} for raw."""
    board = load_board(name)
    command = [board.emulator, "-machine", board.machine, "-nodefaults", "-display", "none"]
    for file, address in files.items():
        raw = "" if address is None else f",addr={address},force-raw=on"
        command += ["-device", f"loader,file={file}{raw}"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        chardev = f"socket,id=uart,fd={listener.fileno()},server=on,wait=off,nodelay=on"
        command += ["-chardev", chardev, "-serial", "chardev:uart"]
        with subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()]) as qemu:
            try:
                yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                qemu.kill()


class _CountedPort(ReferencePort):
    wire_bytes = 0

    def write(self, data):
        self.wire_bytes += len(data)
        super().write(data)

    def read(self):
        data = super().read()
        self.wire_bytes += len(data)
        return data


@dataclasses.dataclass(frozen=True)
class StandInBoard(Target):
    """The host reference as a serial target that already holds an image. It needs no emulator."""

    port: _CountedPort = None

    @classmethod
    def holding(cls, vocab, limits=HOST_LIMITS):
        return cls(Place.SERIAL, "a port", port=_CountedPort(bytes(vocab), "stand-in", limits))

    def open(self, _images):
        return contextlib.nullcontext(self.port)
