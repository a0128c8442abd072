"""Drives a grammar on the host build."""

import numpy as np

import tokmote
from tests.support import vocabs
from tokmote.device.channel import PortChannel
from tokmote.device.client import Client
from tokmote.device.reference import HOST_LIMITS, ReferencePort, host_client
from tokmote.device.text_check import check_text
from tokmote.formats.protocol import Opcode
from tokmote.grammar.sizing import sizing_of

# Tokens that straddle the parts of JSON, as a real vocabulary's do.
JSON_WORDS = (
    *(
        '{"',
        '":',
        '",',
        '"}',
        '":"',
        '","',
        '": ',
        '", "',
        "},",
        "}]",
        "]}",
        "}}",
        "[]",
        "{}",
        "],",
    ),
    *("true", "false", "null", "10", "00", "-1", "e5", "\\u", '\\"', "é", "🔔", "ab", " {", ' "'),
)

# The markers that end a raw string, in one format or another.
_CLOSERS = ("</parameter>", "</arg_value>", "</param>", "<escape>", '<|"|>')


def json_vocab(*more):
    return vocabs.toy([*JSON_WORDS, "\n</parameter>", *dict.fromkeys([*_CLOSERS, *more])])


def accepts(grammar, vocab, text):
    return check_text(grammar, vocab, text.encode()).accepted


class Walker:
    """Random rows that lean, more and more as a walk goes on, to whatever closes things."""

    def __init__(self, vocab, seed):
        self.pieces = vocabs.pieces(vocab)
        self.rng = np.random.default_rng(seed)
        closers = [text.encode() for text in _CLOSERS]
        self.closing = np.array(
            [p[:1] in b'"]})' or b"</" in p or p in closers for p in self.pieces], "f4"
        )
        self.closing[vocab.end_tokens] = 1
        self.plain = np.array([p.isascii() and not p.isalpha() for p in self.pieces], "f4")

    def walk(self, device, grammar, limit=4000):
        """The text of a finished walk. A dead end raises."""
        device.set_grammar(grammar)
        tokens = self.tokens = []
        lean = self.rng.uniform(0.02, 0.4)
        for step in range(limit):
            row = (
                self.rng.gumbel(size=len(self.pieces))
                + self.plain
                + self.closing * min(step * lean, 5)
            )
            tokens.append(device.sample(row).token)
            device.accept(tokens[-1])
            if device.turn.end_reason:
                assert device.turn.end_reason == "complete"
                return device.detokenize(tokens)
        raise AssertionError(f"no end in sight: {device.detokenize(tokens)}")


def client_with_just_its_needs(grammar, vocab):
    """A host build whose limits are those that are reported for the grammar."""
    needs = sizing_of(bytes(grammar), nesting=HOST_LIMITS.nesting)
    limits = {name: getattr(needs, name) for name in ("nesting", "alternatives", "lookback")}
    port = ReferencePort(bytes(vocab), "tight", HOST_LIMITS._replace(**limits))
    return Client(PortChannel(port), vocab)


def assert_same_masks(limited, vocab, grammar, tokens):
    """Along `tokens`, the client allows just what one with the host's large limits does."""
    clients = limited, host_client(vocab)
    for client in clients:
        client.set_grammar(bytes(grammar))
    for token in tokens:
        tight, roomy = (client.list_ids(Opcode.ALLOWED) for client in clients)
        assert tight == roomy
        for client in clients:
            client.accept(token)


def follow(device, vocab, tokens, lead=10.0, noise=None, stats=False):
    """Rank each of `tokens` first in turn, and then the end. Returns the steps."""
    steps = []
    while device.turn.end_reason is None:
        row = np.zeros(vocab.size, "f4") if noise is None else noise.copy()
        row[[*tokens, vocab.end_tokens[0]][min(len(steps), len(tokens))]] += lead
        steps.append(device.sample(row, stats=stats))
        device.accept(steps[-1].token)
    return steps


def calls_in(data, tool_format, tools, **options):
    parser = tokmote.Parser(tool_format, tools, **options)
    return [part.call["function"] for part in parser.feed(data) + parser.finish() if part.call]
