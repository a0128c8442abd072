"""Lets a device choose the tokens of transformers' `generate()`."""

import math
from collections.abc import Iterator
from typing import Any, Self

from tokmote.device.device import Device, restart_turn, vocab_of
from tokmote.formats.vocab_image import NO_TOKEN
from tokmote.support.errors import InputError
from tokmote.vocab.vocab import contents_of


class DeviceProcessor:
    """A logits processor that leaves only the device's choice possible.

    It also acts as a list that holds only itself, so it can be passed with or without brackets.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        vocab = vocab_of(device)
        eos = contents_of(vocab).head.eos
        self._end_tokens = [token for token in (eos, *vocab.end_tokens) if token != NO_TOKEN]
        self._expected: list[int] = []  # the input of the next step, if this turn goes on
        self._prompt_size = 0
        self._accepted = 0
        self._steps_past_end = 0

    def __iter__(self) -> Iterator[Self]:
        yield self

    def __len__(self) -> int:
        return 1

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if len(input_ids) != 1:
            raise InputError(
                f"generate() has {len(input_ids)} sequences, but a device follows one. Pass one "
                "prompt, with num_beams=1 and num_return_sequences=1."
            )
        ids = input_ids[0].tolist()
        self._follow(ids)
        token = self._choose(scores)
        self._expected = [*ids, token]
        only = scores.new_full(scores.shape, -math.inf)
        only[0, token] = 0
        return only

    def _follow(self, ids: list[int]) -> None:
        """Start a turn with `ids` as its prompt, unless they go on from the last step."""
        expected, self._expected = self._expected, []
        is_in_turn = self._prompt_size < len(ids) <= len(expected) and (
            ids[:-1] == expected[: len(ids) - 1]
        )
        if is_in_turn and self._device.turn.tokens == self._accepted:
            if ids == expected:
                return
            raise InputError(
                "generate() has replaced or taken back a token that the device chose. Put this "
                "processor last, and use no assistant model or prompt lookup. If this is a new "
                "prompt that extends the last one, make a new processor for it."
            )
        restart_turn(self._device)
        self._device.prime(ids)
        self._prompt_size, self._accepted, self._steps_past_end = len(ids), 0, 0

    def _choose(self, scores: Any) -> int:
        device = self._device
        if device.turn.end_reason is None:
            token = device.sample(scores).token
            device.accept(token)
            self._accepted += 1
            return token
        if not self._end_tokens:
            raise InputError(
                "The turn is over, but the vocabulary has no end token to stop generate() with. "
                "Pass a stopping criterion that checks device.turn.end_reason."
            )
        # generate() may know only some of the end tokens, so it is offered each in turn.
        self._steps_past_end += 1
        return self._end_tokens[(self._steps_past_end - 1) % len(self._end_tokens)]


def logits_processor(device: Device) -> DeviceProcessor:
    """Return a processor for `model.generate(logits_processor=[...])`.

    Each `generate()` is one turn, under the sampler and the grammar that were last set on `device`.
    The processor primes, samples and accepts; afterwards `device.turn` says how the turn ended.
    """
    if not isinstance(device, Device):
        raise InputError(f"Expected a Device, not {device!r:.60}. Get one from tokmote.connect().")
    return DeviceProcessor(device)
