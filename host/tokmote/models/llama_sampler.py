"""llama.cpp's own grammar and samplers, in the order of its default chain with the grammar first.

llama.cpp aborts the process if it is made to accept a token that its grammar forbids.
"""

import ctypes
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tokmote.models.llama_vocab import LlamaVocab, llama_api
from tokmote.support.errors import InputError

_ENTRY = np.dtype([("id", "i4"), ("logit", "f4"), ("p", "f4")])

# From llama.cpp's common/common.h, which the library does not export.
_DEFAULTS: dict[str, Any] = {
    "top_n_sigma": -1.0,
    "top_k": 40,
    "top_p": 0.95,
    "min_p": 0.05,
    "temp": 0.8,
    "repeat_last_n": 64,
    "repeat_penalty": 1.0,
    "frequency_penalty": 0.0,
    "presence_penalty": 0.0,
    "logit_bias": {},
    "ignore_eos": False,
    "dry_multiplier": 0.0,
    "dry_base": 1.75,
    "dry_allowed_length": 2,
    "dry_penalty_last_n": 64,
    "dry_sequence_breakers": ["\n", ":", '"', "*"],
    "min_keep": 0,
    "typical_p": 1.0,
    "xtc_probability": 0.0,
    "xtc_threshold": 0.1,
    "dynatemp_range": 0.0,
    "dynatemp_exp": 1.0,
}


def _candidates(api: Any, row: npt.ArrayLike) -> tuple[npt.NDArray[Any], Any]:
    """Return a row's candidates as an array, and llama.cpp's struct that points into it."""
    entries = np.zeros(np.size(row), _ENTRY)
    entries["id"], entries["logit"] = np.arange(len(entries)), row
    pointer = entries.ctypes.data_as(api.llama_token_data_p)
    return entries, api.llama_token_data_array(pointer, len(entries), -1, False)


def _c_strings(texts: Sequence[str]) -> tuple[Any, int]:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts)), len(texts)


class LlamaGrammar:
    """llama.cpp's grammar sampler, for one GBNF text."""

    def __init__(
        self, vocab: LlamaVocab, gbnf: str, patterns: Sequence[str] = (), tokens: Sequence[int] = ()
    ) -> None:
        """Compile `gbnf`. The grammar is lazy if `patterns` or `tokens` give it a trigger."""
        self._api = api = llama_api()
        self._vocab = vocab
        arguments = vocab.handle, gbnf.encode(), b"root"
        if patterns or tokens:
            ids = (ctypes.c_int32 * len(tokens))(*tokens)
            self.handle = api.llama_sampler_init_grammar_lazy_patterns(
                *arguments, *_c_strings(patterns), ids, len(ids)
            )
        else:
            self.handle = api.llama_sampler_init_grammar(*arguments)
        if not self.handle:
            raise InputError("llama.cpp refuses this grammar. See docs/compatibility.md.")
        weakref.finalize(self, self._api.llama_sampler_free, self.handle)

    def allowed(self) -> list[int]:
        """Return the ids that the grammar allows next."""
        entries, view = _candidates(self._api, np.zeros(self._vocab.size))
        self._api.llama_sampler_apply(self.handle, ctypes.byref(view))
        return [int(token) for token in np.flatnonzero(entries["logit"] == 0)]

    def accept(self, token: int) -> None:
        self._api.llama_sampler_accept(self.handle, token)


def _stages(api: Any, vocab: LlamaVocab, options: Mapping[str, Any]) -> list[Any]:
    """Return llama.cpp's samplers for `options`, in the order of its default chain."""

    def values(*names: str) -> list[Any]:
        return [options[name] for name in names]

    ends = filter(vocab.ends_generation, range(vocab.size)) if options["ignore_eos"] else ()
    pairs = [*options["logit_bias"].items(), *((token, -np.inf) for token in ends)]
    biases = (api.llama_logit_bias * len(pairs))(*(api.llama_logit_bias(*pair) for pair in pairs))
    penalties = values("repeat_last_n", "repeat_penalty", "frequency_penalty", "presence_penalty")
    dry = values("dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n")
    return [
        api.llama_sampler_init_logit_bias(vocab.size, len(biases), biases),
        api.llama_sampler_init_penalties(vocab.size, *penalties),
        api.llama_sampler_init_dry(
            vocab.handle, *dry, *_c_strings(options["dry_sequence_breakers"])
        ),
        api.llama_sampler_init_top_n_sigma(options["top_n_sigma"]),
        api.llama_sampler_init_top_k(options["top_k"]),
        api.llama_sampler_init_typical(*values("typical_p", "min_keep")),
        api.llama_sampler_init_top_p(*values("top_p", "min_keep")),
        api.llama_sampler_init_min_p(*values("min_p", "min_keep")),
        api.llama_sampler_init_xtc(*values("xtc_probability", "xtc_threshold", "min_keep", "seed")),
        api.llama_sampler_init_temp_ext(*values("temp", "dynatemp_range", "dynatemp_exp")),
        api.llama_sampler_init_dist(options["seed"]),
    ]


class LlamaSampler:
    """llama.cpp's sampler chain, behind an optional grammar."""

    def __init__(
        self, vocab: LlamaVocab, options: Mapping[str, Any], grammar: LlamaGrammar | None = None
    ) -> None:
        """Build the chain from the options of `Device.set_sampler`, which must have a seed."""
        self._api = api = llama_api()
        self._grammar = grammar
        self.handle = api.llama_sampler_chain_init(api.llama_sampler_chain_default_params())
        weakref.finalize(self, api.llama_sampler_free, self.handle)
        for stage in _stages(api, vocab, {**_DEFAULTS, **options}):
            api.llama_sampler_chain_add(self.handle, stage)

    def prime(self, ids: Iterable[int]) -> None:
        """Add `ids` to the penalties' history, without advancing the grammar."""
        for token in ids:
            self._api.llama_sampler_accept(self.handle, token)

    def sample(self, row: npt.ArrayLike) -> int:
        _memory, view = _candidates(self._api, row)
        if self._grammar:
            self._api.llama_sampler_apply(self._grammar.handle, ctypes.byref(view))
        self._api.llama_sampler_apply(self.handle, ctypes.byref(view))
        if not np.isfinite(view.data[view.selected].logit):
            raise InputError("llama.cpp has no token to choose. Relax the grammar or the biases.")
        return int(view.data[view.selected].id)

    def accept(self, token: int) -> None:
        if self._grammar:
            self._grammar.accept(token)
        self.prime([token])
