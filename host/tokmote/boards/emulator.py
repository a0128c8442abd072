"""Runs firmware under QEMU or rp2040js, neither of which may ever outlive its owner."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokmote.boards import rp2040js
from tokmote.boards.architectures import ARCHITECTURES
from tokmote.boards.board import Board
from tokmote.boards.images import require_room, uf2_for
from tokmote.support.errors import InputError, LinkError
from tokmote.support.files import read_bytes, write_bytes
from tokmote.support.programs import find_program
from tokmote.toolchain.elf import wrap_in_elf

# Kills the emulator and removes its folder when standard input closes. That happens however the
# owner dies, even by SIGKILL, which no handler in the owner could see.
_WATCHDOG = """
import sys
sys.stdin.read()
import contextlib, os, shutil, time
with contextlib.suppress(OSError):
    os.kill(int(sys.argv[1]), 9)
shutil.rmtree(sys.argv[2], ignore_errors=True)
if os.path.exists(sys.argv[2]):  # Windows keeps it until the emulator has gone
    time.sleep(1)
    shutil.rmtree(sys.argv[2])
"""

# Each emulator takes a free port for its UART, and names it in its log.
_LISTENING = re.compile(rb"waiting for connection on: \S*127\.0\.0\.1:(\d+)\D")
_START_SECONDS = 60
_POLL_SECONDS = 0.005
_EXIT_SECONDS = 0.25  # an emulator's socket closes a moment before its process has ended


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
    """Yield a temporary working folder for the emulator.

    Its files have fixed names, which keep users' paths out of QEMU's option syntax.
    """
    require_room(machine.board, machine.images)
    with tempfile.TemporaryDirectory(prefix="tokmote-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextlib.contextmanager
def _killing(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with process:
        try:
            yield process
        finally:
            process.kill()


def require_qemu_machine(board: Board) -> str:
    """Return QEMU's name for the board."""
    if board.is_rp2040:
        raise InputError(
            f"QEMU has no RP2040, so it cannot run {board.name}. Use emulator: in place of qemu: "
            "or qemu-uart:, as in emulator:pico."
        )
    if board.machine is None:
        raise InputError(
            f"{board.name} names no QEMU machine. Set `machine` in its board.toml, or use the "
            "serial port of a real one."
        )
    return board.machine


def has_fast_link() -> bool:
    """Return whether this system has the FIFOs that the fast link needs. Windows has none."""
    return hasattr(os, "mkfifo")


def _prepare_qemu(machine: Machine, folder: Path, link_options: Sequence[str]) -> list[str]:
    """Write the firmware and the images to `folder`, and return the command that runs them."""
    board, family = machine.board, ARCHITECTURES[machine.board.architecture]
    # QEMU refuses a raw file that is larger than the machine's RAM.
    images = wrap_in_elf(machine.images, board.images_address, family.elf_machine)
    write_bytes(folder / "images.elf", images)
    write_bytes(folder / "firmware.elf", read_bytes(machine.firmware))
    return [
        find_program(family.emulator),
        *("-machine", require_qemu_machine(board), "-kernel", "firmware.elf"),
        *("-nodefaults", "-display", "none", "-monitor", "none"),
        *("-device", "loader,file=images.elf"),
        *(("-icount", f"shift={family.icount_shift}") if machine.count_instructions else ()),
        *link_options,
    ]


def _prepare_rp2040js(machine: Machine, folder: Path) -> list[str]:
    """Write the UF2 file that `tokmote flash` would, and return the command that runs it."""
    board, node = machine.board, find_program(machine.board.emulator)
    write_bytes(folder / "flash.uf2", uf2_for(board, machine.firmware, machine.images))
    # The firmware's meter expects each thing that it counts to take as long as under -icount.
    # Unless instructions are asked for, it counts cycles.
    ticks = 2 ** ARCHITECTURES[board.architecture].icount_shift * board.clock_hz / 1e9
    rates = (ticks, 0) if machine.count_instructions else (0, ticks)
    arguments = (rp2040js.SERVER, rp2040js.library(), "flash.uf2", *rates)
    return [node, *rp2040js.NODE_FLAGS, *map(str, arguments)]


@contextlib.contextmanager
def _running(board: Board, command: list[str], folder: Path) -> Iterator[Callable[[], bool]]:
    """Run the emulator during the block, and yield a function that says if it is still running."""
    with (folder / "log").open("wb") as log, contextlib.ExitStack() as processes:

        def start(arguments: list[str], where: Path, output: int) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(
                arguments,
                cwd=where,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            return processes.enter_context(_killing(process))

        emulator = start(command, folder, log.fileno())
        watchdog = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(emulator.pid), str(folder)]
        start(watchdog, folder.parent, subprocess.DEVNULL)
        try:
            yield lambda: emulator.poll() is None
        except LinkError as error:
            with contextlib.suppress(subprocess.TimeoutExpired):
                emulator.wait(_EXIT_SECONDS)
            if emulator.poll() is None:
                raise
            complaint = (folder / "log").read_text(errors="replace").strip()[-2000:]
            name = "rp2040js" if board.is_rp2040 else "QEMU"
            raise LinkError(f"{error}\n{name} had stopped, and said: {complaint}") from error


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
        with _running(machine.board, _prepare_qemu(machine, folder, options), folder) as is_running:
            yield FastLink(descriptors[0], descriptors[1], is_running)


def _await_port(log: Path, is_running: Callable[[], bool]) -> int:
    deadline = time.monotonic() + _START_SECONDS
    while not (listening := _LISTENING.search(log.read_bytes())):
        if not is_running() or time.monotonic() > deadline:
            raise LinkError("The emulator did not open a port for its UART. Check that it runs.")
        time.sleep(_POLL_SECONDS)
    return int(listening[1])


@contextlib.contextmanager
def emulate_uart(machine: Machine) -> Iterator[str]:
    """Run the machine during the block, and yield the pyserial URL of its UART."""
    with _workspace(machine) as folder:
        if machine.board.is_rp2040:
            command = _prepare_rp2040js(machine, folder)
        else:
            uart = "socket,id=uart,host=127.0.0.1,port=0,server=on,wait=on,nodelay=on"
            command = _prepare_qemu(machine, folder, ["-chardev", uart, "-serial", "chardev:uart"])
        with _running(machine.board, command, folder) as is_running:
            yield f"socket://127.0.0.1:{_await_port(folder / 'log', is_running)}"
