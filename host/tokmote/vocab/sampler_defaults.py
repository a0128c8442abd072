"""Turns a GGUF's `general.sampling.` keys into the defaults that an image stores."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tokmote.formats.options import OPTIONS

_PREFIX = "general.sampling."
_MAX_COUNT = 1 << 20
_MAX_REAL = 1e30
_DECIMALS = 6  # llama.cpp reads these keys back from text


class _Key(NamedTuple):
    option: str
    low: float
    high: float


# A count below 0 turns its stage off, as 0 does.
_KEYS = {
    "top_k": _Key("top_k", -math.inf, _MAX_COUNT),
    "top_p": _Key("top_p", 0, 1),
    "min_p": _Key("min_p", 0, 1),
    "xtc_probability": _Key("xtc_probability", 0, 1),
    "xtc_threshold": _Key("xtc_threshold", 0, 1),
    "temp": _Key("temp", -_MAX_REAL, _MAX_REAL),
    "penalty_last_n": _Key("repeat_last_n", -math.inf, _MAX_COUNT),
    "penalty_repeat": _Key("repeat_penalty", 10**-_DECIMALS, _MAX_REAL),
}

# The stages that a GGUF can turn on, in the device's order, and the value that turns each off.
_STAGES = {
    "penalties": ("repeat_penalty", 1.0),
    "topk": ("top_k", 0),
    "topp": ("top_p", 1.0),
    "minp": ("min_p", 0.0),
    "xtc": ("xtc_probability", 0.0),
    "temperature": ("temp", 1.0),
}
_IDLE_STAGES = ("dry", "topnsigma", "typp", "typ")
_ALIASES = {"nucleus": "topp", "temp": "temperature"}


def _read_values(stored: Mapping[str, Any], defaults: dict[str, float]) -> Iterator[str]:
    for name, key in _KEYS.items():
        if (value := stored.get(name)) is None:
            continue
        if type(value) in (int, float) and math.isfinite(value) and key.low <= value <= key.high:
            is_real = isinstance(OPTIONS[key.option].default, float)
            defaults[key.option] = round(float(value), _DECIMALS) if is_real else max(int(value), 0)
        else:
            yield f"{_PREFIX}{name} is {value!r:.40}, which is out of range. It is left out."


def _read_order(sequence: str, defaults: dict[str, float]) -> Iterator[str]:
    """Turns off the stages that the sequence leaves out."""
    names = filter(None, sequence.lower().replace("-", "").replace("_", "").split(";"))
    stages = [_ALIASES.get(name, name) for name in names if name not in _IDLE_STAGES]
    active = []
    for stage, (option, off) in _STAGES.items():
        if defaults.get(option, OPTIONS[option].default) == off:
            stages = [other for other in stages if other != stage]
        elif stage in stages:
            active.append(stage)
        else:
            defaults[option] = off
    if stages != active:
        yield (
            f"The model asks for the samplers {sequence!r:.200}. The device keeps its own order: "
            "penalties, DRY, top-k, typical, top-p, min-p, XTC, temperature."
        )


def read_sampler_defaults(metadata: Mapping[str, Any]) -> tuple[dict[str, float], list[str]]:
    """The defaults by option name, and a sentence for each request that cannot be met."""
    stored = {k.removeprefix(_PREFIX): v for k, v in metadata.items() if k.startswith(_PREFIX)}
    defaults: dict[str, float] = {}
    unmet = list(_read_values(stored, defaults))
    if sequence := stored.get("sequence"):
        unmet += _read_order(str(sequence), defaults)
    if stored.get("mirostat"):
        defaults["top_k"] = 0
    if defaults.get("top_k") == 0:
        wish = "mirostat" if stored.get("mirostat") else "top-k off"
        unmet.append(
            f"The model asks for {wish}, which cannot be exact in one pass. "
            "The device will not sample until you set top_k."
        )
    return defaults, unmet
