"""Asks a board whether it holds what has just been written to it."""

from collections.abc import Iterable

from tokmote.boards.board import Board
from tokmote.device.assistant_client import AssistantClient
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.target import Target
from tokmote.formats.protocol import SetAssistant
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import Vocab

# After a reset a board checks its whole vocabulary, perhaps through a serial flash.
_BOOT_SECONDS = 120.0


def verify_flashed(
    target: Target,
    board: Board,
    vocab: Vocab,
    grammar_images: Iterable[bytes],
    build_id: int | None,
    assistant: tuple[bytes, int] | None = None,
) -> None:
    """Raise unless the board holds this vocabulary, these grammars and this assistant.

    `build_id` is that of the firmware, if it was written too. `assistant` is an image and the size
    of its work area.
    """
    with target.open(bytes(vocab)) as port:
        client = Client(PortChannel(port, _BOOT_SECONDS), vocab)
        greeting = client.greeting
        if greeting.board != board.name:
            raise InputError(
                f"{target} is {greeting.board}, not {board.name}. Name the right board's port."
            )
        if greeting.limits != board.limits:
            raise InputError(
                f"{target} runs stale firmware: its limits are not those in board.toml. "
                "Flash it again, without --images-only."
            )
        if build_id not in (None, greeting.build_id):
            raise InputError(f"{target} runs stale firmware, from another build. Write it again.")
        for image in grammar_images:
            client.set_grammar(image, flashed=True)
        if assistant:
            AssistantClient(client, *assistant, SetAssistant.FLASHED)
