"""Checks a text against a grammar, with the C core itself."""

from dataclasses import dataclass

from tokmote.device.client import Client
from tokmote.device.reference import host_client
from tokmote.device.session import RefusedError
from tokmote.formats.protocol import Status
from tokmote.grammar.grammar import Grammar
from tokmote.grammar.pieces import Speller
from tokmote.vocab.vocab import Vocab, contents_of


@dataclass(frozen=True)
class Verdict:
    matched: int  # bytes; if that is not all of the text, the next is the first one refused
    accepted: bool  # all were matched, and the text may end there
    dormant: bool = False  # the grammar is lazy and no trigger fired, so it checked nothing


def _takes(client: Client, token: int) -> bool:
    try:
        client.accept(token)
    except RefusedError as error:
        if error.status != Status.ERR_FORBIDDEN:
            raise
        return False
    return True


def check_text(grammar: Grammar, vocab: Vocab, text: bytes) -> Verdict:
    """At each place, takes the longest token that the grammar allows."""
    client, speller, ends = host_client(vocab), Speller(contents_of(vocab)), vocab.end_tokens
    client.set_grammar(bytes(grammar))
    at = 0
    while at < len(text):
        choices = (choice for choice in speller.starting(text, at) if choice[0] not in ends)
        size = next((size for token, size in choices if _takes(client, token)), 0)
        if size == 0:
            return Verdict(at, accepted=False)
        at += size
    if ends:
        _takes(client, ends[0])
    ending = client.turn().end_reason
    return Verdict(at, accepted=ending == "complete", dormant=ending == "no_call")
