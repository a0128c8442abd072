"""Lines that echo, as two-wire RS-485 does, and lines that two hosts share."""

import logging
import random
import struct

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.frames import ACCEPT, HELLO, PRIME, ask, request
from tests.support.line import DamagingRelay, Line, SimulatedPort
from tokmote.boards.board import load_board
from tokmote.device import channel
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort
from tokmote.formats.protocol import REQUEST_HEADER, SESSION_QUERY, Frame, Opcode, Reply
from tokmote.formats.slip import Deframer, frame
from tokmote.support.errors import InputError, LinkError

VOCAB = vocabs.of_size(300)


def server():
    return ReferencePort(bytes(VOCAB), "desk", load_board("hifive1").limits)


class Echoing:
    """Returns `copies` of each write, `lag` writes later, before what the far end says."""

    def __init__(self, far_end, copies=1, lag=0):
        self._far_end, self._copies = far_end, copies
        self._delayed, self._ready = [b""] * lag, b""

    def write(self, data):
        self._delayed.append(data * self._copies)
        self._far_end.write(data)
        self._ready += self._delayed.pop(0) + self._far_end.read()

    def read(self):
        ready, self._ready = self._ready, b""
        return ready


class InPieces:
    def __init__(self, far_end):
        self._far_end, self.write = far_end, far_end.write
        self._random, self._ready = random.Random(5), b""

    def read(self):
        self._ready += self._far_end.read()
        count = self._random.randrange(1, 40)
        piece, self._ready = self._ready[:count], self._ready[count:]
        return piece


class Silent:
    def write(self, data):
        pass

    def read(self):
        return b""


ECHOING_LINES = {
    "prompt": Echoing,
    "twice": lambda board: Echoing(board, copies=2),
    "split": lambda board: InPieces(Echoing(board)),
    "late": lambda board: Echoing(board, lag=1),
    "later": lambda board: Echoing(board, lag=3),
    "damaged": lambda board: DamagingRelay(Echoing(board), one_in=3),
    "with retries": lambda board: Echoing(DamagingRelay(board, one_in=2)),
    "late, with retries": lambda board: Echoing(DamagingRelay(board, one_in=2), lag=1),
}


@pytest.fixture
def wire(monkeypatch):
    """Makes a channel to a far end, on a simulated clock that all such channels share."""
    ports = []
    monkeypatch.setattr(channel.time, "monotonic", lambda: sum(port.now for port in ports))

    def to(far_end):
        ports.append(SimulatedPort(1_000_000, far_end))
        return PortChannel(ports[-1])

    return to


def test_a_forbidden_token_is_refused_through_an_adapter_that_echoes():
    with Line(Echoing(server())) as line, tokmote.connect(line.port, VOCAB) as device:
        assert device.tokenize("yes") == list(b"yes")
        device.set_grammar(tokmote.Grammar.from_gbnf('root ::= "yes"', VOCAB))
        with pytest.raises(InputError, match="does not allow token"):
            device.accept(ord("n"))
        assert device.sample(np.zeros(VOCAB.size)).token == ord("y")


@pytest.mark.parametrize("kind", ECHOING_LINES)
def test_every_opcode_gets_the_reply_that_it_gets_with_no_echo(wire, kind):
    echoing, plain = wire(ECHOING_LINES[kind](server())), PortChannel(server())
    requests = [(Opcode.HELLO, 3, b"")] + [
        (opcode, flags, payload)
        for opcode in Opcode
        for flags in range(4)
        for payload in (b"", struct.pack("<I", 97), bytes(64))
    ]
    for sequence, (opcode, flags, payload) in enumerate(requests):
        message = REQUEST_HEADER.pack(opcode, flags, 0, sequence, 7) + payload
        assert echoing.exchange(message) == plain.exchange(message)


def text_that_equals_its_reply():
    """A full frame of text, found by feeding a reply back until it stops changing."""
    text = b"." * 496
    for _ in range(20):
        board = server()
        ask(board, request(HELLO, 1, session=7))
        message = REQUEST_HEADER.pack(Opcode.TOKENIZE, Frame.FIRST, 0, 2, 7) + text
        reply = ask(board, frame(message))
        if reply == message:
            return text
        text = reply[REQUEST_HEADER.size :].ljust(len(text), b".")
    raise AssertionError("There is no such text.")


