"""Models in a file or a folder on this machine."""

from dataclasses import dataclass
from pathlib import Path

from tokmote.sources.model_source import Checkpoint
from tokmote.support.errors import InputError
from tokmote.vocab.gguf_file import starts_as_gguf


@dataclass(frozen=True)
class LocalModel:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path.absolute())

    def tokenizer_path(self) -> Path:
        return self.path

    def template_path(self) -> Path:
        return self.path

    def is_gguf(self) -> bool:
        if self.path.is_dir():
            return False
        if starts_as_gguf(self.path):
            return True
        raise InputError(
            f"{self.path} is not a GGUF. Name one, a model's folder, or a model on the Hub."
        )

    def weights(self) -> Path | Checkpoint:
        return self.path if self.is_gguf() else Checkpoint(self.name)
