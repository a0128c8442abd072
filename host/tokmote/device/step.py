"""What sampling returns. Every float is exactly the device's float32."""

from dataclasses import dataclass, field

from tokmote.formats.protocol import Channel, EndReason


@dataclass(frozen=True)
class Candidate:
    token: int
    logit: float  # after bias, penalties and temperature
    probability: float


@dataclass(frozen=True)
class Stats:
    """Statistics of the row's finite logits, after scale and soft cap but before bias and mask."""

    count: int
    log_sum_exp: float
    mean: float
    variance: float  # of the population


@dataclass(frozen=True)
class Odds:
    """How sure the model was of a choice: at temperature 1, among the best allowed tokens."""

    probability: float
    runner_up: int | None  # None if the step had no choice
    runner_up_probability: float


@dataclass(frozen=True)
class Step:
    """The token that was chosen from one row, and how it was chosen."""

    token: int
    logit: float
    probability: float
    candidates: tuple[Candidate, ...]  # those in the draw, best first
    stats: Stats | None  # only if asked for, and only from a dense row
    channel: Channel  # the part of the answer that the token is in, if it is accepted
    digest: int  # of the sampler's and the grammar's state after the draw
    odds: Odds | None = field(default=None, compare=False)  # only under a grammar


@dataclass(frozen=True)
class Turn:
    """What has been accepted since the sampler or the grammar was last set."""

    end_reason: EndReason | None  # None while the turn goes on
    tokens: int
    logprob: float | None  # of the tokens under the grammar, if all their rows had statistics
    # Older firmware has none of these, so they take no part in comparisons.
    confidence: float | None = field(default=None, compare=False)  # the product of the steps' odds
    weakest: float | None = field(default=None, compare=False)  # the lowest of those
    weakest_step: int | None = field(default=None, compare=False)  # the index of its token
