"""The messages of the wire protocol. See docs/protocol.md."""

import enum
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from tokmote.formats.limits import Limits
from tokmote.support.errors import LinkError

VERSION = 1
CRC_SIZE = 4

REQUEST_HEADER = struct.Struct("<BBHII")  # see RequestHeader
REPLY_HEADER = struct.Struct("<BBHIII")  # see Reply
ROW_HEADER = struct.Struct("<Ifif")  # type, scale, zero point, bound
CHOICE = struct.Struct("<IffIIIfff")  # a candidate, its channel, the candidate count, statistics
CANDIDATE = struct.Struct("<Iff")  # token, logit, probability
TURN = struct.Struct("<IIIf")  # end reason, tokens, whether there is a log-probability, and that
ODDS = struct.Struct("<fIf")  # the choice's probability, the runner-up, and its probability
CONFIDENCE = struct.Struct("<IffI")  # whether it is known, the product, the weakest, and its step
STEP = struct.Struct("<IIII")  # kind, position, count, tokens generated
OUTCOME = struct.Struct("<IIffIIIII")  # outcome, status, confidence, weakest, 3 counts, 2 sizes
METER = struct.Struct("<QI")  # see Meter

# Asks a server for its last reply again, which shows whose session it is in.
SESSION_QUERY = bytes(REQUEST_HEADER.size)

Channel = Literal["content", "reasoning", "call"]
EndReason = Literal["complete", "truncated", "no_call", "error"]
Outcome = Literal["call", "declined", "unsure", "truncated", "error", "answer"]

# Each of these travels as its index.
LOGIT_TYPES = ("float32", "float16", "bfloat16", "int8", "uint8", "int16", "uint16", "int32")
CHANNELS: tuple[Channel, ...] = get_args(Channel)
END_REASONS: tuple[EndReason | None, ...] = (None, *get_args(EndReason))
OUTCOMES: tuple[Outcome | None, ...] = (None, *get_args(Outcome))


class Opcode(enum.IntEnum):
    HELLO = 1
    TOKENIZE = 2
    SET_SAMPLER = 3
    SAMPLE = 4
    SAMPLER_ACCEPT = 5
    DETOKENIZE = 6
    SET_GRAMMAR = 7
    PRIME = 8
    ALLOWED = 9
    BOOSTED = 10
    CANDIDATES = 11
    METER = 12
    TURN = 13
    FORCED = 14
    SET_ASSISTANT = 17
    ASK = 18
    STEP = 19
    GIVE = 20
    OUTCOME = 21


class Status(enum.IntEnum):
    OK = 0
    OUTPUT_FULL = 1
    NEED_DEEPER = 2
    NEED_ALLOWED = 3
    NEED_BOOSTED = 4
    NEED_AGAIN = 5
    ERR_ARGUMENT = 16
    ERR_SPACE = 17
    ERR_IMAGE = 18
    ERR_VERSION = 19
    ERR_CHECKSUM = 20
    ERR_WRONG_VOCAB = 21
    ERR_TOKEN = 22
    ERR_RUN_TOO_LONG = 23
    ERR_LOGIT = 24
    ERR_ROW = 25
    ERR_NO_CHOICE = 26
    ERR_FORBIDDEN = 27
    ERR_ALTERNATIVES = 28
    ERR_UNSUPPORTED = 29
    ERR_REQUEST = 30
    ERR_NO_SESSION = 31
    ERR_LOOKBACK = 32
    ERR_TRUNCATED = 33
    ERR_NOT_FLASHED = 34
    ERR_FAULT = 35
    ERR_MODEL = 38
    ERR_NO_CALL = 39
    ERR_UNSPELLABLE = 40
    ERR_MODE = 41
    ERR_CALL = 42


class Frame(enum.IntFlag):
    """A request's flags. They say whether it starts or ends data that spans several frames."""

    FIRST = 0x1
    LAST = 0x2
    WHOLE = FIRST | LAST

    @classmethod
    def of(cls, *, first: bool, last: bool) -> Self:
        return cls(first * cls.FIRST.value | last * cls.LAST.value)


# The bits of a request's `options`. Each opcode that has any has a class of its own.


class Encode(enum.IntFlag):
    ADD_SPECIAL = 0x1
    PARSE_SPECIAL = 0x2
    CONTINUE = 0x4  # only in the C API


class Decode(enum.IntFlag):
    SPECIAL = 0x1


class SetGrammar(enum.IntFlag):
    FLASHED = 0x1


class Sample(enum.IntFlag):
    SPARSE = 0x1
    STATS = 0x2
    CANDIDATES = 0x4
    CONFIDENCE = 0x8


class TurnOption(enum.IntFlag):
    CONFIDENCE = 0x1


class SetAssistant(enum.IntFlag):
    NO_REWIND = 0x1
    NO_FORCING = 0x2
    WHOLE_ROWS = 0x4
    FLASHED = 0x80


class Ask(enum.IntFlag):
    RESULT = 0x1


class StepKind(enum.IntEnum):
    """What an assistant needs the model to do next."""

    DONE = 0
    REWIND = 1
    FEED = 2
    LOGITS = 3


class RequestHeader(NamedTuple):
    opcode: int
    flags: int
    options: int
    sequence: int
    session: int

    @classmethod
    def parse(cls, message: bytes) -> Self:
        return cls(*REQUEST_HEADER.unpack_from(message))


class Reply(NamedTuple):
    opcode: int
    status: int
    reserved: int
    sequence: int
    session: int
    digest: int
    payload: bytes

    @classmethod
    def parse(cls, message: bytes) -> Self:
        return cls._make((*REPLY_HEADER.unpack_from(message), message[REPLY_HEADER.size :]))


class Meter(NamedTuple):
    instructions: int  # since the last reading
    stack_used: int  # the most since reset, in bytes


@dataclass(frozen=True)
class Greeting:
    """The reply to HELLO: what the device is, which vocabulary it holds, and its limits."""

    board: str
    vocab_status: int
    vocab_checksum: int
    vocab_size: int
    max_run: int  # the most bytes with no safe cut that it can tokenize
    limits: Limits
    build_id: int

    @classmethod
    def parse(cls, payload: bytes) -> Self:
        version, count = struct.unpack_from("<II", payload)
        if version != VERSION:
            raise LinkError(
                f"The device speaks protocol version {version}, and this host speaks {VERSION}. "
                "Build and load firmware from this release of tokmote."
            )
        status, checksum, size, max_run, *rest = struct.unpack_from(f"<{count}I", payload, 8)
        board = payload[8 + 4 * count :].decode(errors="replace")
        limits, build_id = Limits(*rest[: len(Limits._fields)]), rest[len(Limits._fields)]
        return cls(board, status, checksum, size, max_run, limits, build_id)


def status_name(status: int) -> str:
    return next((known.name for known in Status if known == status), str(status))


def unpack_words(payload: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", payload)]


def pack_varint(value: int) -> bytes:
    """Return unsigned LEB128: seven bits a byte, lowest first, and a top bit if more follow."""
    packed = bytearray()
    while value >= 0x80:
        packed.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*packed, value])


def unpack_ids(payload: Iterable[int], first: int) -> list[int]:
    """Return ascending ids from `first` on. Each is sent as a varint of the ids that it skips."""
    ids, shift = [], 0
    for byte in payload:
        first += (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            ids.append(first)
            first, shift = first + 1, 0
    return ids
