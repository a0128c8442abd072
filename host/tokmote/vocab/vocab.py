"""The public handle on a vocabulary image."""

from tokmote.formats.image import StoredImage, checksum_of
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import Attribute


class Vocab(StoredImage):
    """A packed vocabulary. Get one from `tokmote.pack` or `Vocab.load`."""

    def __init__(self, image: bytes, origin: StrPath = "The data") -> None:
        super().__init__(image, origin)
        self._contents = Contents(image, origin)

    def __repr__(self) -> str:
        return f"<Vocab of {self.size:,} tokens, checksum {self.checksum:08x}>"

    @property
    def size(self) -> int:
        """The number of tokens."""
        return self._contents.head.size

    @property
    def checksum(self) -> int:
        """Identifies the image in a device's greeting and in grammars."""
        return checksum_of(self._image)

    @property
    def end_tokens(self) -> list[int]:
        """The ids that end generation."""
        return self._contents.having(Attribute.END)


def contents_of(vocab: Vocab) -> Contents:
    """Return a vocabulary's parsed tables, which are not part of the public interface."""
    if not isinstance(vocab, Vocab):
        raise InputError(
            f"Expected a Vocab, not {vocab!r:.60}. Get one from tokmote.pack() or Vocab.load()."
        )
    return vocab._contents
