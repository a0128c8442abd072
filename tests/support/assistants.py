"""Small assistants, and a stand-in model that writes what it is told to."""

import functools
from pathlib import Path

import numpy as np

from tests.support import vocabs
from tokmote.assistant.file import Assistant
from tokmote.assistant.image import compile_assistant
from tokmote.assistant.script import Script
from tokmote.toolcalls.tool import Tool
from tokmote.vocab.vocab import contents_of

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

_ARGUMENTS = {
    "room": {"enum": ["hall", "kitchen"]},
    "level": {"type": "integer", "minimum": 0, "maximum": 100},
}
_NOTE = {"note": {"type": "string", "maxLength": 12}}
TOOLS = (
    Tool(
        "dim",
        "Dim a light.",
        {"type": "object", "properties": _ARGUMENTS, "required": [*_ARGUMENTS]},
    ),
    Tool("log", "Keep a note.", {"type": "object", "properties": _NOTE, "required": ["note"]}),
)
DIM = ("dim", {"room": "hall", "level": 30})
LOG = ("log", {"note": 'say "é"'})


@functools.cache
def small_vocab():
    words = ("name", "arguments", "hall", "room", "level", "user", "assistant", " the", '":', '{"')
    return vocabs.toy(words, specials=("<|im_end|>", "<|im_start|>"))


def script_of(template=CHATML, vocab=None, tools=TOOLS, *, sampler=(), min_confidence=0, **options):
    assistant = Assistant(
        Path("assistant.toml"),
        "the-model",
        tuple(tools),
        (),
        "You run a house.",
        min_confidence,
        {"temp": 0, "seed": 0, "max_tokens": 512, **dict(sampler)},
        {"spacing": "fixed", **options},
    )
    return Script(assistant, template, vocab or small_vocab())


def compiled(*arguments, **options):
    return compile_assistant(script_of(*arguments, **options))


class StandIn:
    """After `will_say`, its logits favour the longest token that goes on with that text.

    Every other token is `margin` lower, give or take some noise that depends on all the ids.
    """

    def __init__(self, vocab, margin=30.0):
        self.contents, self.vocab, self.margin = contents_of(vocab), vocab, margin
        self.by_piece = {piece: token for token, piece in enumerate(self.contents.pieces)}
        self.ids, self.batches = [], []
        self.will_say("")

    def will_say(self, text):
        self.text, self.start = text.encode(), None

    def rewind(self, length):
        assert length <= len(self.ids)
        del self.ids[length:]

    def _rest(self):
        """What is left of the text. The first batch may already end with its forced start."""
        whole = b"".join(map(self.contents.piece, self.ids))
        if self.start is None:
            sizes = range(len(self.text), -1, -1)
            self.start = len(whole) - next(n for n in sizes if whole.endswith(self.text[:n]))
        return self.text[len(whole) - self.start :]

    def feed(self, ids):
        self.ids += ids
        self.batches.append(list(ids))
        rest = self._rest()
        starts = (rest[:size] for size in range(min(len(rest), 32), 0, -1))
        best = next((self.by_piece[s] for s in starts if s in self.by_piece), None)
        row = np.random.default_rng(sum(self.ids)).uniform(-0.5, 0.5, self.vocab.size)
        row[min(self.vocab.end_tokens) if best is None else best] += self.margin
        return row.astype(np.float32)
