"""What the samplers that ask for a row again cost on the wire."""

import contextlib

from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort
from tokmote.device.sampler_options import whole_row_feature
from tokmote.formats.protocol import Reply, Status
from tokmote.replay.cases import Case, Suite
from tokmote.replay.play import Transcript, play
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import contents_of


class _WatchingChannel(PortChannel):
    was_asked_again = False

    def exchange(self, request: bytes) -> bytes:
        reply = super().exchange(request)
        self.was_asked_again |= Reply.parse(reply).status == Status.NEED_AGAIN
        return reply


def _wire_bytes(suite: Suite, case: Case, *, dense: bool) -> int:
    channel = _WatchingChannel(ReferencePort(bytes(suite.vocab)))
    with contextlib.suppress(InputError):  # which the replay itself will report
        client = Client(channel, suite.vocab)
        options = {**contents_of(suite.vocab).sampler_defaults, **case.sampler}
        client.sampler_payload(case.sampler)
        if case.assistant or whole_row_feature(options):
            for _ in play(client, case, Transcript(), dense=dense):
                pass
    return channel.wire_bytes if channel.was_asked_again else 0


def repeated_row_bytes(suite: Suite, *, dense: bool) -> list[int]:
    """The bytes that each case with a repeated row exchanges, found by playing it on the host."""
    return [size for case in suite.cases if (size := _wire_bytes(suite, case, dense=dense))]
