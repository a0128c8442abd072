"""Finds the vocabulary that a suite or a command names: a source, or one of the samples."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from tokmote.sources import downloads
from tokmote.sources.downloads import LLAMA_CPP_VERSION
from tokmote.sources.hub import hub_model
from tokmote.support.errors import InputError, suggest
from tokmote.support.files import as_path, cache_folder, fingerprint, reading
from tokmote.vocab.merges import scores_from_merges
from tokmote.vocab.model_folder import locate
from tokmote.vocab.pack import pack, pack_quietly, read_source
from tokmote.vocab.source import Kind
from tokmote.vocab.to_gguf import write_vocab_gguf
from tokmote.vocab.vocab import Vocab

_FROM_LLAMA_CPP = ("gemma-4", "llama-bpe", "llama-spm", "qwen2")
_SCORED_GEMMA = "gemma3-spm"

# The repository, its revision, and the SHA-256 of its tokenizer.json.
FROM_HUB = {
    "smollm2": (
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    ),
    "smolvlm2": (
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
        "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a",
    ),
}

SAMPLES = (*_FROM_LLAMA_CPP, _SCORED_GEMMA, *FROM_HUB)

_PACKAGE = Path(__file__).parents[1]

_log = logging.getLogger(__name__)


def _scored_gemma() -> Path:
    """262,144 tokens of the SentencePiece kind, as Gemma 3 has: Gemma 4's, scored by rank."""
    gemma = _llama_cpp_sample("gemma-4")
    path = cache_folder() / "vocabularies" / f"{_SCORED_GEMMA}-{LLAMA_CPP_VERSION}.gguf"
    if not path.exists():
        _log.info("Deriving the %s vocabulary", _SCORED_GEMMA)
        source = read_source(gemma)
        write_vocab_gguf(replace(source, kind=Kind.SPM, scores=scores_from_merges(source)), path)
    return path


def _llama_cpp_sample(name: str) -> Path:
    return downloads.llama_cpp_data() / "models" / f"ggml-vocab-{name}.gguf"


def _sample(name: str) -> Path:
    if name in FROM_HUB:
        repository, revision, sha256 = FROM_HUB[name]
        return downloads.hub_file(repository, "tokenizer.json", revision, sha256)
    return _scored_gemma() if name == _SCORED_GEMMA else _llama_cpp_sample(name)


def _is_sample(name: str, folder: Path) -> bool:
    return name in SAMPLES and not os.path.isfile(folder / name)  # noqa: PTH113


def find_source(name: str, folder: Path = Path()) -> Path:
    """The file or folder `name` in `folder`, or else the sample or the Hub's model of that name."""
    with reading(folder / as_path(name)) as path:
        exists = path.exists() or (len(Path(name).parts) > 1 and path.parent.exists())
    if _is_sample(name, folder):
        return _sample(name)
    if exists:
        return path
    if hub_model(name):
        return locate(name)
    if name.replace("-", "").isalnum():
        raise InputError(
            f"There is no file or sample vocabulary named '{name}'. {suggest(name, SAMPLES)}"
        )
    return path


def load_vocab(name: str, folder: Path = Path()) -> Vocab:
    """A sample is packed once for each version of the packer."""
    source = find_source(name, folder)
    if not _is_sample(name, folder):
        return pack(source)
    packer = [
        *_PACKAGE.glob("vocab/*.py"),
        *_PACKAGE.glob("regex/*.py"),
        *_PACKAGE.glob("formats/*image.py"),
    ]
    packed = cache_folder() / "vocabularies" / f"{name}-{fingerprint([source, *packer])}.tkv"
    if not packed.exists():
        pack_quietly(source).vocab.save(packed)
    return Vocab.load(packed)
