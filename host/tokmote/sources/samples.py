"""The samples: real vocabularies and models with short names, pinned so that suites repeat."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from tokmote.sources.downloads import LLAMA_CPP_VERSION, llama_cpp_file
from tokmote.sources.hub import download_pinned
from tokmote.sources.model_source import Checkpoint
from tokmote.support.errors import InputError
from tokmote.support.files import cache_folder, cached_file
from tokmote.vocab.merges import scores_from_merges
from tokmote.vocab.pack import read_source
from tokmote.vocab.source import Kind
from tokmote.vocab.to_gguf import write_vocab_gguf

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LlamaCppSample:
    """A vocabulary that llama.cpp ships for its own tests, as a GGUF with no weights."""

    name: str
    origin: str  # whose vocabulary it is, for reports

    def tokenizer_path(self) -> Path:
        return llama_cpp_file(f"models/ggml-vocab-{self.name}.gguf")

    def template_path(self) -> Path:
        return self.tokenizer_path()

    def is_gguf(self) -> bool:
        self.weights()  # always raises

    def weights(self) -> NoReturn:
        runnable = (name for name, sample in SAMPLES.items() if isinstance(sample, HubSample))
        raise InputError(
            f"The sample '{self.name}' is a vocabulary with no weights. Name a GGUF, a model's "
            f"folder, a model on the Hub, or one of: {', '.join(runnable)}."
        )


@dataclass(frozen=True)
class RescoredSample(LlamaCppSample):
    """The tokens of a BPE sample as a SentencePiece vocabulary, scored by their merge ranks."""

    base: LlamaCppSample

    def tokenizer_path(self) -> Path:
        path = cache_folder() / "vocabularies" / f"{self.name}-{LLAMA_CPP_VERSION}.gguf"
        return cached_file(path, self._derive)

    def _derive(self, path: Path) -> None:
        _log.info("Deriving the %s vocabulary", self.name)
        bpe = read_source(self.base.tokenizer_path())
        write_vocab_gguf(replace(bpe, kind=Kind.SPM, scores=scores_from_merges(bpe)), path)


@dataclass(frozen=True)
class HubSample:
    """A model on the Hub, at one commit. Each mapping gives files and their SHA-256."""

    name: str
    origin: str  # the repository
    revision: str
    tokenizer: Mapping[str, str]
    template: Mapping[str, str]

    def _download(self, files: Mapping[str, str]) -> Path:
        """Return the only one of `files`, or else the folder that they share."""
        first, *rest = (
            download_pinned(self.origin, file, self.revision, sha256)
            for file, sha256 in files.items()
        )
        return first.parent if rest else first

    def tokenizer_path(self) -> Path:
        return self._download(self.tokenizer)

    def template_path(self) -> Path:
        return self._download(self.template)

    def is_gguf(self) -> bool:
        return False

    def weights(self) -> Checkpoint:
        return Checkpoint(self.origin, self.revision)


Sample = LlamaCppSample | HubSample

_GEMMA = LlamaCppSample("gemma-4", "Gemma 4")

# A sample's files never change: boards and grammars know its image by its checksum.
_ALL: tuple[Sample, ...] = (
    _GEMMA,
    LlamaCppSample("llama-bpe", "Llama 3"),
    LlamaCppSample("llama-spm", "Llama 2"),
    LlamaCppSample("qwen2", "Qwen2"),
    RescoredSample("gemma3-spm", "Gemma 4, rescored as SentencePiece", _GEMMA),
    HubSample(
        "granite",
        "ibm-granite/granite-4.0-350m",
        "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        tokenizer={
            "tokenizer.json": "e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253",
            "tokenizer_config.json": (
                "a5ec5daab12ba090a90f3dd169c8f9c275557013a87b9c1258dc7cb497a35c86"
            ),
            "special_tokens_map.json": (
                "c08676c49fd7969a3130f72be6d4bf34da66aa484a6e21dffe359893a1bd5f2e"
            ),
            "generation_config.json": (
                "7c04cb9d2ba771f7528fba5a7104999cdaf7566d02b5fbd58472829f62716177"
            ),
        },
        template={
            "chat_template.jinja": (
                "9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce"
            ),
        },
    ),
    HubSample(
        "smollm2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        tokenizer={
            "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        },
        template={
            "tokenizer_config.json": (
                "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"
            ),
        },
    ),
    HubSample(
        "smolvlm2",
        "HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
        "9cda5c165b28c68a52e9bb542d2b89f0f6963709",
        tokenizer={
            "tokenizer.json": "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a",
        },
        template={
            "chat_template.json": (
                "9bc4f36b8d064f824368648472a4a09268c4bbf9bf930f04fae47f1f596dae92"
            ),
        },
    ),
)

SAMPLES = {sample.name: sample for sample in _ALL}
