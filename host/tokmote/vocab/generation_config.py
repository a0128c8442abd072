"""Turns the sampling keys of a model folder's configuration into an image's sampler defaults."""

from collections.abc import Iterator, Mapping
from typing import Any

from tokmote.formats.options import OPTIONS, stages_needing_top_k
from tokmote.vocab.sampler_defaults import storable

# The option that each of transformers' keys sets.
_OPTION_OF = {
    **{key: key for key in ("top_k", "top_p", "min_p", "typical_p")},
    "temperature": "temp",
    "repetition_penalty": "repeat_penalty",
}

# Keys that change which token is chosen, and that an image cannot hold, with the value at which
# each does nothing. Null, false and an empty list do nothing either.
_UNSUPPORTED: dict[str, object] = {
    **dict.fromkeys(("num_beams", "num_beam_groups", "guidance_scale"), 1),
    "encoder_repetition_penalty": 1,
    **dict.fromkeys(("penalty_alpha", "epsilon_cutoff", "eta_cutoff", "min_length"), 0),
    **dict.fromkeys(("no_repeat_ngram_size", "encoder_no_repeat_ngram_size"), 0),
    **dict.fromkeys(("min_new_tokens", "presence_penalty", "frequency_penalty", "mirostat"), 0),
    **dict.fromkeys(("top_h", "max_new_tokens", "stop_strings", "dola_layers")),
    **dict.fromkeys(("bad_words_ids", "force_words_ids", "sequence_bias")),
    **dict.fromkeys(("suppress_tokens", "begin_suppress_tokens", "forced_decoder_ids")),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id")),
    **dict.fromkeys(("exponential_decay_length_penalty", "watermarking_config")),
}


def _is_set(key: str, value: object) -> bool:
    return value not in (None, [], {}, _UNSUPPORTED[key]) and value is not False


def _read_values(config: Mapping[str, Any], defaults: dict[str, float]) -> Iterator[str]:
    """Put each usable value into `defaults`, and yield a warning for each of the others."""
    for key, option in _OPTION_OF.items():
        if (value := config.get(key)) is None:
            continue
        is_fractional = (
            isinstance(OPTIONS[option].default, int) and isinstance(value, float) and value % 1
        )
        if not is_fractional and (stored := storable(OPTIONS[option], value)) is not None:
            defaults[option] = stored
        else:
            yield f"gives {key} as {value!r:.40}, which is not a number in range. It is left out."


def _read_do_sample(do_sample: object, defaults: dict[str, float]) -> Iterator[str]:
    """Make `defaults` greedy if do_sample is false, and yield a warning if it is unclear."""
    if do_sample is False:
        defaults["temp"] = 0.0
    elif do_sample is not None and do_sample is not True:
        yield f"gives do_sample as {do_sample!r:.40}, which is not true or false. It is left out."
    elif do_sample is None and defaults.keys() - {"repeat_penalty"} and defaults.get("temp") != 0:
        yield (
            "has sampling keys but no do_sample, so transformers is greedy. The device samples "
            "with them. Set do_sample to say which is meant."
        )


def _differences(defaults: Mapping[str, float]) -> Iterator[str]:
    """Yield how the device applies these options differently from transformers."""
    filters = [
        name
        for name, off in (("top_p", 1), ("min_p", 0), ("typical_p", 1))
        if defaults.get(name, off) != off
    ]
    if filters and defaults.get("temp", 1) not in (0, 1):
        yield (
            f"sets a temperature, which transformers applies before {' and '.join(filters)}. "
            "The device applies it last, as llama.cpp does."
        )
    if defaults.get("top_k") == 0 and (stages := stages_needing_top_k(defaults)):
        yield f"turns top-k off, which {stages[0]} needs. Set one of them before you sample."
    if defaults.get("repeat_penalty", 1) != 1:
        yield (
            "sets repetition_penalty, which transformers applies to the whole context. The device "
            f"looks back over repeat_last_n tokens, {OPTIONS['repeat_last_n'].default} by default."
        )


def read_generation_config(
    config: Mapping[str, Any], file_name: str
) -> tuple[dict[str, float], list[str]]:
    """Return the defaults by option name, and a sentence for each request that is not met."""
    defaults: dict[str, float] = {}
    unmet = list(_read_values(config, defaults))
    unmet += _read_do_sample(config.get("do_sample"), defaults)
    unmet += _differences(defaults)
    if ignored := [key for key in _UNSUPPORTED if _is_set(key, config.get(key))]:
        unmet.append(f"sets {', '.join(ignored)}, which an image cannot hold. That is left out.")
    return defaults, [f"{file_name} {sentence}" for sentence in unmet]
