"""The cases that a build with fused multiply-add cannot pass.

A fused product is rounded once where the source rounds twice, and that changes only about one
result in a hundred, so noise can miss it. These logits were found by fusing one product of the
library at a time, and searching for a row on which that changes a reported bit.
"""

from collections.abc import Iterator

from tokmote.replay.conformance.rows import Table, TraceBuilder
from tokmote.replay.conformance.sampler_cases import SamplerCases

ROUNDING = "rounding: "  # how the name of each case starts

_DYNAMIC = {"temp": 0.9, "dynatemp_range": 0.7, "dynatemp_exp": 1.3}

# Each case's options, and a logit for each product that it checks. A row is 0 and that logit.
_SENSITIVE_ROWS: dict[str, tuple[Table, tuple[float, ...]]] = {
    "exp": ({}, (-1.66, -6.45, -50.025)),
    "log": (_DYNAMIC, (-0.776, -1.2795, -1.33, -0.5678)),
    "entropy and dynamic temperature": (_DYNAMIC, (-0.02, -0.04)),
}

# In each, the second logit is within one rounding of 1.3 deviations below the first.
_SIGMA_ROWS = ((1.0, 0.46849513, -0.00083), (1.0, 0.45659393, -0.02324))


def rounding_cases(rows: TraceBuilder, sampler: SamplerCases) -> Iterator[Table]:
    # This one needs the least that a board can have: one candidate, and no history.
    yield rows.given(f"{ROUNDING}soft cap", [[11.65]]) | {
        "sampler": sampler.options(top_k=1, softcap=7.3)
    }
    for name, (options, logits) in _SENSITIVE_ROWS.items():
        yield rows.given(f"{ROUNDING}{name}", [[0, logit] for logit in logits]) | {
            "sampler": sampler.options(top_k=2, **options)
        }
    # If the top-k holds the whole row, the variance is summed from that, in another loop.
    for name, top_k in (("top-n-sigma", 2), ("top-n-sigma in one pass", 4)):
        yield rows.given(ROUNDING + name, _SIGMA_ROWS) | {
            "sampler": sampler.options(top_k=top_k, top_n_sigma=1.3)
        }
    # The only token is chosen each time, so its count rises to 3, whose product is not exact.
    penalties = {"repeat_penalty": 1.1, "frequency_penalty": 0.43, "presence_penalty": 0.13}
    yield rows.given(f"{ROUNDING}penalties", [[-0.04]] * 4) | {
        "sampler": sampler.options(top_k=1, repeat_last_n=3, **penalties)
    }
