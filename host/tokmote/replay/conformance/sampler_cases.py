"""The cases for the sampler's stages and logit types, and the long run."""

import itertools
from collections.abc import Iterator

from tokmote.formats.limits import SHORTLIST_SIZE, Limits
from tokmote.formats.options import OPTIONS
from tokmote.formats.protocol import LOGIT_TYPES
from tokmote.replay.conformance.rows import Table, TraceBuilder
from tokmote.vocab.reader import Contents
from tokmote.vocab.source import Attribute

_TOP_K = 8
_WINDOW = 16
_BYTES_PER_REMEMBERED_TOKEN = 16  # of the sampler's work area, with DRY
_STEPS = 4

# Each draw takes two of the generator's 624 words, so this many make it refill its state.
_LONG_RUN = 320

# The stages that choose among several candidates, each alone.
_STAGES: dict[str, Table] = {
    "draw": {},
    "temperature": {"temp": 0.7},
    "typical": {"typical_p": 0.6},
    "top-p": {"top_p": 0.7},
    "min-p": {"min_p": 0.2},
    "min_keep": {"top_p": 0.1, "min_p": 0.9, "min_keep": 2},
    "XTC": {"xtc_probability": 0.8, "xtc_threshold": 0.08},
    "dynamic temperature": {"temp": 0.9, "dynatemp_range": 0.5},
}

# The stages that may ask for a row several times. They do when more than a shortlist is left.
_MULTI_PASS: dict[str, Table] = {
    "top-k off": {"top_k": 0},
    "top-k off with top-p": {"top_k": 0, "top_p": 0.9},
    "top-k off with min-p": {"top_k": 0, "min_p": 0.05},
    "top-n-sigma": {"top_n_sigma": 1.0},
    "top-n-sigma with top-k off": {"top_k": 0, "top_n_sigma": 4.0, "top_p": 0.95, "temp": 0.7},
}
_SPREADS = {"peaked": 4.0, "flat": 0.3}

# Each scale fills much of its type's range. None is a power of two, so the products are rounded.
_QUANTISED: dict[str, Table] = {
    "int8": {"scale": 0.07, "zero_point": -9},
    "uint8": {"scale": 0.07, "zero_point": 131},
    "int16": {"scale": 3e-4, "zero_point": 77},
    "uint16": {"scale": 3e-4, "zero_point": 32_001},
    "int32": {"scale": 7e-9, "zero_point": -100_003},
}

# With this seed, a fused product changes the variance of the float32 and the float16 row.
_STATS_SEED = 6

# The types with scan kernels of their own come first, as time may run out.
_WHOLE_ROW_TYPES = tuple(dict.fromkeys(("float32", "int8", "uint8", *LOGIT_TYPES)))


def _typed(case: Table, dtype: str) -> Table:
    return case | {"logits": {**case["logits"], "dtype": dtype, **_QUANTISED.get(dtype, {})}}


