"""What goes in a board's IMAGES region: a vocabulary, and straight after it any grammars."""

from collections.abc import Iterable
from pathlib import Path

from tokmote.boards import rp2040
from tokmote.boards.board import Board
from tokmote.support.errors import InputError
from tokmote.toolchain.elf import loaded_bytes

# Ends the list, so that grammars left in flash by an earlier write are not found.
_END = bytes(4)


def join_images(vocab_image: bytes, grammar_images: Iterable[bytes]) -> bytes:
    """Return the contents of the IMAGES region. A repeated grammar is stored once."""
    return b"".join([vocab_image, *dict.fromkeys(grammar_images), _END])


def require_room(board: Board, images: bytes) -> None:
    if len(images) > board.images_size:
        raise InputError(
            f"The images take {len(images):,} bytes, which is {len(images) - board.images_size:,} "
            f"more than the {board.images_size:,} that {board.name} has room for. Use a smaller "
            "vocabulary, such as `tokmote pack --compact` writes, fewer grammars or a larger board."
        )


def uf2_for(board: Board, firmware: Path | None, images: bytes) -> bytes:
    """Return the UF2 file that writes the firmware's ELF file, if there is one, and the images."""
    loaded = [loaded_bytes(firmware)] if firmware else []
    return rp2040.uf2(dict([(board.images_address, images), *loaded]))
