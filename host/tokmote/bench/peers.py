"""The peers that are called from Python, each in its quickest way, on one thread."""

import importlib.metadata
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tokmote.bench.harness import Harness, Timed
from tokmote.models.optional import import_optional
from tokmote.support.values import Logits
from tokmote.vocab.pretokenizers import CONTRACTION, JSON_CONTRACTION
from tokmote.vocab.source import Attribute, Source
from tokmote.vocab.spelling import input_bytes

Tokenize = Callable[[bytes], Timed]


def with_version(package: str) -> str:
    return f"{package} {importlib.metadata.version(package)}"


def _timing(encode: Callable[[str], Any], ids_of: Callable[[Any], list[int]]) -> Tokenize:
    """Return a function that times `encode` alone, without converting the text or the ids."""

    def tokenize(data: bytes) -> Timed:
        text = data.decode()
        start = time.perf_counter()
        encoded = encode(text)
        return Timed(time.perf_counter() - start, ids_of(encoded))

    return tokenize


def _normal_tokens(source: Source) -> dict[str, int]:
    pairs = enumerate(zip(source.texts, source.attributes, strict=True))
    return {text: token for token, (text, attribute) in pairs if Attribute.NORMAL in attribute}


def tiktoken(source: Source) -> Tokenize:
    ranks = {
        input_bytes(source.kind, text): token for text, token in _normal_tokens(source).items()
    }
    encoding = import_optional("tiktoken", "bench").Encoding(
        "peer", pat_str=source.patterns[0], mergeable_ranks=ranks, special_tokens={}
    )
    return _timing(
        lambda text: encoding._core_bpe.encode_to_tiktoken_buffer(text, set()),
        lambda buffer: np.frombuffer(buffer, np.uint32).tolist(),
    )


def hf_tokenizers(source: Source) -> Tokenize:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    # Spell the pattern as Qwen's own file does, so that the library can recognize it.
    pattern = source.patterns[0].replace(CONTRACTION, JSON_CONTRACTION)
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    flags = dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False)
    document = {
        "version": "1.0",
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [split, {"type": "ByteLevel", **flags}],
        },
        "model": {"type": "BPE", "vocab": _normal_tokens(source), "merges": source.merges},
    }
    loaded = import_optional("tokenizers", "bench").Tokenizer.from_str(json.dumps(document))
    tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
    return _timing(tokenizer.encode, lambda encoding: list(encoding.ids))


class Llguidance:
    """Times llguidance's mask followed by llama.cpp's sampler. Its caches last between runs."""

    def __init__(self, harness: Harness, gbnf: str) -> None:
        library = import_optional("llguidance", "bench")
        tokenizer = import_optional("llguidance.llamacpp", "bench").lltokenizer_from_vocab(
            harness.llama.handle, slices=library.LLTokenizer.json_slices()
        )
        self._harness = harness
        self._matcher = library.LLMatcher(tokenizer, library.grammar_from("gbnf", gbnf))
        self._mask = np.zeros((harness.llama.size + 31) // 32, np.uint32)

    def steps(self, rows: Sequence[Logits], path: Sequence[int]) -> Iterator[Timed]:
        matcher, pointer, size = self._matcher, self._mask.ctypes.data, self._mask.nbytes
        matcher.reset()
        self._harness.llama_start()
        for row, token in zip(rows, path, strict=True):
            start = time.perf_counter()
            matcher.unsafe_compute_mask_ptr(pointer, size)
            matcher.consume_token(token)
            masking = time.perf_counter() - start
            seconds, ids = self._harness.llama_step(row, token, self._mask)
            yield Timed(masking + seconds, ids)