class SamplerCases:
    """Makes cases whose windows and top-k are cut down to a board's limits."""

    def __init__(self, vocab: Contents, limits: Limits, rows: TraceBuilder) -> None:
        self._vocab = vocab
        self._rows = rows
        self._widest = limits.top_k
        self._top_k = min(_TOP_K, limits.top_k)
        # With no room, still ask for a window, so that the report lists the case as left out.
        self._window = max(min(_WINDOW, limits.sampler_size // _BYTES_PER_REMEMBERED_TOKEN), 1)

    def options(self, **wanted: object) -> Table:
        """Return options that turn on only the stages in `wanted`, whatever the model stores."""
        unstored = {name: OPTIONS[name].default for name in self._vocab.sampler_defaults}
        plain = {"top_k": self._top_k, "top_p": 1.0, "min_p": 0.0, "temp": 1.0, "repeat_last_n": 0}
        return unstored | plain | wanted

    def _choosing(self, **wanted: object) -> Table:
        """Return options for a stage that has nothing to do unless top-k is at least 2."""
        return self.options(top_k=max(self._top_k, 2), **wanted)

    def penalizing(self, **wanted: object) -> Table:
        """Return what `options` does, with as long a window for the penalties as fits the board."""
        return self.options(repeat_last_n=self._window, **wanted)

    def stages(self) -> Iterator[Table]:
        case, ids = self._rows.noise, self._rows.ids
        yield case("sampler: greedy", _STEPS) | {"sampler": self.options(temp=0.0)}
        ties = _typed(case("sampler: ties", _STEPS, spread=0), "float16")
        yield ties | {"sampler": self.options()}
        yield case("sampler: tiny probabilities", _STEPS, spread=70) | {"sampler": self.options()}
        for seed, (name, stage) in enumerate(_STAGES.items(), 1):
            yield case(f"sampler: {name}", _STEPS) | {"sampler": self._choosing(seed=seed, **stage)}
        yield case("sampler: soft cap", _STEPS) | {"sampler": self.options(softcap=3.0)}
        biases = {str(ids[0]): 5.5, str(ids[len(ids) // 2]): -2.25, str(ids[-1]): float("-inf")}
        yield case("sampler: bias", _STEPS) | {"sampler": self.options(logit_bias=biases)}
        yield case("sampler: penalties", 8, steady=True) | {
            "text": "a b a",
            "sampler": self.penalizing(
                repeat_penalty=1.3, frequency_penalty=0.2, presence_penalty=0.4
            ),
        }
        dry = {
            "dry_multiplier": 0.8,
            "dry_base": 1.5,
            "dry_allowed_length": 1,
            "dry_penalty_last_n": self._window,
        }
        yield case("sampler: DRY", 12, steady=True) | {"sampler": self.options(temp=0.2, **dry)}
        yield case("sampler: DRY with breakers", 12, steady=True) | {
            "sampler": self.options(temp=0.2, dry_sequence_breakers=["\n", "e"], **dry)
        }
        ends = self._vocab.having(Attribute.END)
        yield case("sampler: ignore_eos", _STEPS, ids=[*ends[:4], *ids[:2]]) | {
            "sampler": self.options(ignore_eos=True)
        }
        yield case("sampler: max_tokens", _STEPS) | {
            "sampler": self.options(max_tokens=_STEPS - 1),
            "expect_end": "truncated",
        }
        yield case("sampler: confidence", _STEPS) | {"sampler": self.options(), "confidence": True}
        yield case("sampler: the model's defaults", _STEPS)
        yield {
            "name": "sampler: the widest top-k",
            "steps": 2,
            "sampler": self.options(top_k=min(self._widest, 1024)),
        }
        for dtype in LOGIT_TYPES:
            yield _typed(case(f"logits: {dtype}", _STEPS), dtype) | {"sampler": self.options()}

    def multi_pass(self) -> Iterator[Table]:
        ids = self._rows.spread_ids(SHORTLIST_SIZE * 3 // 2)
        for (name, stage), (shape, spread) in itertools.product(
            _MULTI_PASS.items(), _SPREADS.items()
        ):
            case = self._rows.noise(f"sampler: {name}, {shape}", 2, ids=ids, spread=spread)
            yield case | {"sampler": self.options(**stage)}

    def long_run(self) -> Table:
        sampler = self.penalizing(seed=7, top_p=0.95, min_p=0.02, temp=0.8, repeat_penalty=1.1)
        return _typed(self._rows.noise("a long run", _LONG_RUN), "int8") | {"sampler": sampler}

    def whole_rows(self) -> Iterator[Table]:
        """Yield the cases for the scan kernels and the statistics, which need a dense row."""
        for dtype in _WHOLE_ROW_TYPES:
            case = _typed(self._rows.noise(f"whole row: {dtype}", 1, seed=_STATS_SEED), dtype)
            yield case | {"sampler": self.options(), "stats": True}
