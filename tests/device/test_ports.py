"""Opening a port: URLs, a process with many files, other systems, and the modem lines."""

import contextlib
import fcntl
import os
import re
import resource
import socket
import subprocess
import sys
import termios
from pathlib import Path

import pytest
import serial
import typer.testing

import tokmote
from tests.support import vocabs
from tests.support.line import Line, TerminalServer
from tokmote.cli.main import COMMANDS, app
from tokmote.device import pyserial_stream
from tokmote.device.reference import ReferencePort
from tokmote.support.errors import LinkError

VOCAB = vocabs.of_size(300)


def server():
    return ReferencePort(bytes(VOCAB), "desk")


def check_round_trip(target, **options):
    """The ids include 255, which Telnet escapes."""
    with tokmote.connect(target, VOCAB, **options) as device:
        assert device.tokenize("hi") == [ord("h"), ord("i")]
        device.accept(255)
        assert device.turn.tokens == 1


def test_a_board_behind_an_rfc2217_server_is_reached_at_its_baud_rate():
    with TerminalServer(server(), "rfc2217") as remote:
        check_round_trip(remote.url, baud=57_600)
        assert remote.uart.baudrate == 57_600


# pyserial leaves a broken rfc2217:// socket to the garbage collector.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_terminal_server_that_goes_away_is_a_link_fault(scheme):
    with TerminalServer(server(), scheme) as remote, tokmote.connect(remote.url, VOCAB) as device:
        remote.unplug()
        with pytest.raises(LinkError, match="broke"):
            device.accept(1)


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("loop://", "is a loopback"),
        ("LOOP://?x=1", "is a loopback"),
        ("socket://", "no port number"),
        ("rfc2217://127.0.0.1", "no port number"),
        ("socket://127.0.0.1:99999", "malformed"),
        ("socket://127.0.0.1:http", "malformed"),
        ("rfc2217://[::1:{port}", "malformed"),
        ("socket://a..b:{port}", "malformed"),
        ("socket://127.0.0.1:{port}?x=1", "unknown option 'x'"),
        ("socket://127.0.0.1:{port}?logging=loud", "logging cannot be 'loud'"),
        ("rfc2217://127.0.0.1:{port}?timeout=soon", "timeout cannot be 'soon'"),
        ("socket://127.0.0.1:{port}", "refused"),
        ("rfc2217://127.0.0.1:{port}", "refused"),
        ("telnet://127.0.0.1:{port}", "'telnet' not known"),
        ("://", "not known"),
        ("spy://absent?x=1", "unknown option"),
        ("alt://absent?class=Nothing", "unknown class"),
        ("hwgrep://(", "unterminated"),
        ("absent", "no such port"),
        ("a\0b", "null byte"),
    ],
)
def test_a_url_that_cannot_work_is_refused_with_the_cause(url, complaint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(LinkError, match=complaint):
            tokmote.connect(url.format(port=closed.getsockname()[1]), VOCAB)


@contextlib.contextmanager
def many_open_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1100):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        yield


@pytest.mark.parametrize("target", ["qemu:hifive1", "qemu-uart:hifive1"])
def test_a_process_with_1100_open_files_reaches_an_emulator(target):
    with many_open_files():
        check_round_trip(target)


def test_a_process_with_1100_open_files_reaches_a_port_and_a_terminal_server():
    with Line(server()) as line, many_open_files():
        check_round_trip(line.port)
        with pytest.raises(LinkError, match="out of range"):
            check_round_trip(f"spy://{line.port}")
    with many_open_files(), TerminalServer(server(), "rfc2217") as remote:
        check_round_trip(remote.url)


WITHOUT_POSIX = """
import os, select, sys
sys.modules.update(dict.fromkeys(["termios", "fcntl", "pty", "tty"]))
sys.modules.pop("selectors", None)
del select.poll, select.epoll, os.mkfifo
from tokmote.device.channel import PortChannel
from tokmote.device.session import Session
from tokmote.device.target import Target
with Target.parse(sys.argv[1]).open(b"") as port:
    print(Session(PortChannel(port)).greeting.board)
"""


