"""Opens a device, given the name of its target."""

import contextlib
import os
from collections.abc import Iterable

from tokmote.boards.images import join_images
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.device import Device
from tokmote.device.ports import DEFAULT_BAUD
from tokmote.device.reference import ReferencePort
from tokmote.device.target import Target
from tokmote.grammar.grammar import Grammar
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab, contents_of


def connect(
    target: str | os.PathLike[str],
    vocab: Vocab,
    *,
    baud: int = DEFAULT_BAUD,
    count_instructions: bool = False,
    flashed: Iterable[Grammar] = (),
    keep_dtr_rts: bool = False,
) -> Device:
    """Open a device, with the default sampler and no grammar. Use it in a `with` block.

    `target` is `host`, `qemu:BOARD`, `qemu-uart:BOARD`, `emulator:BOARD`, or a pyserial port or
    URL, whose board must already hold `vocab`. What the first four need is built on first use.
    They hold the grammars in `flashed` beside the vocabulary, as `tokmote flash` would put them.
    `keep_dtr_rts` leaves those lines of a serial port alone, for a board that wires them to reset.
    """
    contents_of(vocab)  # refuses anything but a Vocab
    where = Target.parse(target, baud, keep_dtr_rts=keep_dtr_rts)
    grammars = list(flashed) if isinstance(flashed, Iterable) else None
    if grammars is None or not all(isinstance(grammar, Grammar) for grammar in grammars):
        raise InputError(f"flashed is {flashed!r:.60}. Pass a list of Grammar objects.")
    images = join_images(bytes(vocab), map(bytes, grammars))
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(where.open(images, count_instructions=count_instructions))
        feed_row = port.feed_row if isinstance(port, ReferencePort) else None
        client = Client(PortChannel(port), vocab, feed_row)
        return Device(client, stack.pop_all(), sparse=where.is_slow, counting=count_instructions)
