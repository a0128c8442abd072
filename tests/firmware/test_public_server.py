"""tokmote/server.h, as the author of some other firmware would call it."""

import struct
import zlib

import pytest

import tokmote
from tests.support import vocabs
from tests.support.core import ffi, lib, work_area
from tests.support.frames import HELLO, SET_GRAMMAR, ask, request

DEFAULT_WORK_SIZE = 10_880  # 2 * 512 + 3,456 + 3,456 + 1,536 + 16 * 40 + 40 * 16 + 4 * 32


class Firmware:
    """The loop in the header's comment: a byte in, and bytes out one at a time."""

    def __init__(self, *grammars):
        image = bytes(vocabs.of_size(300))
        self.arrays = [ffi.new("char[]", each) for each in (image, *grammars)]
        self.grammars = ffi.new("tkm_server_image[]", [(a, len(a) - 1) for a in self.arrays[1:]])
        self.config = ffi.new("tkm_server_config *")
        self.config[0] = lib.tkm_server_defaults(self.arrays[0], len(image))
        self.config.grammars, self.config.grammar_count = self.grammars, len(grammars)
        self.server, self.work = ffi.new("tkm_server *"), work_area(DEFAULT_WORK_SIZE)
        self.sent = bytearray()

    def init(self, size=DEFAULT_WORK_SIZE):
        return lib.tkm_server_init(self.server, self.config, self.work, size)

    def write(self, data):
        for value in data:
            byte = ffi.new("uint8_t *", value)
            assert lib.tkm_server_receive(self.server, byte, 1) == 1
            while lib.tkm_server_transmit(self.server, byte, 1):
                self.sent.append(byte[0])

    def read(self):
        sent, self.sent = bytes(self.sent), bytearray()
        return sent


def test_the_defaults_answer_a_byte_at_a_time_even_where_bytes_are_escaped():
    firmware = Firmware()
    assert firmware.init() == lib.TKM_OK
    reply = ask(firmware, request(HELLO, 1))
    assert reply[:2] == bytes([HELLO, 0])
    assert reply[8:12] == b"\xdb\xc0\xdb\xc0"
    assert reply.endswith(b"custom")


def test_grammars_in_arrays_of_their_own_are_chosen_by_checksum():
    vocab = vocabs.of_size(300)
    a, b, c, absent = (bytes(tokmote.Grammar.from_gbnf(f'root ::= "{x}"', vocab)) for x in "abcd")
    firmware = Firmware(b"", a, b + c, absent[:8])
    assert firmware.init() == lib.TKM_OK
    ask(firmware, request(HELLO, 1))
    checksums = [struct.pack("<I", zlib.crc32(x[8:])) for x in (a, b, c, absent, bytes(vocab))]
    replies = [
        ask(firmware, request(SET_GRAMMAR, sequence, checksum, options=1))
        for sequence, checksum in enumerate(checksums, 2)
    ]
    assert [reply[1] for reply in replies] == [0, 0, 0, 34, 34]
    assert len({reply[12:16] for reply in replies}) == 3


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("frame_size", 252),
        ("sampler_size", 1534),
        ("top_k", 0),
        ("few_ids", 0),
        ("top_k", 65),
        ("grammar_size", 3460),
        ("nesting", 1 << 28),
    ],
)
def test_limits_that_break_a_rule_are_refused(limit, value):
    firmware = Firmware()
    setattr(firmware.config.limits, limit, value)
    assert firmware.init() == lib.TKM_ERR_ARGUMENT


@pytest.mark.parametrize(
    "members",
    [
        {"board": ffi.NULL},
        {"grammars": ffi.NULL, "grammar_count": 1},
        {"meter_start": ffi.cast("void (*)(void)", 4)},
        {"stack_used": ffi.cast("uint32_t (*)(void)", 4)},
    ],
    ids=["no name", "no grammars", "half a meter", "the other half"],
)
def test_a_configuration_with_a_pointer_missing_is_refused(members):
    firmware = Firmware()
    for name, value in members.items():
        setattr(firmware.config, name, value)
    assert firmware.init() == lib.TKM_ERR_ARGUMENT


def test_a_work_area_that_is_short_absent_or_misaligned_is_refused_and_changes_nothing():
    firmware = Firmware()
    assert firmware.init(DEFAULT_WORK_SIZE - 1) == lib.TKM_ERR_SPACE
    for work, status in [(0, lib.TKM_ERR_SPACE), (2, lib.TKM_ERR_ARGUMENT)]:
        firmware.work = ffi.cast("void *", work)
        assert firmware.init() == status
    assert not any(ffi.buffer(firmware.server)[:])
