"""The results of a replay: of each case, of each suite, and in total."""

from dataclasses import dataclass

from tokmote.replay.cases import Case, Suite
from tokmote.replay.fields import Difference, show
from tokmote.replay.play import Transcript
from tokmote.support.display import one_line, table_lines

_SHOWN_DIFFERENCES = 8


@dataclass(frozen=True)
class Failure:
    """The first difference that was found in a case."""

    step: int  # from 1; 0 for the prompt and the set-up
    what: str  # as in "the token differs"
    sides: tuple[str, str]  # the names of the two that were compared
    differences: list[Difference]
    text: bytes  # generated before this step

    def table(self) -> list[str]:
        """Return the first few differences as lines of a table."""
        shown = self.differences[:_SHOWN_DIFFERENCES]
        rows = (
            (d.field, show(d.left), show(d.right), "" if d.ulps is None else f"{d.ulps:,} ULP")
            for d in shown
        )
        lines = table_lines(("field", *self.sides, ""), rows)
        hidden = len(self.differences) - len(shown)
        return [*lines, f"and {hidden:,} more fields"] if hidden else lines


@dataclass(frozen=True)
class CaseResult:
    case: Case
    failure: Failure | None
    not_run: str = ""  # the reason, if the case is over one of the device's limits
    transcript: Transcript | None = None  # of the first pass, if the case passed

    @property
    def passed(self) -> int:
        """The case's share of the total. If steps are counted, those before a failure pass."""
        if self.failure is None:
            return 0 if self.not_run else self.case.weight
        return min(max(self.failure.step - 1, 0), self.case.weight - 1)


@dataclass(frozen=True)
class SuiteResult:
    suite: Suite
    cases: list[CaseResult]  # empty if the suite was not run
    seconds: float
    not_run: str = ""  # the reason, if it was not run

    @property
    def passed(self) -> int:
        return sum(case.passed for case in self.cases)

    @property
    def skipped(self) -> int:
        return (
            self.suite.weight
            if self.not_run
            else sum(c.case.weight for c in self.cases if c.not_run)
        )

    def describe_failures(self) -> list[str]:
        return [describe(self.suite, c.case, c.failure) for c in self.cases if c.failure]


def describe(suite: Suite, case: Case, failure: Failure) -> str:
    """Return the message for a failure: where it was, the differing fields, and the text so far."""
    step = f"step {failure.step}" if failure.step else "before the first step"
    place = f"suite '{suite.name}', case '{case.spec.name}'"
    lines = [
        one_line(f"MISMATCH in {place}, {step}: {failure.what}"),
        *failure.table(),
        *([f"text so far: {show(failure.text)}"] if failure.step else []),
    ]
    return "\n  ".join(lines)


@dataclass(frozen=True)
class Totals:
    passed: int
    failed: int
    not_run: int

    @classmethod
    def of(cls, results: list[SuiteResult]) -> "Totals":
        passed = sum(result.passed for result in results)
        not_run = sum(result.skipped for result in results)
        return cls(passed, sum(r.suite.weight for r in results) - passed - not_run, not_run)

    def __str__(self) -> str:
        total = self.passed + self.failed + self.not_run
        others = {"failed": self.failed, "not run": self.not_run}
        rest = "".join(f", {count} {label}" for label, count in others.items() if count)
        return f"{self.passed}/{total} passed{rest}"
