"""Runs firmware under QEMU, and makes sure that QEMU never outlives its owner."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import Board
from tokmote.boards.images import require_room
from tokmote.support.errors import InputError, LinkError
from tokmote.support.files import read_bytes, write_bytes
from tokmote.support.programs import find_program
from tokmote.toolchain.elf import wrap_in_elf

# Kills QEMU and removes its folder when standard input closes. That happens however the owner
# dies, even by SIGKILL, which no handler in the owner could see.
_WATCHDOG = 'read _; kill -KILL "$1"; rm -r -- "$2"'


@dataclass(frozen=True)
class Machine:
    """A board to emulate, and what its flash holds."""

    board: Board
    firmware: Path
    images: bytes
    count_instructions: bool


@dataclass(frozen=True)
class FastLink:
    """The two FIFOs that the firmware reads and writes through semihosting."""

    requests: int  # non-blocking file descriptors
    replies: int
    is_running: Callable[[], bool]


@contextlib.contextmanager
def _workspace(machine: Machine) -> Iterator[Path]:
    """Yield a temporary working folder for QEMU, with the firmware and the images in it.

    The files' fixed names keep users' paths out of QEMU's option syntax.
    """
    board = machine.board
    require_room(board, machine.images)
    # QEMU refuses a raw file that is larger than the machine's RAM.
    images = wrap_in_elf(
        machine.images, board.images_address, ARCHITECTURES[board.architecture].elf_machine
    )
    with tempfile.TemporaryDirectory(prefix="tokmote-") as name:
        folder = Path(name)
        write_bytes(folder / "images.elf", images)
        write_bytes(folder / "firmware.elf", read_bytes(machine.firmware))
        yield folder


@contextlib.contextmanager
def _killing(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def _running(
    machine: Machine, folder: Path, link_options: Sequence[str], descriptors: Sequence[int] = ()
) -> Iterator[Callable[[], bool]]:
    """Run QEMU during the block, and yield a function that says whether it is still running."""
    board = machine.board
    if board.machine is None:
        raise InputError(
            f"{board.name} names no QEMU machine. Set `machine` in its board.toml, or use the "
            "serial port of a real one."
        )
    icount = f"shift={ARCHITECTURES[board.architecture].icount_shift}"
    command = [
        find_program(board.emulator),
        *("-machine", board.machine, "-kernel", "firmware.elf"),
        *("-nodefaults", "-display", "none", "-monitor", "none"),
        *("-device", "loader,file=images.elf"),
        *(("-icount", icount) if machine.count_instructions else ()),
        *link_options,
    ]
    with (folder / "log").open("wb") as log, contextlib.ExitStack() as processes:

        def start(arguments: list[str], inherited: Sequence[int]) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=inherited,
                start_new_session=True,
            )
            return processes.enter_context(_killing(process))

        qemu = start(command, descriptors)
        start(["/bin/sh", "-c", _WATCHDOG, "watchdog", str(qemu.pid), str(folder)], ())
        try:
            yield lambda: qemu.poll() is None
        except LinkError as error:
            if qemu.poll() is None:
                raise
            complaint = (folder / "log").read_text(errors="replace").strip()[-2000:]
            raise LinkError(f"{error}\nQEMU had stopped, and said: {complaint}") from error


@contextlib.contextmanager
def emulate_fast(machine: Machine) -> Iterator[FastLink]:
    """Run the machine during the block, and yield its semihosting link."""
    with _workspace(machine) as folder, contextlib.ExitStack() as stack:
        descriptors = []
        for name in ("requests", "replies"):
            os.mkfifo(folder / name)
            # Opening both ends means that neither side waits for the other.
            descriptors.append(os.open(folder / name, os.O_RDWR | os.O_NONBLOCK))
            stack.callback(os.close, descriptors[-1])
        options = ["-serial", "null", "-semihosting-config", "enable=on,target=native"]
        with _running(machine, folder, options) as is_running:
            yield FastLink(descriptors[0], descriptors[1], is_running)


@contextlib.contextmanager
def emulate_uart(machine: Machine) -> Iterator[str]:
    """Run the machine during the block, and yield the pyserial URL of its UART."""
    with _workspace(machine) as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor, port = listener.fileno(), listener.getsockname()[1]
        chardev = f"socket,id=uart,fd={descriptor},server=on,wait=on,nodelay=on"
        options = ["-chardev", chardev, "-serial", "chardev:uart"]
        with _running(machine, folder, options, [descriptor]):
            listener.close()  # QEMU has its own copy; ours would hide QEMU's death
            yield f"socket://127.0.0.1:{port}"
