"""The public handle on a device. It checks a caller's values, and passes them to a Client."""

import contextlib
import weakref
from collections.abc import Iterable, Iterator, Mapping
from types import TracebackType
from typing import Self

import numpy as np
import numpy.typing as npt

from tokmote.device.client import Client
from tokmote.device.rows import Row
from tokmote.device.sampler_options import encode_options
from tokmote.device.step import Step, Turn
from tokmote.formats.protocol import Frame, Opcode
from tokmote.grammar.grammar import Grammar
from tokmote.support import values
from tokmote.support.errors import InputError, LinkError
from tokmote.vocab.vocab import Vocab, contents_of


class Device:
    """A tokenizer, sampler and grammar on some target. Get one from `tokmote.connect`.

    A call that raises for bad input has changed nothing. One thread at a time may use a device.
    """

    instructions: int | None
    """What the last call spent in the core, if `connect` was asked to count."""

    dropped: int
    """How many bytes the last `tokenize` left out, because the vocabulary cannot spell them."""

    seed: int
    """The sampler's seed, whether it was given or chosen."""

    def __init__(
        self, client: Client, resources: contextlib.ExitStack, *, sparse: bool, counting: bool
    ) -> None:
        self._client = client
        self._vocab_size = client.greeting.vocab_size
        self._sparse = sparse
        self._counting = counting
        self._resources = resources
        self._release = weakref.finalize(self, resources.close)
        self.instructions = None
        self.dropped = 0
        self._decoding = False
        self._options: Mapping[str, object] = {}
        self._grammar: Grammar | None = None
        self._unusable_defaults = ""
        try:
            self.set_sampler()
        except InputError as error:  # the model's defaults matter only if sample() uses them
            self.seed, self._unusable_defaults = 0, str(error)

    def close(self) -> None:
        """Close the port, and stop the emulator if there is one."""
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._release.detach():
            self._resources.__exit__(kind, error, traceback)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[Client]:
        """Yield the client for one public call, and count that call's instructions if asked to."""
        if not self._release.alive:
            raise LinkError("The device is closed. Connect again.")
        if self._counting:
            self._client.read_meter()  # drops what a refused call spent
        yield self._client
        if self._counting:
            self.instructions = self._client.read_meter()

    def tokenize(
        self, text: str | bytes, add_special: bool = False, parse_special: bool = False
    ) -> list[int]:
        """Return the token ids of `text`.

        `add_special` adds BOS and EOS where the vocabulary wants them. `parse_special` lets the
        text spell control tokens, so leave it off for untrusted text.
        """
        with self._calling() as client:
            ids, self.dropped = client.tokenize(
                values.text_bytes(text),
                add_special=bool(add_special),
                parse_special=bool(parse_special),
            )
        return ids

    def detokenize(
        self, ids: Iterable[int], *, special: bool = False, partial: bool = False
    ) -> bytes:
        """Return the text of `ids`, as bytes.

        Control tokens are left out, unless `special` is set or they are the grammar's markers. With
        `partial`, the next call goes on with the same text and the same `special`, so spaces
        between tokens survive and an unfinished character waits.
        """
        with self._calling() as client:
            checked = values.token_ids(ids, self._vocab_size)
            ends = Frame.of(first=not self._decoding, last=not partial)
            self._decoding = bool(partial)
            return client.detokenize(checked, special=bool(special), ends=ends)

    def set_sampler(self, **options: object) -> int:
        """Set every option, clear the history, start a turn, and return the seed.

        The options have llama.cpp's names, and the model's own defaults or else llama.cpp's: seed
        (chosen if unset), top_k=40, top_p=0.95, min_p=0.05, temp=0.8, and the rest in
        docs/python.md. The grammar stays as it is.
        """
        with self._calling() as client:
            self.seed = client.set_sampler(options)
        self._options, self._unusable_defaults = options, ""
        return self.seed

    def set_grammar(self, grammar: Grammar | None) -> None:
        """Follow `grammar` from its start, and start a turn. None removes it."""
        if grammar is not None and not isinstance(grammar, Grammar):
            raise InputError(
                f"Expected a Grammar, not {grammar!r:.60}. Compile one with Grammar.from_gbnf()."
            )
        with self._calling() as client:
            client.set_grammar(b"" if grammar is None else bytes(grammar))
            client.track_confidence(on=grammar is not None)
            self._grammar = grammar

    def prime(self, ids: Iterable[int]) -> None:
        """Take a prompt, so that the penalties see it and the grammar knows of open reasoning.

        The prompt does not count as output, and need not match the grammar.
        """
        with self._calling() as client:
            client.prime(values.token_ids(ids, self._vocab_size))

    def allowed(self) -> list[int]:
        """Return the ids that the grammar allows next, ascending. With no grammar, that is all."""
        with self._calling() as client:
            return client.list_ids(Opcode.ALLOWED)

    def forced(self) -> list[int]:
        """Return the ids of the text that the grammar leaves no choice about. It accepts nothing.

        Accept each, and feed them to the model in one batch. Last tokens that could merge with what
        follows are left for the model to choose, so the list is often empty.
        """
        with self._calling() as client:
            return client.forced()

    def accept(self, token: int) -> None:
        """Add `token` to the penalties' history, and move the grammar past it."""
        with self._calling() as client:
            client.accept(values.token_id(token, self._vocab_size))

    @property
    def turn(self) -> Turn:
        """How the turn stands. Act only if `end_reason` is complete and `confidence` is enough."""
        with self._calling() as client:
            return client.turn()

    def sample(
        self,
        row: npt.ArrayLike,
        *,
        scale: float | None = None,
        zero_point: int | None = None,
        dtype: str | None = None,
        ids: Iterable[int] | None = None,
        stats: bool = False,
        sparse: bool | None = None,
    ) -> Step:
        """Choose a token, which is not accepted until you say so.

        `row` has a logit for every token, and any padding after those is ignored. With `ids`, it
        has the logits of just those tokens. An integer q stands for (q - zero_point) * scale,
        unless `dtype` is "bfloat16". `sparse` sends only the logits that matter, for the same
        result; it is the default on a UART. `stats` needs a dense row.
        """
        logits = Row.of(row, dtype, scale, zero_point)
        if self._unusable_defaults:
            raise InputError(self._unusable_defaults)
        with self._calling() as client:
            if ids is not None:
                return client.sample_only(*self._sorted_pairs(ids, logits))
            if len(logits) < self._vocab_size:
                raise InputError(
                    f"The row has {len(logits):,} logits, but the vocabulary has "
                    f"{self._vocab_size:,} tokens. Pass the whole row, or name its tokens in `ids`."
                )
            logits = logits[: self._vocab_size]
            if self._sparse if sparse is None else sparse:
                return client.sample_sparse(logits)
            return client.sample_dense(logits, stats=bool(stats))

    def _sorted_pairs(self, ids: Iterable[int], logits: Row) -> tuple[values.Ids, Row]:
        given = np.array(values.token_ids(ids, self._vocab_size), np.intp)
        ascending, order = np.unique(given, return_index=True)
        if not len(given) == len(ascending) == len(logits):
            raise InputError(
                f"There are {len(logits):,} logits and {len(given):,} ids, of which "
                f"{len(ascending):,} differ. Pass each id once, with one logit for each."
            )
        return ascending, logits[order]


# These are functions, because a Device's methods are public and these are not.


def vocab_of(device: Device) -> Vocab:
    return device._client.vocab


def restart_turn(device: Device) -> None:
    """Set the last sampler and grammar again. A seed that was chosen and not yet used is kept."""
    options = device._options
    device.set_sampler(**options if device.turn.tokens else {**options, "seed": device.seed})
    device._options = options
    device.set_grammar(device._grammar)


def check_sampler(device: Device, options: Mapping[str, object]) -> None:
    """Raise for options that are out of range. Nothing is sent, so any thread may call this."""
    client = device._client
    encode_options(options, contents_of(client.vocab), client.greeting, tokenize=lambda _: [])
