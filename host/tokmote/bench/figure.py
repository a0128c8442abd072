"""One measured value of a benchmark, with its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    job: str  # with its unit
    subject: str  # a board, a vocabulary or a peer
    value: float
    target: float | None = None
    higher_is_better: bool = False

    @property
    def key(self) -> str:
        return f"{self.job}: {self.subject}"

    @property
    def misses(self) -> bool:
        if self.target is None:
            return False
        return self.value < self.target if self.higher_is_better else self.value > self.target

    def __str__(self) -> str:
        bound = "at least" if self.higher_is_better else "at most"
        verdict = "missed: " if self.misses else ""
        aim = "" if self.target is None else f" ({verdict}{bound} {rounded(self.target)})"
        return rounded(self.value) + aim


def rounded(value: float) -> str:
    """Return `value` as text: a whole number from 100 up, and three significant digits below."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
