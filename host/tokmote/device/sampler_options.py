"""Sampler options, from keyword arguments to the payload of SET_SAMPLER."""

import logging
import secrets
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokmote.formats.image import words
from tokmote.formats.limits import SHORTLIST_SIZE, row_work_size
from tokmote.formats.options import (
    BIAS_KEY,
    BREAKERS_KEY,
    OPTIONS,
    stages_needing_top_k,
    with_defaults,
)
from tokmote.formats.protocol import Greeting
from tokmote.support import values
from tokmote.support.errors import InputError, suggest
from tokmote.vocab.reader import Contents

RANDOM_SEEDS = (-1, 0xFFFFFFFF)  # llama.cpp's two spellings of "unset"

_BIASES, _BREAKERS = "logit_bias", "dry_sequence_breakers"
_MAX_BREAKERS, _MAX_BREAKER_SIZE, _MAX_BREAKER_TAIL = 64, 40, 20  # as in llama.cpp

_MIROSTAT = ("mirostat", "mirostat_lr", "mirostat_ent", "mirostat_tau", "mirostat_eta")
_ALIASES = {"top_nsigma": "top_n_sigma"}  # as llama.cpp's command line spells it

# Each window of history, and the options that look at it.
_WINDOWS = {
    "repeat_last_n": ("repeat_penalty", "frequency_penalty", "presence_penalty"),
    "dry_penalty_last_n": ("dry_multiplier",),
}
_OFF_BELOW_ZERO = ("top_k", *_WINDOWS)

_log = logging.getLogger(__name__)

Tokenize = Callable[[bytes], list[int]]


@dataclass(frozen=True)
class SamplerPayload:
    payload: bytes
    seed: int
    width: int  # how many of the best logits the device needs
    whole_row_feature: str  # see whole_row_feature()


def with_token_keys(sampler: dict[str, Any]) -> dict[str, Any]:
    """Return the options with the keys of logit_bias as ids. In TOML, every key is text."""
    if not isinstance(biases := sampler.get("logit_bias"), dict):
        return sampler
    by_id = {values.id_from_text(k) if isinstance(k, str) else k: v for k, v in biases.items()}
    return {**sampler, "logit_bias": by_id}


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
        if name not in _MIROSTAT and _ALIASES.get(name, name) not in known:
            raise InputError(f"There is no sampler option '{name}'. {suggest(name, known)}")
        if name in _MIROSTAT and value not in (None, 0):
            raise InputError(
                f"{name} cannot be exact without a sorted copy of the whole row, so tokmote does "
                "not have it. Use top_p, min_p or top_n_sigma instead."
            )


def _number(name: str, value: object) -> float:
    default = OPTIONS[name].default
    if isinstance(default, bool):
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} is {value!r:.60}. Use True or False.")
        return int(value)
    check = values.real_number if isinstance(default, float) else values.whole_number
    number = max(check(name, value), 0) if name in _OFF_BELOW_ZERO else check(name, value)
    allowed = OPTIONS[name].range
    if number not in allowed and name != "top_k":  # _check_top_k() has a better message
        raise InputError(f"{name} is {value}. Use {allowed}.")
    return number


def _check_top_k(numbers: Mapping[str, float], greeting: Greeting, *, stored: bool) -> None:
    top_k, limit = numbers["top_k"], greeting.limits.top_k
    subject = "The model's own top_k" if stored else "top_k"
    remedy = f"Set top_k from 1 to {limit:,}"
    if top_k > limit:
        raise InputError(
            f"{subject} is {top_k:,}, over the limit of {greeting.board}. "
            f"{remedy}, or to 0 for off."
        )
    if top_k > 0:
        return
    if stages := stages_needing_top_k(numbers):
        raise InputError(
            f"{subject} is off, but {stages[0]} needs all of its candidates at once, which only "
            f"top-k bounds. {remedy}, or set {stages[0]} to {OPTIONS[stages[0]].default:g}."
        )
    if (needed := row_work_size(0)) > greeting.limits.scratch_size:
        raise InputError(
            f"Top-k off needs {needed:,} bytes of scratch_size, and {greeting.board} has "
            f"{greeting.limits.scratch_size:,}. {remedy}, or raise that limit."
        )


def _warn_of_idle_penalties(given: Mapping[str, Any], chosen: Mapping[str, float]) -> None:
    """Warn if a negative window turns a penalty off, as other programs read -1 as "all"."""
    for window, penalties in _WINDOWS.items():
        idle = [name for name in penalties if chosen[name] != OPTIONS[name].default]
        if idle and given.get(window, 0) < 0:
            _log.warning(
                "%s is %d, which turns %s off and does not mean the whole context. "
                "Set it to the number of tokens to look back over.",
                *(window, given[window], " and ".join(idle)),
            )


def whole_row_feature(options: Mapping[str, Any]) -> str:
    """Return the name of the option that needs the whole row, or "". The options must be valid."""
    if any((options.get(name) or 0) > 0 for name in ("top_n_sigma", *_ALIASES)):
        return "top_n_sigma"
    top_k = options.get("top_k")
    return "top-k off (top_k=0)" if top_k is not None and top_k <= 0 else ""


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
    """Return the setting for DRY's breakers: each text, and each prefix with the rest's ids."""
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
    model: Contents,
    greeting: Greeting,
    tokenize: Tokenize,
) -> SamplerPayload:
    """Check the options against the device's limits, and return them encoded.

    An option that is missing or None has the `model`'s own default, or else the device's.
    """
    _refuse_unknown(options)
    given = {
        _ALIASES.get(name, name): value for name, value in options.items() if value is not None
    }
    seed = _seed(given.get("seed"))
    numbers = {name: _number(name, given[name]) for name in OPTIONS if name in given}
    numbers = {**model.sampler_defaults, **numbers, "seed": seed}
    if model.asks_for_top_k and "top_k" not in given:
        raise InputError(
            "The model's own sampler settings ask for mirostat, which tokmote does not have; or "
            "for top-k off, in an image that an earlier release packed. "
            f"Set top_k from 1 to {greeting.limits.top_k:,}, or to 0 for off."
        )
    if "top_k" in numbers:
        _check_top_k(numbers, greeting, stored="top_k" not in given)
    if numbers.get("top_n_sigma", 0) <= 0:  # off, so omit a key that older firmware refuses
        numbers.pop("top_n_sigma", None)
    payload = b"".join(OPTIONS[name].pack(number) for name, number in numbers.items())
    payload += _biases(given.get(_BIASES, {}), greeting.vocab_size)
    if _BREAKERS in given:
        payload += _breakers(given[_BREAKERS], tokenize)
    chosen = with_defaults(numbers)
    _warn_of_idle_penalties(given, chosen)
    plain = chosen["typical_p"] == 1 and chosen["xtc_probability"] == 0
    greedy = plain and chosen["temp"] <= 0 and chosen["dynatemp_range"] <= 0
    width = 1 if greedy else int(chosen["top_k"]) or SHORTLIST_SIZE
    return SamplerPayload(payload, seed, width, whole_row_feature(numbers))