def test_a_socket_is_reached_without_the_posix_modules():
    with TerminalServer(server(), "socket") as remote:
        command = [sys.executable, "-c", WITHOUT_POSIX, remote.url]
        assert subprocess.check_output(command, text=True) == "desk\n"


@pytest.fixture
def com_port(monkeypatch):
    """A stand-in for pyserial's Windows back end: no descriptor, and its form of errors."""

    class ComPort(serial.SerialBase):
        failure, lines_at_open = None, None

        def open(self):
            if self.failure:
                raise serial.SerialException(f"could not open port 'COM3': {self.failure!r}")
            ComPort.lines_at_open = (self.dtr, self.rts)
            self._server, self._arrived = server(), b""

        @property
        def in_waiting(self):
            return len(self._arrived)

        def write(self, data):
            self._server.write(data)
            self._arrived += self._server.read()

        def read(self, size):
            data, self._arrived = self._arrived[:size], self._arrived[size:]
            return data

    monkeypatch.setattr(serial, "Serial", ComPort)
    monkeypatch.setattr(pyserial_stream, "sys", type("sys", (), {"platform": "win32"}))
    return ComPort


def test_a_stand_in_com_port_is_reached(com_port):
    check_round_trip("COM3")
    assert com_port.lines_at_open == (True, True)


@pytest.mark.parametrize(
    ("failure", "complaint"),
    [
        (PermissionError(13, "Access is denied.", None, 5), "another program is using it"),
        (FileNotFoundError(2, "The system cannot find the file.", None, 2), "no such port"),
    ],
)
def test_a_stand_in_com_port_that_is_busy_or_absent_is_named(com_port, failure, complaint):
    com_port.failure = failure
    with pytest.raises(LinkError, match=complaint):
        tokmote.connect("COM3", VOCAB)


def test_a_stand_in_com_port_keeps_its_modem_lines_low_if_asked(com_port):
    check_round_trip("COM3", keep_dtr_rts=True)
    assert com_port.lines_at_open == (False, False)


@pytest.mark.parametrize("keep", [False, True])
def test_keeping_dtr_and_rts_neither_sets_them_nor_drops_them_on_close(monkeypatch, keep):
    calls, ioctl = [], fcntl.ioctl
    monkeypatch.setattr(fcntl, "ioctl", lambda *call: calls.append(call[1]) or ioctl(*call))
    with Line(server()) as line, Path(line.port).open("rb", buffering=0) as terminal:
        settings = termios.tcgetattr(terminal)
        settings[2] |= termios.HUPCL
        termios.tcsetattr(terminal, termios.TCSANOW, settings)
        check_round_trip(line.port, keep_dtr_rts=keep)
        control = termios.tcgetattr(terminal)[2]
    assert bool({termios.TIOCMBIS, termios.TIOCMBIC, termios.TIOCMSET} & set(calls)) != keep
    assert bool(control & termios.HUPCL) != keep
    assert not control & termios.CRTSCTS


@pytest.mark.parametrize(("flags", "lines"), [([], ["DTR", "RTS"]), (["--keep-dtr-rts"], [])])
def test_a_command_keeps_the_modem_lines_of_a_remote_port_if_asked(
    tmp_path, run_tokmote, flags, lines
):
    VOCAB.save(tmp_path / "vocab.tkv")
    with TerminalServer(server(), "rfc2217") as remote:
        run_tokmote("tokenize", "hi", "--vocab=vocab.tkv", "--on", remote.url, *flags)
    assert remote.uart.lines_set == lines


def test_every_command_that_opens_a_port_can_keep_its_modem_lines():
    runner = typer.testing.CliRunner()
    helps = {name: runner.invoke(app, [name, "--help"]).stdout for name in COMMANDS}
    opening = {name for name, text in helps.items() if re.search(r"--on\b", text)}
    assert "flash" in opening
    assert {name for name, text in helps.items() if "--keep-dtr-rts" in text} == opening
