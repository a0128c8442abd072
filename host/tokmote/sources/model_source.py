"""What every kind of model name leads to."""

from pathlib import Path
from typing import NamedTuple, Protocol


class Checkpoint(NamedTuple):
    """Weights for transformers, which downloads them itself."""

    location: str  # a folder, or a repository on the Hub
    revision: str | None = None


class ModelSource(Protocol):
    """A model's files. Each method downloads only what it returns, or raises an Error."""

    @property
    def name(self) -> str:
        """A name that resolves to this model from any working folder."""
        ...

    def tokenizer_path(self) -> Path:
        """Return the file or folder that holds the vocabulary."""
        ...

    def template_path(self) -> Path:
        """Return the file or folder that holds the chat template, if the model has one."""
        ...

    def is_gguf(self) -> bool:
        """Return whether the weights are a GGUF, without downloading them."""
        ...

    def weights(self) -> Path | Checkpoint:
        """Return a GGUF (its first shard, if it is split), or else what transformers loads."""
        ...
