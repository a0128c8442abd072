"""The host reference: the firmware's own core and server, built for this machine."""

from pathlib import Path

from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.library import load_library
from tokmote.device.rows import Row
from tokmote.formats.limits import MAX_FRAME_SIZE, Limits
from tokmote.support.errors import LinkError
from tokmote.vocab.vocab import Vocab

_HOST_BOARD = "host"
HOST_LIMITS = Limits(
    frame_size=MAX_FRAME_SIZE,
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
        ffi, lib = self._ffi, self._lib = load_library()
        # The server keeps pointers to the board's name, the images and the work area.
        self._board = ffi.new("char[]", board.encode())
        self._images = ffi.new("char[]", images)
        config = ffi.new("tkm_server_config *")
        config.limits, config.vocab = limits._asdict(), (self._images, len(images))
        config.board, config.build_id = self._board, build_id
        size = min(lib.tkm_server_work_size(ffi.addressof(config, "limits")), _MAX_MEMORY)
        self._work = ffi.new("uint32_t[]", size // 4)
        self._server = ffi.new("tkm_server *")
        if lib.tkm_server_init(self._server, config, self._work, size) != lib.TKM_OK:
            raise LinkError(f"No server can have {limits}. Check the board's description.")
        self._outgoing = ffi.new("uint8_t[]", 2 * limits.frame_size + 4)
        self._replies = b""

    def write(self, data: bytes) -> None:
        while data:
            data = data[self._lib.tkm_server_receive(self._server, data, len(data)) :]
            count = self._lib.tkm_server_transmit(self._server, self._outgoing, len(self._outgoing))
            self._replies += self._ffi.buffer(self._outgoing, count)[:]

    def read(self) -> bytes:
        replies, self._replies = self._replies, b""
        return replies

    def feed_row(self, row: Row) -> None:
        """Feed `row` in place to the row that SAMPLE has begun, whose end reports any error."""
        logits = row.raw if row.raw.flags.aligned else row.raw.copy()
        opened = self._ffi.addressof(self._server, "as", "parts", "work", "row")
        self._lib.tkm_row_feed(opened, self._ffi.from_buffer(logits), 0, len(logits))


def host_client(vocab: Vocab) -> Client:
    return Client(PortChannel(ReferencePort(bytes(vocab))), vocab)
