"""The sizes that a server is built with."""

from typing import NamedTuple


class Limits(NamedTuple):
    """tkm_limits of tokmote/server.h, in the same order."""

    frame_size: int
    scratch_size: int
    grammar_size: int
    sampler_size: int
    top_k: int
    few_ids: int
    nesting: int
    alternatives: int
    lookback: int
