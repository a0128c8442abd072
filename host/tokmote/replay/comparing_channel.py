"""Sends each request to a device and to the host reference, and compares the replies."""

import struct

from tokmote.device.channel import Channel, PortChannel
from tokmote.device.reference import ReferencePort
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import REQUEST_HEADER, Greeting, Opcode, Reply, RequestHeader, Status
from tokmote.replay.fields import Difference, reply_differences
from tokmote.replay.wire import WireTrace


class RepliesDifferError(Exception):
    def __init__(self, opcode: Opcode, differences: list[Difference]) -> None:
        super().__init__(f"The replies to {opcode.name} differ.")
        self.opcode = opcode
        self.differences = differences


def _asks_for_several_passes(settings: bytes) -> bool:
    """Return whether a frame of SET_SAMPLER turns top-k off, or has top_n_sigma."""
    pairs = struct.iter_unpack("<II", settings[: len(settings) // 8 * 8])
    return any(
        key == OPTIONS["top_n_sigma"].key or (key, value) == (OPTIONS["top_k"].key, 0)
        for key, value in pairs
    )


def _shows_older_firmware(request: bytes, reply: bytes) -> bool:
    """Return whether the device has refused a feature that is newer than its firmware.

    Those are newer grammar images, samplers with several passes, assistants and confidence. Such a
    refusal differs from the reference's reply, but is not a mismatch.
    """
    header = RequestHeader.parse(request)
    if header.opcode == Opcode.SET_GRAMMAR:
        return Reply.parse(reply).status == Status.ERR_VERSION
    if header.opcode == Opcode.SET_SAMPLER:
        is_refused = Reply.parse(reply).status in (Status.ERR_ARGUMENT, Status.ERR_UNSUPPORTED)
        return is_refused and _asks_for_several_passes(request[REQUEST_HEADER.size :])
    asks = header.opcode == Opcode.TURN and header.options != 0
    asks |= header.opcode == Opcode.SET_ASSISTANT
    return asks and Reply.parse(reply).status == Status.ERR_UNSUPPORTED


class ComparingChannel:
    """A channel to a device that raises RepliesDifferError unless the host reference agrees.

    The reference runs with the board name, the limits and the build id of `greeting`.
    """

    def __init__(
        self, device: Channel, greeting: Greeting, images: bytes, wire: WireTrace | None = None
    ) -> None:
        self._wire = wire
        self.name = device.name
        self._device = device
        self._reference = PortChannel(
            ReferencePort(images, greeting.board, greeting.limits, greeting.build_id)
        )

    def exchange(self, request: bytes) -> bytes:
        reply, expected = self._device.exchange(request), self._reference.exchange(request)
        if self._wire:
            self._wire.exchange(request, reply, expected)
        if reply != expected and not _shows_older_firmware(request, reply):
            opcode = Opcode(RequestHeader.parse(request).opcode)
            raise RepliesDifferError(opcode, reply_differences(request, reply, expected))
        return reply
