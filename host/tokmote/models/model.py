"""A model whose matrix arithmetic runs on the host."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import numpy.typing as npt

from tokmote.models.gguf_model import GgufModel
from tokmote.models.transformers_model import TransformersModel
from tokmote.sources.hub import local_gguf
from tokmote.support.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Model(Protocol):
    name: str  # for reports
    vocab_source: str  # for `pack`
    chat_template: str | None

    def with_image(self, template_text: str) -> str:
        """Expand the placeholder that the chat template wrote for the image, if there is one."""
        ...

    def start(self, prompt: Sequence[int]) -> npt.NDArray[np.float32]:
        """Forget what came before, and return the logits that follow `prompt`."""
        ...

    def advance(self, token: int) -> npt.NDArray[np.float32]: ...


def load_model(name: str, image: Path | None = None) -> Model:
    """A GGUF runs in llama.cpp, and a folder or any other hub name in transformers."""
    if (gguf := local_gguf(name)) is None:
        return TransformersModel(name, image)
    if image:
        raise InputError("An image needs transformers. Name the model's folder, not its GGUF.")
    return GgufModel(gguf)