@pytest.mark.parametrize("line", [lambda board: board, Echoing], ids=["plain", "echoing"])
def test_text_whose_request_would_equal_its_reply_is_tokenized(wire, line):
    text = text_that_equals_its_reply() + b" and more"
    ids = Client(wire(line(server())), VOCAB).tokenize(text).ids
    assert bytes(ids) == text.decode(errors="replace").encode()


def test_a_bare_loopback_is_named_within_seconds(wire):
    link = wire(Echoing(Silent()))
    with pytest.raises(LinkError, match=r"only echoes.*loopback"):
        Client(link, VOCAB)
    assert link._port.now < 5


def test_a_board_that_falls_silent_behind_an_echo_is_no_success(wire):
    line = Echoing(server())
    client = Client(wire(line), VOCAB)
    line._far_end = Silent()
    with pytest.raises(LinkError, match="did not answer SAMPLER_ACCEPT"):
        client.accept(1)


def test_a_server_does_not_answer_its_own_replies():
    board, refusals = server(), []
    for sequence in (8, 9):
        refusals.append(ask(board, request(ACCEPT, sequence, bytes(4))))
    assert [ask(board, frame(refusal)) for refusal in refusals] == [None, None]
    for opcode, sequence in [(HELLO, 1), (PRIME, 2), (ACCEPT, 3)]:
        reply = ask(board, request(opcode, sequence))
        assert ask(board, frame(reply)) is None
        assert ask(board, request(opcode, sequence)) == reply


class Babbling(Silent):
    """Older firmware that hears itself: it sends its first reply for ever."""

    def __init__(self):
        self._server, self._reply = server(), b""

    def write(self, data):
        self._server.write(data)
        self._reply = self._reply or self._server.read()

    def read(self):
        return self._reply * 5


def test_older_firmware_that_hears_itself_is_named(wire):
    link = wire(Babbling())
    with pytest.raises(LinkError, match="hears its own replies"):
        Client(link, VOCAB).accept(1)
    assert link._port.now < 10


def test_a_second_host_is_named_within_seconds_and_keeps_its_session(wire):
    board = server()
    link = wire(board)
    first, second = Client(link, VOCAB), Client(PortChannel(board), VOCAB)
    second.accept(1)
    with pytest.raises(LinkError, match="Another host has greeted"):
        first.accept(2)
    assert link._port.now < 3
    second.accept(3)
    assert second.turn().tokens == 2


class WithoutSessionQuery:
    """Older firmware, which takes the query for a stale request."""

    def __init__(self):
        self._server = server()
        self.read = self._server.read

    def write(self, data):
        if Deframer().feed(data) != [SESSION_QUERY]:
            self._server.write(data)


def test_a_second_host_of_older_firmware_is_named_if_it_was_overheard(wire):
    board = WithoutSessionQuery()
    first = Client(wire(board), VOCAB)
    board.write(request(HELLO, 1))
    with pytest.raises(LinkError, match="Another host has greeted"):
        first.accept(1)


def test_a_second_host_of_older_firmware_is_suspected_within_seconds(wire, caplog):
    board = WithoutSessionQuery()
    link = wire(board)
    first = Client(link, VOCAB)
    ask(board, request(HELLO, 1))
    times = []
    caplog.handler.addFilter(lambda _: times.append(link._port.now) or True)
    with caplog.at_level(logging.WARNING), pytest.raises(LinkError, match="no other host"):
        first.accept(1)
    assert "another host has greeted it" in caplog.text
    assert len(times) == 1
    assert times[0] < 8


def test_the_session_query_changes_nothing():
    board = server()
    assert ask(board, frame(SESSION_QUERY)) is None
    ask(board, request(HELLO, 1))
    reply = ask(board, request(Opcode.TOKENIZE, 2, b"a", flags=Frame.FIRST))
    assert ask(board, frame(SESSION_QUERY)) == reply
    rest = Reply.parse(ask(board, request(Opcode.TOKENIZE, 3, b"", flags=Frame.LAST)))
    assert (rest.status, rest.payload[8:]) == (0, struct.pack("<I", ord("a")))
