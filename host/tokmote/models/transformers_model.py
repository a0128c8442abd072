"""Runs a model's matrix arithmetic with transformers, on the CPU."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tokmote.models.chat_source import choose_template
from tokmote.models.optional import import_optional
from tokmote.models.runner import Runner
from tokmote.sources.model_source import Checkpoint
from tokmote.support.errors import Error, InputError
from tokmote.support.values import Logits

_TEXT_INPUTS = ("input_ids", "attention_mask")


@contextlib.contextmanager
def _as_input_error(failure: str, remedy: str) -> Iterator[None]:
    """Turn any library's exception into an InputError that reads `failure: cause. remedy`."""
    try:
        yield
    except Error:
        raise
    except Exception as error:  # the libraries' errors share no base
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise InputError(f"{failure}: {cause}. {remedy}") from error


class TransformersModel(Runner):
    """A `Model` that transformers runs.

    With an image, each prompt must hold the model's own placeholder tokens for it.
    """

    def __init__(self, weights: Checkpoint, vocab_source: str, image: Path | None = None) -> None:
        super().__init__()
        location, revision = weights
        self.name = Path(location).name if Path(location).is_absolute() else location
        self.vocab_source = vocab_source
        self._torch = import_optional("torch", "transformers")
        self._library = library = import_optional("transformers", "transformers")
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        self._picture = None
        if image:
            with _as_input_error(
                f"Cannot read {image}", "Name a picture, such as a PNG or a JPEG."
            ):
                self._picture = (
                    import_optional("PIL.Image", "transformers").open(image).convert("RGB")
                )
        kind = library.AutoModelForImageTextToText if image else library.AutoModelForCausalLM
        remedy = (
            "Check the name and the network; a vision model needs --image, and only it takes one."
        )
        with _as_input_error(f"transformers cannot load {location}", remedy):
            model = kind.from_pretrained(location, revision=revision, dtype=self._torch.float32)
            self._model = model.eval()
            self._processor = self._load_processor(weights)
        self.chat_template = choose_template(self._processor.chat_template, tools=False)
        self.tool_template = choose_template(self._processor.chat_template, tools=True)
        config = self._model.config.get_text_config()
        self.context_size: int | None = getattr(config, "max_position_embeddings", None)
        self._image_inputs: dict[str, Any] = {}
        self._cache: Any = None

    def _load_processor(self, weights: Checkpoint) -> Any:
        """Return the tokenizer or, for a vision model, the processor of text and images."""
        location, revision = weights
        if self._picture is None:
            return self._library.AutoTokenizer.from_pretrained(location, revision=revision)
        # SmolVLM's own processor needs torchvision, for video alone.
        is_smol = self._model.config.model_type == "smolvlm"
        kind = self._library.Idefics3Processor if is_smol else self._library.AutoProcessor
        processor = kind.from_pretrained(location, revision=revision)
        processor.image_processor.do_image_splitting = False
        return processor

    def with_image(self, template_text: str) -> str:
        if self._picture is None:
            return template_text
        with _as_input_error("The prompt does not fit the image", "Use the model's chat template."):
            inputs = self._processor(
                text=template_text,
                images=[self._picture],
                add_special_tokens=False,
                return_tensors="pt",
            )
        self._image_inputs = {key: x for key, x in inputs.items() if key not in _TEXT_INPUTS}
        return str(self._processor.decode(inputs["input_ids"][0]))

    def _truncate(self, length: int) -> int:
        if length > 0:
            # A recurrent layer refuses, as does a sliding window that has filled.
            with contextlib.suppress(RuntimeError):
                self._cache.crop(length - self._cache.get_seq_length())
                return length
        self._cache = None
        return 0

    def _forward(self, ids: Sequence[int]) -> Logits:
        (row,) = self._last_rows(ids, 1)
        return np.array(row)

    def _last_rows(self, ids: Sequence[int], count: int) -> Logits:
        """Add `ids` to the state, and return the logits after each of the last `count`."""
        if self._picture is not None and not self._image_inputs:
            self.with_image(self._processor.image_token)
        inputs = self._image_inputs if self._cache is None else {}
        with (
            self._torch.inference_mode(),
            _as_input_error(f"{self.name} failed", "Shorten the text."),
        ):
            tokens = self._torch.tensor([list(ids)])
            output = self._model(
                input_ids=tokens, cache=self._cache, use_cache=True, logits_to_keep=count, **inputs
            )
        self._cache = output.cache
        return np.asarray(output.logits[0, -count:].numpy(), np.float32)
