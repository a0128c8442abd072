"""The limits that a server is built with, and the RAM that they cost, in bytes.

The formulas repeat the C macros that they name, so that a command can run without a compiler.
"""

from typing import Annotated, NamedTuple, get_type_hints

MAX_FRAME_SIZE = 65_536

SHORTLIST_SIZE = 128  # TKM_SHORTLIST_SIZE
MAX_PASSES = 17  # TKM_MAX_PASSES
PASSES_WORK_SIZE = 128  # TKM_PASSES_WORK_SIZE

_MAX_LIMIT = 1 << 24


class Bounds(NamedTuple):
    low: int
    high: int
    multiple_of: int = 1


class Limits(NamedTuple):
    """tkm_limits of tokmote/server.h, in the same order, with what a board may choose for each."""

    frame_size: Annotated[int, Bounds(256, MAX_FRAME_SIZE, multiple_of=4)]
    scratch_size: Annotated[int, Bounds(0, _MAX_LIMIT, multiple_of=4)]
    grammar_size: Annotated[int, Bounds(0, _MAX_LIMIT, multiple_of=4)]
    sampler_size: Annotated[int, Bounds(0, _MAX_LIMIT, multiple_of=4)]
    top_k: Annotated[int, Bounds(1, 4096)]
    few_ids: Annotated[int, Bounds(1, _MAX_LIMIT)]
    nesting: Annotated[int, Bounds(1, 4096)]
    alternatives: Annotated[int, Bounds(1, 4096)]
    lookback: Annotated[int, Bounds(0, 255)]


BOUNDS: dict[str, Bounds] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Limits, include_extras=True).items()
}


def row_work_size(top_k: int, few_ids: int = 0) -> int:
    """Return TKM_ROW_WORK_SIZE. A `top_k` of 0 means that top-k is off."""
    return (12 * top_k or 12 * SHORTLIST_SIZE + PASSES_WORK_SIZE) + 4 * few_ids


def matcher_work_size(nesting: int = 0, alternatives: int = 0, lookback: int = 0) -> int:
    """Return TKM_MATCHER_WORK_SIZE."""
    return 16 * nesting + 40 * alternatives + 4 * lookback


def server_work_sizes(limits: Limits) -> dict[str, int]:
    """Return the bytes of TKM_SERVER_WORK_SIZE that each limit costs.

    top_k and few_ids are not listed, because their memory is part of scratch_size.
    """
    return {
        "scratch_size": limits.scratch_size,
        "grammar_size": limits.grammar_size,
        "sampler_size": limits.sampler_size,
        "frame_size": 2 * limits.frame_size,
        "nesting": matcher_work_size(nesting=limits.nesting),
        "alternatives": matcher_work_size(alternatives=limits.alternatives),
        "lookback": matcher_work_size(lookback=limits.lookback),
    }
