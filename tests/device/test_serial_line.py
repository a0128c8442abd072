"""What a real serial line does: noise, resets, damage, delay, and being unplugged."""

import contextlib
import os
import random
import termios
import time
from pathlib import Path

import numpy as np
import pytest
import serial

import tokmote
from tests.support import vocabs
from tests.support.desk import board_on_a_port
from tests.support.line import DamagingRelay, EmulatedUart, Line, SimulatedPort
from tests.support.small_suite import write_small_suite
from tokmote.boards.board import load_board
from tokmote.device import channel, ports
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort
from tokmote.device.target import Target
from tokmote.formats.protocol import Opcode
from tokmote.support.errors import LinkError

VOCAB = vocabs.of_size(300)


def server():
    return ReferencePort(bytes(VOCAB), "desk", load_board("hifive1").limits)


def generate(target, steps):
    """The penalties and the generator make each step depend on every earlier one."""
    rows = np.random.default_rng(17).normal(0, 2, (steps, VOCAB.size))
    with tokmote.connect(target, VOCAB) as device:
        device.set_sampler(seed=3, top_k=6, repeat_penalty=1.3, frequency_penalty=0.2)
        chosen = []
        for row in rows:
            step = device.sample(row)
            device.accept(step.token)
            chosen.append((step.token, step.digest))
        return chosen, device.turn


def test_1000_steps_through_a_relay_that_damages_one_frame_in_20():
    with board_on_a_port(bytes(VOCAB), "hifive1") as url, EmulatedUart(url) as uart:
        relay = DamagingRelay(uart, one_in=20)
        with Line(relay) as line:
            assert generate(line.port, 1000) == generate("host", 1000)
    for direction in (relay.requests, relay.replies):
        assert set(direction.done) == set(direction.KINDS)
        assert direction.done.total() > direction.frames / 25 > 80


class ResetByOpening:
    """Deaf for 300 ms, then prints junk and serves. It does it all again at one request."""

    def __init__(self, reboot_at=None):
        self._requests_left = reboot_at
        self._awake_at = self._server = None

    def write(self, data):
        if self._requests_left is not None and self._server:
            self._requests_left -= data.count(b"\xc0") // 2
            if self._requests_left <= 0:
                self.__init__()
        self._awake_at = self._awake_at or time.monotonic() + 0.3
        if self._server:
            self._server.write(data)

    def read(self):
        if self._server:
            return self._server.read()
        if self._awake_at and time.monotonic() > self._awake_at:
            self._server = server()
            return b"\xc0\xdb" + random.Random(17).randbytes(38)
        return b""


@pytest.fixture
def suite(tmp_path):
    write_small_suite(tmp_path, VOCAB, steps=20)
    return "suite.toml"


def test_a_board_that_resets_on_open_is_reached(run_tokmote, suite):
    with Line(ResetByOpening()) as line:
        assert "20/20 passed" in run_tokmote("replay", suite, "--on", line.port).stdout


def test_a_reboot_in_mid_run_is_a_link_fault_and_neither_mismatch_nor_pass(run_tokmote, suite):
    with Line(ResetByOpening(reboot_at=30)) as line:
        result = run_tokmote("replay", suite, "--on", line.port, status=3)
    assert "has rebooted" in result.stderr
    assert result.stdout == ""


class LateReplies:
    """Holds back the first reply to each request of one kind until the next write."""

    def __init__(self, opcode):
        self._server, self._opcode = server(), opcode
        self._ready = self._held = b""
        self.delayed = set()

    def write(self, data):
        self._server.write(data)
        reply = self._server.read()
        self._ready, self._held = self._ready + self._held, b""
        if reply and reply[1] == self._opcode and reply not in self.delayed:
            self.delayed.add(reply)
            self._held = reply
        else:
            self._ready += reply

    def read(self):
        ready, self._ready = self._ready, b""
        return ready


@pytest.mark.parametrize("opcode", [Opcode.SAMPLE, Opcode.SAMPLER_ACCEPT])
def test_a_late_reply_answers_only_its_own_request_and_nothing_happens_twice(opcode):
    far_end = LateReplies(opcode)
    with Line(far_end) as line:
        assert generate(line.port, 6) == generate("host", 6)
    assert len(far_end.delayed) >= 6


