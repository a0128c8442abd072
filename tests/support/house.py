"""An assistant's files as a user has them, and a stand-in for its model's weights."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support.assistants import CHATML, TOOLS, script_of
from tokmote.replay.cases import BUNDLED
from tokmote.sources.vocabularies import pack
from tokmote.vocab.vocab import contents_of


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


DECLINE = call(script_of().declining_tool)


def write_lines(path, cases):
    path.write_text("".join(json.dumps({"text": t, "call": c}) + "\n" for t, c in cases))
    return path


def write_house(folder, settings=""):
    """Writes house.toml, whose model is a folder with a small tokenizer and no weights."""
    (folder / "model").mkdir(exist_ok=True)
    (folder / "model/tokenizer.json").write_bytes((BUNDLED / "vocabs/small.json").read_bytes())
    config = {"chat_template": CHATML, "eos_token": "<|im_end|>"}
    (folder / "model/tokenizer_config.json").write_text(json.dumps(config))
    (folder / "tools.json").write_text(json.dumps([tool.in_openai_shape() for tool in TOOLS]))
    write_lines(folder / "examples.jsonl", [("Note this", call("log", note="this"))])
    (folder / "house.toml").write_text(
        'version = 1\nmodel = "./model"\ntools = "tools.json"\nexamples = "examples.jsonl"\n'
        f'options = {{ key_order = "schema" }}\n{settings}'
    )
    return folder / "house.toml"


@dataclass
class Says:
    """An answer. The model is sure of all of it but the first letter of the tool's name."""

    answer: dict | str
    confidence: float = 1.0


class Answering:
    """Writes, a byte at a time, the answer to whichever of its cues came last in the prompt."""

    def __init__(self, folder, answers):
        self.name, self.vocab_source = "a stand-in", str(Path(folder, "model"))
        self.chat_template = self.tool_template = CHATML
        self.context_size = 4096
        self.vocab = pack(self.vocab_source)
        self.pieces = contents_of(self.vocab).pieces
        self.answers, self.ids, self.batches = answers, [], []

    def rewind(self, length):
        del self.ids[length:]

    def start(self, prompt):
        self.rewind(0)
        return self.feed(prompt)

    def advance(self, token):
        return self.feed([token])

    def feed(self, ids):
        self.ids += ids
        self.batches.append(list(ids))
        whole = b"".join(self.pieces[token] for token in self.ids).decode(errors="replace")
        prompt, _, written = whole.rpartition("assistant\n")
        says = self.answers[max(self.answers, key=prompt.rfind)]
        text = says.answer if isinstance(says.answer, str) else json.dumps(says.answer)
        row = np.linspace(-40, -41, self.vocab.size, dtype=np.float32)
        letter = text[len(written) :][:1].encode()
        row[self.pieces.index(letter) if letter else min(self.vocab.end_tokens)] = 0
        if written == '{"name": "' and says.confidence < 1:
            rival = self.pieces.index(b"l" if letter == b"d" else b"d")
            row[rival] = math.log(1 / says.confidence - 1)
        return row
