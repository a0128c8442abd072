"""What every engine shares: the ids that a model has seen, and going back to fewer of them."""

import abc
import itertools
import operator
from collections.abc import Sequence

from tokmote.support.errors import InputError
from tokmote.support.values import Logits


def reusable_length(seen: Sequence[int], wanted: Sequence[int]) -> int:
    """Return how many of the ids that a model has `seen` it can keep, to go on to `wanted`.

    That is their common prefix, less the last of `wanted`, which must be fed to get its logits.
    """
    return sum(itertools.takewhile(bool, map(operator.eq, seen, wanted[:-1])))


class Runner(abc.ABC):
    """The base of a `Model`. An engine supplies the forward pass, and truncates its own state."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._evaluated = 0  # how many of them the engine's state holds

    @abc.abstractmethod
    def _forward(self, ids: Sequence[int]) -> Logits:
        """Add `ids` to the engine's state, and return the logits after the last of them."""

    @abc.abstractmethod
    def _truncate(self, length: int) -> int:
        """Keep the state of the first `length` tokens, or of fewer. Return how many were kept."""

    def feed(self, ids: Sequence[int]) -> Logits:
        if not len(ids):
            raise InputError("A model needs at least one token. Give it some text.")
        whole = [*self._ids, *map(int, ids)]
        try:
            logits = self._forward(whole[self._evaluated :])
        except BaseException:  # the engine may have taken some of them
            self._evaluated = self._truncate(0)
            raise
        self._ids, self._evaluated = whole, len(whole)
        return logits

    def rewind(self, length: int) -> None:
        if not 0 <= length <= len(self._ids):
            raise ValueError(f"cannot go back to {length} of {len(self._ids)} tokens")
        del self._ids[length:]
        if length < self._evaluated:
            self._evaluated = self._truncate(length)

    def start(self, prompt: Sequence[int]) -> Logits:
        self.rewind(0)
        return self.feed(prompt)

    def advance(self, token: int) -> Logits:
        return self.feed([token])
