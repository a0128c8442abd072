"""Checks a text against a grammar, with the C core itself."""

from dataclasses import dataclass

from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.session import RefusedError
from tokmote.formats.protocol import Opcode, Status
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.pieces import Speller
from tokmote.vocab.vocab import Vocab, contents_of

_MAX_OPTIONS = 12  # with more next bytes than this, each is given alone
_MAX_OPTION_SIZE = 32


@dataclass(frozen=True)
class Verdict:
    matched: int  # bytes; if that is not all of the text, the next is the first one refused
    accepted: bool  # all were matched, and the text may end there
    dormant: bool = False  # the grammar is lazy and no trigger fired, so it checked nothing


@dataclass(frozen=True)
class Allowed:
    """What may come next at some place in a text."""

    texts: list[bytes]  # one for each byte that may, with any text that must follow that byte
    may_end: bool


def _takes(client: Client, token: int) -> bool:
    """Accept the token if the grammar allows it, and return whether it did."""
    try:
        client.accept(token)
    except RefusedError as error:
        if error.status != Status.ERR_FORBIDDEN:
            raise
        return False
    return True


class _Cursor:
    """Takes a grammar through texts, on the host build."""

    def __init__(self, grammar: Grammar, vocab: Vocab) -> None:
        self.client, self._image = host_client(vocab), bytes(grammar)
        self._contents, self._ends = contents_of(vocab), frozenset(vocab.end_tokens)
        self._speller = Speller(self._contents)

    def _advance(self, text: bytes) -> int:
        """Accept the longest allowed token at each place in `text`. Return the bytes accepted."""
        at = 0
        while at < len(text):
            choices = (c for c in self._speller.starting(text, at) if c[0] not in self._ends)
            size = next((size for token, size in choices if _takes(self.client, token)), 0)
            if size == 0:
                break
            at += size
        return at

    def start(self, text: bytes) -> int:
        """Start the grammar again, and return how many bytes of `text` it accepts."""
        self.client.set_grammar(self._image)
        return self._advance(text)

    def next_bytes(self) -> tuple[list[bytes], bool]:
        """Return the first byte of each allowed token, and whether the text may end."""
        allowed = set(self.client.list_ids(Opcode.ALLOWED))
        firsts = {self._contents.pieces[token][:1] for token in allowed - self._ends}
        return sorted(firsts - {b""}), bool(allowed & self._ends)

    def forced_from(self, prefix: bytes, byte: bytes) -> bytes:
        """Return `byte` and what must follow it after `prefix`, up to the next choice."""
        self.start(prefix)
        text = byte
        while len(text) < _MAX_OPTION_SIZE and self._advance(text[-1:]):
            following, may_end = self.next_bytes()
            if may_end or len(following) != 1:
                break
            text += following[0]
        return text


def check_text(grammar: Grammar, vocab: Vocab, text: bytes) -> Verdict:
    cursor = _Cursor(grammar, vocab)
    if (matched := cursor.start(text)) < len(text):
        return Verdict(matched, accepted=False)
    if ends := vocab.end_tokens:
        _takes(cursor.client, ends[0])
    ending = cursor.client.turn().end_reason
    return Verdict(matched, accepted=ending == "complete", dormant=ending == "no_call")


def allowed_after(grammar: Grammar, vocab: Vocab, prefix: bytes) -> Allowed:
    """Return what may follow `prefix`, which the grammar must allow."""
    cursor = _Cursor(grammar, vocab)
    cursor.start(prefix)
    texts, may_end = cursor.next_bytes()
    if len(texts) <= _MAX_OPTIONS:
        texts = [cursor.forced_from(prefix, byte) for byte in texts]
    return Allowed(texts, may_end)
