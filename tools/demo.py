"""Runs the tiny assistant's firmware, and types on its serial line."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from tokmote.boards.board import Board
from tokmote.boards.emulator import Machine, emulate_uart
from tokmote.boards.images import uf2_for
from tokmote.boards.rp2040 import TO_SHOW_THE_DRIVE
from tokmote.support.errors import InputError, LinkError
from tokmote.support.files import read_bytes, write_bytes
from tools import demo_build
from tools.system import ROOT, announce

FOLDER = ROOT / "build" / "demo"

_LINE_END = b"\r\n"
_PROMPT = _LINE_END + b"> "
_TIMEOUT = 60  # seconds
_RAM_NEEDED = 64 * 1024

# Takes a sentence, and returns the lines of the reply.
Ask = Callable[[bytes], list[str]]


def _typed(sentence: bytes) -> bytes:
    """Return the keys that enter one line. No part of the sentence acts as Enter or backspace."""
    return re.sub(rb"[\x00-\x1f\x7f]", b" ", sentence) + b"\r"


def _reply(output: bytes) -> list[str]:
    """Return the lines that follow the echo of a sentence."""
    return [line.decode(errors="replace") for line in output.split(_LINE_END)[1:]]


def _exchange(line: socket.socket, keys: bytes) -> list[str]:
    """Type the keys, and return the reply once the next prompt has come."""
    output = b""
    try:
        line.sendall(keys)
        while not output.endswith(_PROMPT):
            if not (received := line.recv(4096)):
                raise LinkError(f"The serial line closed after {output[-200:]!r}.")
            output += received
    except OSError as error:
        raise LinkError(f"The firmware gave no prompt after {output[-200:]!r}: {error}.") from None
    return _reply(output.removesuffix(_PROMPT))


@contextlib.contextmanager
def emulated(board: Board, elf: Path, *, count_instructions: bool = False) -> Iterator[Ask]:
    """Run the firmware on an emulator during the block."""
    with emulate_uart(Machine(board, elf, b"", count_instructions)) as url:
        # Not through pyserial, which discards what arrives as it opens, such as the first prompt.
        address = urlsplit(url)
        with socket.create_connection((address.hostname, address.port or 0), _TIMEOUT) as line:
            _exchange(line, b"")
            yield lambda sentence: _exchange(line, _typed(sentence))


def ask_on_host(program: Path, sentences: Sequence[bytes]) -> list[list[str]]:
    """Return the lines of each reply, from the firmware as built for this machine."""
    keys = b"".join(map(_typed, sentences))
    output = subprocess.run([program], input=keys, capture_output=True, check=True).stdout
    return list(map(_reply, output.split(_PROMPT)[1:-1]))


def _typed_sentences() -> Iterator[bytes]:
    announce("Ask it to dim the hall, kitchen or bedroom light, set a timer, or lock the door.")
    announce("It knows nothing else. Ctrl-D ends.")
    while True:
        if sys.stdin.isatty():
            print("> ", end="", flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        yield line.rstrip(b"\r\n")


def run(board: Board, sentence: str | None, folder: Path = FOLDER) -> None:
    """Print the firmware's reply to the sentence or, if there is none, to each line of input."""
    if board.ram.size < _RAM_NEEDED:
        raise InputError(
            f"{board.name} has {board.ram.size:,} bytes of RAM, which is too few for the tiny "
            f"assistant. Give BOARD one with {_RAM_NEEDED:,}."
        )
    elf = folder / f"{board.name}.elf"
    announce(f"Building {os.path.relpath(elf)}, to run on an emulated {board.core}")
    demo_build.export(folder / "tokmote")
    write_bytes(elf, read_bytes(demo_build.build_for_board(folder / "tokmote", board)))
    if board.is_rp2040:
        write_bytes(uf2 := elf.with_suffix(".uf2"), uf2_for(board, elf, b""))
        announce(f"For a real one, copy {os.path.relpath(uf2)} to its drive. {TO_SHOW_THE_DRIVE}")
    with emulated(board, elf) as ask, contextlib.suppress(KeyboardInterrupt):
        for each in _typed_sentences() if sentence is None else [os.fsencode(sentence)]:
            print(*ask(each), sep="\n", flush=True)
