"""A model whose matrix arithmetic runs on the host."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tokmote.models.gguf_model import GgufModel
from tokmote.models.transformers_model import TransformersModel
from tokmote.sources.model_source import Checkpoint
from tokmote.sources.resolver import resolve
from tokmote.support.errors import InputError
from tokmote.support.values import Logits

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Model(Protocol):
    name: str  # for reports
    vocab_source: str  # a name that `pack` takes
    chat_template: str | None
    tool_template: str | None  # for a conversation with tools; most models have only the one
    context_size: int | None  # the most tokens that it can hold, if that is known

    def with_image(self, template_text: str) -> str:
        """Expand the placeholder that the chat template wrote for the image, if there is one."""
        ...

    def feed(self, ids: Sequence[int]) -> Logits:
        """Append one or more tokens in one batch, and return the logits that follow the last."""
        ...

    def rewind(self, length: int) -> None:
        """Forget all but the first `length` tokens.

        A model whose state cannot be cut, such as a recurrent one, evaluates those again.
        """
        ...

    def start(self, prompt: Sequence[int]) -> Logits:
        """Forget what came before, and return the logits that follow `prompt`."""
        ...

    def advance(self, token: int) -> Logits:
        """Append `token`, and return the logits that follow it."""
        ...


def load_model(name: str, image: Path | None = None) -> Model:
    """Load the named model: a GGUF into llama.cpp, and any other into transformers."""
    source = resolve(name)
    if image and source.is_gguf():
        raise InputError("An image needs transformers. Name the model's folder, not its GGUF.")
    weights = source.weights()
    if isinstance(weights, Checkpoint):
        return TransformersModel(weights, source.name, image)
    return GgufModel(weights)