def test_unplugging_is_a_link_fault_and_the_device_stays_unusable():
    with Line(server()) as line, tokmote.connect(line.port, VOCAB) as device:
        line.unplug()
        with pytest.raises(LinkError, match="Check the cable"):
            device.accept(1)
        with pytest.raises(LinkError, match="is unknown"):
            device.accept(1)


def test_a_busy_port_is_named():
    with (
        Line(server()) as line,
        serial.Serial(line.port, exclusive=True),
        pytest.raises(LinkError, match="another program is using it"),
    ):
        tokmote.connect(line.port, VOCAB)


@contextlib.contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_port_without_permission_is_named():
    with Line(server()) as line:
        Path(line.port).chmod(0)
        with unprivileged(), pytest.raises(LinkError, match=r"no permission.*dialout"):
            tokmote.connect(line.port, VOCAB)


def greet_briefly(port, baud=115_200):
    with Target.parse(port, baud).open(b"") as opened:
        Client(PortChannel(opened, greeting_timeout=0.2), VOCAB)


def test_the_wrong_baud_rate_is_named_with_the_right_one():
    with Line(server(), baud=termios.B230400) as line:
        with pytest.raises(LinkError, match=r"baud rate is wrong.*answers at 230400"):
            greet_briefly(line.port)
        with tokmote.connect(line.port, VOCAB, baud=230_400) as device:
            assert device.tokenize("a") == [ord("a")]


class Stranger:
    def __init__(self, chatter):
        self._chatter, self._reply = chatter, b""

    def write(self, data):
        self._reply = self._chatter

    def read(self):
        reply, self._reply = self._reply, b""
        return reply


@pytest.mark.parametrize(
    ("chatter", "complaint"),
    [(b"", "did not answer"), (b"\xc0", "did not answer"), (b"login: ", "runs other firmware")],
)
def test_silence_and_other_firmware_are_told_apart(monkeypatch, chatter, complaint):
    monkeypatch.setattr(channel, "_PROBE_WAIT", 0)
    with Line(Stranger(chatter)) as line, pytest.raises(LinkError, match=complaint):
        greet_briefly(line.port)


def test_the_wrong_vocabulary_is_named():
    with Line(server()) as line, pytest.raises(tokmote.Error, match=r"\(300 tokens\), not.*stale"):
        tokmote.connect(line.port, vocabs.toy())


@pytest.mark.parametrize("baud", [600, 9600, 115_200])
def test_waits_grow_with_the_time_on_the_wire(monkeypatch, baud):
    port = SimulatedPort(baud, server())
    monkeypatch.setattr(channel.time, "monotonic", lambda: port.now)
    client = Client(PortChannel(port), VOCAB)
    assert client.tokenize(b"." * 100).ids == [ord(".")] * 100
    assert port.writes == 2


def test_endless_noise_does_not_make_a_wait_endless(monkeypatch):
    port = SimulatedPort(115_200, server())
    monkeypatch.setattr(channel.time, "monotonic", lambda: port.now)
    client = Client(PortChannel(port), VOCAB)
    monkeypatch.setattr(port._far_end, "read", lambda: b"\x55" * 576)
    with pytest.raises(LinkError, match="did not answer SAMPLER_ACCEPT"):
        client.accept(1)


class SlowToStart:
    """A board that checks its image for `seconds` of a clock that each read moves on."""

    def __init__(self, seconds):
        self.now, self._seconds, self._server = 0.0, seconds, server()

    def write(self, data):
        if self.now > self._seconds:
            self._server.write(data)

    def read(self):
        self.now += 0.05
        return self._server.read()

    def close(self):
        pass


def test_the_wait_for_a_greeting_grows_with_the_image(monkeypatch):
    def greet(image_size):
        board = SlowToStart(seconds=27)
        monkeypatch.setattr(channel.time, "monotonic", lambda: board.now)
        monkeypatch.setattr(
            ports, "SocketStream", type("Stream", (), {"__new__": lambda *_: board})
        )
        with Target.parse("socket://127.0.0.1:1").open(bytes(image_size)) as port:
            return Client(PortChannel(port), VOCAB).greeting.board

    assert greet(4_000_000) == "desk"
    with pytest.raises(LinkError, match="did not answer"):
        greet(10_000)
