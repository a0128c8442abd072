"""A model that is loaded when it is first needed."""

import functools
from collections.abc import Sequence

from tokmote.models.model import Model, load_model
from tokmote.support.values import Logits


class DeferredModel:
    """Loads the weights on first use. That is slow, so a command checks its other input first."""

    def __init__(self, name: str) -> None:
        self._name = name

    @functools.cached_property
    def loaded(self) -> Model:
        return load_model(self._name)

    def feed(self, ids: Sequence[int]) -> Logits:
        return self.loaded.feed(ids)

    def rewind(self, length: int) -> None:
        self.loaded.rewind(length)
