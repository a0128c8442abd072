"""Drives a grammar on the host build."""

import numpy as np

import tokmote
from tests.support import vocabs
from tokmote.device.text_check import check_text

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
