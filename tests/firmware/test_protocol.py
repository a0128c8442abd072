"""The server, as a second client written from docs/protocol.md would meet it."""

import random
import struct
import zlib

import numpy as np
import pytest

import tokmote
from tests.support import vocabs
from tests.support.frames import ACCEPT, HELLO, PRIME, SAMPLE, SESSION, SET_GRAMMAR, ask, request
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort, host_client
from tokmote.device.rows import Row
from tokmote.formats import protocol


def status_and_digest(reply):
    return reply[1], reply[12:16]


@pytest.fixture
def port():
    server = ReferencePort(bytes(vocabs.of_size(300)))
    ask(server, request(HELLO, 1))
    return server


def test_the_greeting_tells_version_vocabulary_limits_and_board():
    vocab = vocabs.of_size(300)
    payload = ask(ReferencePort(bytes(vocab)), request(HELLO, 1))[16:]
    version, count, *words = struct.unpack_from("<15I", payload)
    assert (version, *words[:3]) == (1, 0, zlib.crc32(bytes(vocab)[8:]), 300)
    assert words[4:] == list(HOST_LIMITS[:9])
    assert payload[8 + 4 * count :] == b"host"


def test_accept_is_opcode_5_and_its_reply_is_the_header_alone(port):
    before = ask(port, request(PRIME, 2))
    reply = ask(port, request(ACCEPT, 3, struct.pack("<i", 7)))
    assert struct.unpack("<BBHII4x", reply) == (5, 0, 0, 3, SESSION)
    assert reply[12:] != before[12:]


@pytest.mark.parametrize(
    ("opcode", "payload", "flags", "status"),
    [
        (ACCEPT, struct.pack("<i", 300), 3, 22),
        (ACCEPT, struct.pack("<i", -1), 3, 22),
        (ACCEPT, b"\x07", 3, 30),
        (PRIME, struct.pack("<2i", 7, 300), 3, 22),
        (SAMPLE, bytes(8), 2, 30),
        (SAMPLE, struct.pack("<IfifI", 0, 1, 0, 0, 0) + bytes(40), 3, 25),
        (200, b"", 3, 29),
    ],
)
def test_a_refused_request_changes_nothing(port, opcode, payload, flags, status):
    _, digest = status_and_digest(ask(port, request(PRIME, 2)))
    assert status_and_digest(ask(port, request(opcode, 3, payload, flags))) == (status, digest)


@pytest.mark.parametrize("unknown", [{"options": 0x8000}, {"flags": 7}])
def test_unknown_options_and_flags_are_refused_so_that_they_stay_free(port, unknown):
    assert status_and_digest(ask(port, request(PRIME, 2, bytes(4), **unknown)))[0] == 29


def test_a_repeated_sequence_number_repeats_the_reply_and_not_the_action(port):
    accept = request(ACCEPT, 2, struct.pack("<i", 7))
    reply = ask(port, accept)
    assert ask(port, accept) == reply
    assert ask(port, request(PRIME, 3))[12:16] == reply[12:16]
    assert ask(port, accept) is None


def test_damage_and_noise_get_no_reply_and_the_next_frame_does(port):
    accept = request(ACCEPT, 2, struct.pack("<i", 7))
    for place in range(1, len(accept) - 1):
        assert ask(port, accept[:place] + bytes([accept[place] ^ 4]) + accept[place + 1 :]) is None
    assert ask(port, random.Random(14).randbytes(5000) + bytes(100_000) + accept[:9]) is None
    assert ask(port, accept)[1] == 0


@pytest.mark.parametrize(
    ("gap", "cut", "payload_size", "status"),
    [(0, 0, 4, 0), (4, 0, 4, 34), (0, 8, 4, 20), (0, 0, 3, 30), (0, 0, 0, 30)],
)
def test_a_grammar_straight_after_the_vocabulary_is_chosen_by_checksum(
    gap, cut, payload_size, status
):
    vocab = vocabs.of_size(300)
    image = bytes(tokmote.Grammar.from_gbnf('root ::= "a"', vocab))
    server = ReferencePort(bytes(vocab) + bytes(gap) + image[: len(image) - cut])
    ask(server, request(HELLO, 1))
    checksum = struct.pack("<I", zlib.crc32(image[8:]))
    assert ask(server, request(SET_GRAMMAR, 2, checksum[:payload_size], options=1))[1] == status


def test_a_server_that_has_rebooted_says_so():
    fresh = ReferencePort(bytes(vocabs.of_size(300)))
    assert ask(fresh, request(ACCEPT, 9, bytes(4)))[1] == 31


def test_frames_of_256_bytes_give_the_same_results_and_digests(spm):
    limits = HOST_LIMITS._replace(frame_size=256, nesting=8, alternatives=8, few_ids=16)
    small = Client(PortChannel(ReferencePort(bytes(spm), "small", limits)), spm)
    grammar = bytes(tokmote.Grammar.from_gbnf('root ::= [a-f ]{2,900} | "(" root ")"', spm))
    row = Row.of(np.random.default_rng(15).normal(0, 1, spm.size))

    def everything(client):
        ids = client.tokenize("größer 🔔 ".encode() * 90, add_special=True, parse_special=False).ids
        client.set_sampler({"seed": 1, "logit_bias": dict.fromkeys(range(99), 1), "min_p": 0})
        client.set_grammar(grammar)
        client.prime(ids)
        steps = client.sample_dense(row, stats=True), client.sample_sparse(row)
        return ids, client.detokenize(ids), client.list_ids(protocol.Opcode.ALLOWED), steps

    assert everything(small) == everything(host_client(spm))
