"""Counts the bytes on the wire for the cases whose sampler asks for a row more than once."""

import contextlib

from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import ReferencePort
from tokmote.device.sampler_options import whole_row_feature
from tokmote.formats.protocol import Reply, Status
from tokmote.replay.cases import Case, Suite
from tokmote.replay.play import Transcript, play_to_end
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import contents_of


class _WatchingChannel(PortChannel):
    was_asked_again = False

    def exchange(self, request: bytes) -> bytes:
        reply = super().exchange(request)
        self.was_asked_again |= Reply.parse(reply).status == Status.NEED_AGAIN
        return reply


def _wire_bytes(suite: Suite, case: Case, *, dense: bool) -> int:
    """Return the bytes that the case exchanges, or 0 if it never sends a row again."""
    channel = _WatchingChannel(ReferencePort(bytes(suite.vocab)))
    with contextlib.suppress(InputError):  # the replay itself will report it
        client = Client(channel, suite.vocab)
        options = {**contents_of(suite.vocab).sampler_defaults, **case.sampler}
        client.sampler_payload(case.sampler)  # checks the options before they are read below
        if case.assistant or whole_row_feature(options):
            play_to_end(client, case, Transcript(), dense=dense)
    return channel.wire_bytes if channel.was_asked_again else 0


def repeated_row_bytes(suite: Suite, *, dense: bool) -> list[int]:
    """Return the bytes of each case that sends a row again, found by playing it on the host."""
    return [size for case in suite.cases if (size := _wire_bytes(suite, case, dense=dense))]
