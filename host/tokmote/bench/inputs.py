"""The text, rows and grammar steps that every benchmark uses."""

import functools
import json
import re
import tarfile
from dataclasses import dataclass, replace

import numpy as np

from tokmote.device.rows import Row
from tokmote.grammar.grammar import Grammar
from tokmote.replay.cases import BUNDLED, Case, assemble
from tokmote.replay.suite import read_suite
from tokmote.sources.downloads import LLAMA_CPP_VERSION, llama_cpp_sdist
from tokmote.sources.vocabularies import find_source, load_vocab
from tokmote.support.files import cache_folder, cached_file, read_bytes, read_text, write_bytes
from tokmote.vocab.pack import read_source
from tokmote.vocab.vocab import Vocab
from tokmote.vocab.writer import write_image

SMALL_VOCAB = str(BUNDLED / "vocabs" / "small.json")
JSON_GBNF = BUNDLED / "grammars" / "json.gbnf"

_HALF = 32 * 1024
_CODE_FILES = ("src/llama-grammar.cpp", "llama_cpp/llama_cache.py", "llama_cpp/_internals.py")
_PARAGRAPH = re.compile(rb"^[A-Z][ -_a-{]{150,}\.$", re.MULTILINE)
_CALL = {"name": "set_timer", "arguments": {"minutes": 125, "label": "tea"}}
# With no free text, whose steps cost the same in either key order and would hide a difference.
NARROW_CALL = json.dumps({"name": "dim_light", "arguments": {"room": "hall", "level": 30}}).encode()

vocab_named = functools.cache(load_vocab)


def _gather_text() -> bytes:
    prose: dict[str, bytes] = {}
    code: dict[str, bytes] = {}
    with tarfile.open(llama_cpp_sdist()) as archive:
        for member in archive:
            if member.name.endswith((".md", *_CODE_FILES)) and (
                file := archive.extractfile(member)
            ):
                (prose if member.name.endswith(".md") else code)[member.name] = file.read()
    found = (line for name in sorted(prose) for line in _PARAGRAPH.findall(prose[name]))
    paragraphs = dict.fromkeys(line for line in found if b"://" not in line)
    sources = b"".join(code[name][: _HALF // 2] for name in sorted(code, reverse=True))
    return b"\n\n".join(paragraphs)[:_HALF] + sources[:_HALF]


def sample_text() -> bytes:
    """Return 64 KiB of text: half English from llama.cpp's documents, and half C++ and Python."""
    path = cache_folder() / "downloads" / f"bench-text-{LLAMA_CPP_VERSION}.txt"
    return read_bytes(cached_file(path, lambda path: write_bytes(path, _gather_text())))


@dataclass(frozen=True)
class Workload:
    """The `long` suite's stand-in rows, over some vocabulary."""

    vocab: Vocab
    plain: Case  # the default sampler, with no grammar
    constrained: Case  # the same, under the JSON grammar


@functools.cache
def workload(vocab: Vocab) -> Workload:
    path = BUNDLED / "long.toml"
    suite = assemble(path, read_suite(path), vocab)
    (plain,) = (case for case in suite.cases if case.spec.name == "default chain")
    (constrained,) = (case for case in suite.cases if case.grammar)
    return Workload(suite.vocab, plain, constrained)


def tenth_of_qwen2() -> Vocab:
    """Return the first tenth of Qwen2's tokens, which are a BPE vocabulary by themselves."""
    source = read_source(find_source("qwen2"))
    size = len(source.texts) // 10
    smaller = replace(source, texts=source.texts[:size], attributes=source.attributes[:size])
    smaller = replace(smaller, merges=source.merges[: size - 256], bos=None, eos=None)
    return Vocab(write_image(smaller))


def as_int8(row: Row) -> Row:
    """Return the row as int8, scaled over its whole range as a quantised output layer would."""
    low, high = float(row.logits.min()), float(row.logits.max())
    scale = (high - low) / 255
    levels = np.rint((row.logits - low) / scale) - 128
    return Row.of(levels.astype(np.int8), None, scale, round(-128 - low / scale))


def home_tools(vocab: Vocab, key_order: str, spacing: str = "free") -> Grammar:
    tools = json.loads(read_text(BUNDLED / "tools" / "home.json"))
    return Grammar.from_tools(
        tools, vocab, "json", "required", key_order=key_order, spacing=spacing
    )


def tool_call(vocab: Vocab) -> tuple[Grammar, bytes]:
    """Return a tool-call grammar, whose steps mostly allow few tokens, and a call that matches."""
    return home_tools(vocab, "schema"), json.dumps(_CALL).encode()
