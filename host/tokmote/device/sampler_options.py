"""Sampler options, from keyword arguments to the payload of SET_SAMPLER."""

import secrets
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokmote.formats.image import words
from tokmote.formats.options import BIAS_KEY, BREAKERS_KEY, OPTIONS
from tokmote.formats.protocol import Greeting
from tokmote.support import values
from tokmote.support.errors import InputError, suggest

RANDOM_SEEDS = (-1, 0xFFFFFFFF)  # llama.cpp's two spellings of "unset"

_BIASES, _BREAKERS = "logit_bias", "dry_sequence_breakers"
_MAX_BREAKERS, _MAX_BREAKER_SIZE, _MAX_BREAKER_TAIL = 64, 40, 20  # as in llama.cpp

# llama.cpp's options that need a second pass over the row, and the values that turn each off.
_NOT_ONE_PASS: dict[str, tuple[object, ...]] = {
    "top_n_sigma": (-1, 0),
    "top_nsigma": (-1, 0),
    **dict.fromkeys(("mirostat", "mirostat_lr", "mirostat_ent"), (0,)),
    **dict.fromkeys(("mirostat_tau", "mirostat_eta"), (0,)),
}

_WINDOWS = ("repeat_last_n", "dry_penalty_last_n")  # off at 0 or below

Tokenize = Callable[[bytes], list[int]]


@dataclass(frozen=True)
class SamplerPayload:
    payload: bytes
    seed: int
    width: int  # how many of the best logits the device needs


def with_token_keys(sampler: dict[str, Any]) -> dict[str, Any]:
    """Return the options with the keys of logit_bias as ids. In TOML, every key is text."""
    if not isinstance(biases := sampler.get("logit_bias"), dict):
        return sampler
    return {
        **sampler,
        "logit_bias": {int(k) if str(k).isdecimal() else k: v for k, v in biases.items()},
    }


def _seed(value: object) -> int:
    seed = -1 if value is None else values.whole_number("seed", value)
    if seed in RANDOM_SEEDS:
        return secrets.randbelow(0xFFFFFFFF)
    if not 0 <= seed < 0xFFFFFFFF:
        raise InputError(f"seed is {seed}. Use one from 0 to {0xFFFFFFFF - 1}, or None.")
    return seed


def _refuse_unknown(options: Mapping[str, object]) -> None:
    known = [*OPTIONS, _BIASES, _BREAKERS]
    for name, value in options.items():
        if name not in _NOT_ONE_PASS and name not in known:
            raise InputError(f"There is no sampler option '{name}'. {suggest(name, known)}")
        if name in _NOT_ONE_PASS and value not in (None, *_NOT_ONE_PASS[name]):
            raise InputError(
                f"{name} cannot be exact in one pass over the logits, so tokmote does not have it. "
                "Use top_k with top_p or min_p instead."
            )


def _number(name: str, value: object) -> float:
    default = OPTIONS[name].default
    if isinstance(default, bool):
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} is {value!r:.60}. Use True or False.")
        return int(value)
    check = values.real_number if isinstance(default, float) else values.whole_number
    number = max(check(name, value), 0) if name in _WINDOWS else check(name, value)
    allowed = OPTIONS[name].range
    if number not in allowed and name != "top_k":  # whose bounds _check_top_k() explains
        raise InputError(f"{name} is {value}. Use {allowed}.")
    return number


def _check_top_k(top_k: float, greeting: Greeting, *, stored: bool) -> None:
    limit = greeting.limits.top_k
    subject = "The model's own top_k" if stored else "top_k"
    remedy = f"Set top_k from 1 to {limit:,}."
    if top_k > limit:
        raise InputError(f"{subject} is {top_k:,}, over the limit of {greeting.board}. {remedy}")
    if top_k < 1 and stored:
        raise InputError(
            "The model's own sampler settings ask for top-k off or for mirostat, which cannot be "
            f"exact in one pass. {remedy}"
        )
    if top_k < 1:
        raise InputError(
            f"top_k is {top_k}, but sampling with top-k off cannot be exact in one pass. {remedy}"
        )


def _biases(biases: object, vocab_size: int) -> bytes:
    if not isinstance(biases, Mapping):
        raise InputError(f"logit_bias is {biases!r:.60}. Pass a mapping, such as {{17: -2.5}}.")
    return b"".join(
        struct.pack(
            "<If",
            BIAS_KEY | values.token_id(token, vocab_size),
            values.logit(f"The bias of token {token}", bias),
        )
        for token, bias in biases.items()
    )


def _breakers(texts: object, tokenize: Tokenize) -> bytes:
    """The setting for DRY's breakers: each text, and each of its prefixes with the rest's ids."""
    if not isinstance(texts, list | tuple) or len(texts) > _MAX_BREAKERS:
        raise InputError(f"{_BREAKERS} is {texts!r:.60}. List up to {_MAX_BREAKERS} texts.")
    entries = b""
    for text in map(values.text_bytes, texts):
        if not 0 < len(text) <= _MAX_BREAKER_SIZE:
            raise InputError(f"{_BREAKERS} holds {text!r:.60}. Use 1 to {_MAX_BREAKER_SIZE} bytes.")
        entries += bytes([len(text), 0]) + text
        for cut in range(1, len(text)):
            if tail := tokenize(text[cut:])[:_MAX_BREAKER_TAIL]:
                entries += bytes([cut, len(tail)]) + text[:cut] + words(tail)
    return words([BREAKERS_KEY, len(entries)]) + entries


def encode_options(
    options: Mapping[str, object],
    stored: Mapping[str, float],
    greeting: Greeting,
    tokenize: Tokenize,
) -> SamplerPayload:
    """An option that is missing or None has the model's `stored` default, or else the device's."""
    _refuse_unknown(options)
    given = {name: value for name, value in options.items() if value is not None}
    seed = _seed(given.get("seed"))
    numbers = {name: _number(name, given[name]) for name in OPTIONS if name in given}
    numbers = {**stored, **numbers, "seed": seed}
    if "top_k" in numbers:
        _check_top_k(numbers["top_k"], greeting, stored="top_k" not in given)
    payload = b"".join(OPTIONS[name].pack(number) for name, number in numbers.items())
    payload += _biases(given.get(_BIASES, {}), greeting.vocab_size)
    if _BREAKERS in given:
        payload += _breakers(given[_BREAKERS], tokenize)
    chosen = {name: numbers.get(name, option.default) for name, option in OPTIONS.items()}
    plain = chosen["typical_p"] == 1 and chosen["xtc_probability"] == 0
    greedy = plain and chosen["temp"] <= 0 and chosen["dynatemp_range"] <= 0
    return SamplerPayload(payload, seed, width=1 if greedy else int(chosen["top_k"]))
