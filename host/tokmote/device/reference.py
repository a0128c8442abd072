"""The host reference: the firmware's own core and server, built for this machine."""

import functools
from pathlib import Path
from typing import Any

import cffi

from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.formats.limits import Limits
from tokmote.support.errors import LinkError, ProgramError
from tokmote.toolchain.build import build_reference
from tokmote.vocab.vocab import Vocab

_HOST_BOARD = "host"
HOST_LIMITS = Limits(
    frame_size=65_536,
    scratch_size=1 << 20,
    grammar_size=1 << 20,
    sampler_size=1 << 18,
    top_k=1024,
    few_ids=4096,
    nesting=1024,
    alternatives=1024,
    lookback=255,
)

_MAX_MEMORY = 1 << 28

_FFI = cffi.FFI()
_FFI.cdef(f"""
    typedef struct {{ uint32_t {", ".join(Limits._fields)}; }} tkm_limits;
    typedef struct {{
        tkm_limits limits;
        uint32_t build_id;
        const char *board;
        const void *images;
        size_t images_size;
        void (*meter_start)(void);
        uint32_t (*meter_stop)(void);
        uint32_t (*stack_used)(void);
    }} tkm_server_config;
    typedef struct tkm_server tkm_server;

    size_t tkm_server_size(const tkm_limits *limits);
    tkm_server *tkm_server_start(const tkm_server_config *config, void *memory, size_t size);
    size_t tkm_server_receive(tkm_server *server, const char *bytes, size_t count);
    size_t tkm_server_transmit(tkm_server *server, char *out, size_t capacity);
""")


@functools.cache
def _library() -> Any:
    path = build_reference()
    try:
        return _FFI.dlopen(str(path))
    except OSError as error:
        raise ProgramError(
            f"Cannot load the host reference: {error}. Delete {path.parent}, and check that $CC "
            "builds for this machine."
        ) from error


class ReferencePort:
    """A server in this process. Given what a device's greeting says, it answers as that does.

    `images` is a vocabulary image, and after it any grammars that are to count as flashed.
    """

    name = "the host reference"
    bytes_per_second = float("inf")
    is_lossless = True
    firmware: Path | None = None

    def __init__(
        self,
        images: bytes,
        board: str = _HOST_BOARD,
        limits: Limits = HOST_LIMITS,
        build_id: int = 0,
    ) -> None:
        self._library = _library()
        # The server keeps pointers into these three.
        self._board = _FFI.new("char[]", board.encode())
        self._image = _FFI.new("char[]", images)
        config = _FFI.new(
            "tkm_server_config *", [tuple(limits), build_id, self._board, self._image, len(images)]
        )
        size = min(self._library.tkm_server_size(_FFI.addressof(config, "limits")), _MAX_MEMORY)
        self._memory = _FFI.new("char[]", size)
        self._server = self._library.tkm_server_start(config, self._memory, size)
        if self._server == _FFI.NULL:
            raise LinkError(f"No server can have {limits}. Check the board's description.")
        self._outgoing = _FFI.new("char[]", 2 * limits.frame_size + 4)
        self._replies = b""

    def write(self, data: bytes) -> None:
        while data:
            data = data[self._library.tkm_server_receive(self._server, data, len(data)) :]
            out = self._outgoing
            count = self._library.tkm_server_transmit(self._server, out, len(out))
            self._replies += _FFI.buffer(out, count)[:]

    def read(self) -> bytes:
        replies, self._replies = self._replies, b""
        return replies


def host_client(vocab: Vocab) -> Client:
    return Client(PortChannel(ReferencePort(bytes(vocab))), vocab)
