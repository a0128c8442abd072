"""The assistant image (.tka) that a suite names.

A suite keeps the image, and not the files that it was made from, so that it needs no chat template
and replays as it did after those files or the compiler have changed.
"""

from dataclasses import dataclass, replace
from typing import Self

from tokmote.assistant.image import ASSISTANT_IMAGE
from tokmote.device.assistant_client import AssistantClient
from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.session import RefusedError
from tokmote.formats.image import ImageKind, words
from tokmote.formats.protocol import SetAssistant, Status
from tokmote.grammar.writer import GRAMMAR_IMAGE
from tokmote.support.errors import InputError
from tokmote.support.files import StrPath
from tokmote.vocab.vocab import Vocab


def _tied_to(vocab: Vocab, kind: ImageKind, image: bytes) -> bytes:
    """Return the image with another vocabulary's checksum, which is the first word of its head."""
    head = kind.parse(image, "The image")["HEAD"]
    return kind.edited(image, {"HEAD": words([vocab.checksum]) + head[4:]})


@dataclass(frozen=True)
class StoredAssistant:
    image: bytes
    work_size: int
    fixed_tokens: int

    @classmethod
    def of(cls, image: bytes, origin: StrPath, vocab: Vocab) -> Self:
        """Raise InputError unless the host reference can run the image with `vocab`."""
        sections = ASSISTANT_IMAGE.parse(image, origin)
        work_words = int.from_bytes(sections["HEAD"][-4:], "little")
        stored = cls(image, 4 * work_words, len(sections["FIXD"]) // 4)
        try:
            stored.load_on(host_client(vocab))
        except RefusedError as error:
            if error.status != Status.ERR_WRONG_VOCAB:
                raise ASSISTANT_IMAGE.damaged(origin) from None
            raise InputError(
                f"{origin} was made for another vocabulary. Name the one that was recorded with it."
            ) from None
        return stored

    def for_vocab(self, vocab: Vocab) -> Self:
        """Return the assistant for another image of its vocabulary, which has the same tokens."""
        grammars = {
            tag: _tied_to(vocab, GRAMMAR_IMAGE, data)
            for tag, data in ASSISTANT_IMAGE.parse(self.image, "The image").items()
            if tag.startswith("GRM")
        }
        image = ASSISTANT_IMAGE.edited(self.image, grammars)
        return replace(self, image=_tied_to(vocab, ASSISTANT_IMAGE, image))

    def load_on(self, client: Client) -> AssistantClient:
        return AssistantClient(client, self.image, self.work_size, SetAssistant(0))
