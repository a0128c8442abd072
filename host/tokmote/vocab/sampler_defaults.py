"""Turns a GGUF's `general.sampling.` keys into the defaults that an image stores."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokmote.formats.options import OPTIONS, STORED_TOP_K_OFF, Option, stages_needing_top_k

MIROSTAT = "mirostat"  # among the defaults, it marks them as ones that cannot be run

_PREFIX = "general.sampling."
_MAX_COUNT = 1 << 20
_MAX_REAL = 1e30
_DECIMALS = 6  # llama.cpp reads these keys back from text


# The option that each GGUF key sets.
_OPTION_OF = {
    **{key: key for key in ("top_k", "top_p", "min_p", "xtc_probability", "xtc_threshold", "temp")},
    "penalty_last_n": "repeat_last_n",
    "penalty_repeat": "repeat_penalty",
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
_IDLE_STAGES = ("dry", "topnsigma", "typp", "typ")  # off by default, and no key turns them on
_ALIASES = {"nucleus": "topp", "temp": "temperature"}


def storable(option: Option, value: Any) -> float | None:
    """Return what the image stores for a source's value, or None if that is out of range."""
    if type(value) not in (int, float) or not abs(value) <= _MAX_REAL:
        return None
    if not isinstance(option.default, float):
        # A count below 0 turns its stage off, as 0 does.
        return max(int(value), 0) if value <= min(option.range.high, _MAX_COUNT) else None
    rounded = round(float(value), _DECIMALS)
    in_range = value in option.range and rounded in option.range
    return rounded if in_range else None


def _read_values(stored: Mapping[str, Any], defaults: dict[str, float]) -> Iterator[str]:
    """Put each usable value into `defaults`, and yield a warning for each of the others."""
    for name, option in _OPTION_OF.items():
        if (value := stored.get(name)) is None:
            continue
        if (usable := storable(OPTIONS[option], value)) is not None:
            defaults[option] = usable
        else:
            yield f"{_PREFIX}{name} is {value!r:.40}, which is out of range. It is left out."


def _read_order(sequence: str, defaults: dict[str, float]) -> Iterator[str]:
    """Turn off the stages that `sequence` leaves out. Yield a warning if their order differs."""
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
    """Return the defaults by option name, and a sentence for each request that is not met."""
    stored = {k.removeprefix(_PREFIX): v for k, v in metadata.items() if k.startswith(_PREFIX)}
    defaults: dict[str, float] = {}
    unmet = list(_read_values(stored, defaults))
    is_negative = "repeat_last_n" in defaults and stored["penalty_last_n"] < 0
    if is_negative and defaults.get("repeat_penalty", 1) != 1:
        unmet.append(
            f"{_PREFIX}penalty_last_n is {stored['penalty_last_n']}, which turns the repeat "
            "penalty off and does not mean the whole context. Set repeat_last_n to use the penalty."
        )
    if sequence := stored.get("sequence"):
        unmet += _read_order(str(sequence), defaults)
    if stored.get("mirostat"):
        defaults[MIROSTAT] = 1
        unmet.append(
            "The model asks for mirostat, which tokmote does not have. "
            "The device will not sample until you set top_k."
        )
    elif defaults.get("top_k") == 0 and (stages := stages_needing_top_k(defaults)):
        unmet.append(
            f"The model asks for top-k off with {stages[0]}, which needs top-k. "
            "The device will not sample until you set one of them."
        )
    return defaults, unmet


def pack_defaults(defaults: Mapping[str, float]) -> bytes:
    """Return the image's section of sampler defaults."""
    stored = dict(defaults)
    if stored.pop(MIROSTAT, 0):
        stored["top_k"] = 0
    elif stored.get("top_k") == 0:
        stored["top_k"] = STORED_TOP_K_OFF
    return b"".join(OPTIONS[name].pack(value) for name, value in stored.items())
