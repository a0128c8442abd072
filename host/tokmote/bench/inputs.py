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
from tokmote.replay.noise import bell_noise
from tokmote.replay.suite import read_suite
from tokmote.sources.downloads import LLAMA_CPP_VERSION, llama_cpp_sdist
from tokmote.sources.vocabularies import find_source, load_vocab
from tokmote.support.files import cache_folder, cached_file, read_bytes, read_text, write_bytes
from tokmote.vocab.compact import compacted, shortened_if_small
from tokmote.vocab.pack import read_source
from tokmote.vocab.vocab import Vocab, contents_of
from tokmote.vocab.writer import write_image

SMALL_VOCAB = str(BUNDLED / "vocabs" / "small.json")
JSON_GBNF = BUNDLED / "grammars" / "json.gbnf"
HOME_TOOLS = BUNDLED / "tools" / "home.json"

_HALF = 32 * 1024
_CODE_FILES = ("src/llama-grammar.cpp", "llama_cpp/llama_cache.py", "llama_cpp/_internals.py")
_PARAGRAPH = re.compile(rb"^[A-Z][ -_a-{]{150,}\.$", re.MULTILINE)
_CALL = {"name": "set_timer", "arguments": {"minutes": 125, "label": "tea"}}
# With no free text, whose steps cost the same in either key order and would hide a difference.
NARROW_CALL = json.dumps({"name": "dim_light", "arguments": {"room": "hall", "level": 30}}).encode()

vocab_named = functools.cache(load_vocab)


@functools.cache
def compact_named(name: str) -> Vocab:
    return compacted(vocab_named(name))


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


def small_spm(size: int = 512) -> Vocab:
    """Return llama-spm cut down to its ASCII characters and its first tokens."""
    source = read_source(find_source("llama-spm"))
    letters = [i for i, text in enumerate(source.texts) if re.fullmatch("[!-~\u2581]", text)]
    ids = [*range(size - len(letters)), *letters]
    smaller = replace(
        source,
        texts=[source.texts[i] for i in ids],
        attributes=[source.attributes[i] for i in ids],
        scores=[source.scores[i] for i in ids],
    )
    return shortened_if_small(Vocab(write_image(smaller)))


def spell(vocab: Vocab, *texts: str) -> list[int]:
    """Return ids that spell each text in turn, longest piece first and with no space added."""
    by_piece = {piece: token for token, piece in enumerate(contents_of(vocab).pieces)}
    ids = []
    for rest in map(str.encode, texts):
        while rest:
            size = max(size for size in range(len(rest) + 1) if rest[:size] in by_piece)
            ids.append(by_piece[rest[:size]])
            rest = rest[size:]
    return ids


def peaked_noise(size: int, step: int) -> Row:
    """Return normal noise of deviation 2, with a dozen peaks from 8 to 14 above it."""
    logits = 2 * bell_noise(1, step, size)
    peaks = np.argsort(bell_noise(2, step, size), kind="stable")[:12]
    logits[peaks] += np.linspace(8, 14, len(peaks), dtype=np.float32)
    return Row.of(logits)


def as_type(row: Row, dtype: str) -> Row:
    """Convert the row. Integers are scaled over its range, as by a quantised output layer."""
    if "float" in dtype:
        return Row.of(row.logits.astype(dtype))
    low, high = float(row.logits.min()), float(row.logits.max())
    half = min(-np.iinfo(dtype).min, 1 << 23)  # a float32 holds no more levels
    scale = (high - low) / (2 * half - 1)
    levels = np.minimum(np.rint((row.logits - low) / scale) - half, half - 1)
    return Row.of(levels.astype(dtype), None, scale, round(-half - low / scale))


def home_tools(vocab: Vocab, key_order: str, spacing: str = "free") -> Grammar:
    tools = json.loads(read_text(HOME_TOOLS))
    return Grammar.from_tools(
        tools, vocab, "json", "required", key_order=key_order, spacing=spacing
    )


def tool_call(vocab: Vocab) -> tuple[Grammar, bytes]:
    """Return a tool-call grammar, whose steps mostly allow few tokens, and a call that matches."""
    return home_tools(vocab, "schema"), json.dumps(_CALL).encode()
