"""Scores an assistant's replies against cases. See "Measuring it" in docs/assistants.md."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokmote.assistant.cases import Call, Case
from tokmote.assistant.session import Reply, Session
from tokmote.grammar.schema.shapes import identity_of

_THRESHOLDS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def same_value(left: object, right: object) -> bool:
    """Compare two JSON values: 20 equals 20.0, true is not 1, and key order does not count."""
    return identity_of(left) == identity_of(right)


@dataclass(frozen=True)
class Trial:
    """A case, and the assistant's reply to it."""

    case: Case
    reply: Reply

    @property
    def got(self) -> Call | None:
        """The first call that firmware would act on, if there is any."""
        return self.reply.calls[0] if self.reply.outcome == "call" else None

    @property
    def wrote_expected_call(self) -> bool:
        """Whether the model wrote the case's call and no other, at whatever confidence."""
        return same_value(self.reply.calls, [self.case.call])

    @property
    def right(self) -> bool:
        """A turn that was cut short or failed is never right, even where no call is wanted."""
        if self.case.call is None:
            return self.reply.outcome in ("declined", "unsure")
        return self.reply.outcome == "call" and self.wrote_expected_call


class Share(NamedTuple):
    part: int
    whole: int


class Threshold(NamedTuple):
    """What a value of min_confidence would have done."""

    min_confidence: float
    right_calls: int  # that it keeps
    wrong_calls: int  # that it lets through
    right: int  # cases, with those that rightly get no call


@dataclass(frozen=True)
class Score:
    trials: Sequence[Trial]

    @property
    def total(self) -> int:
        return len(self.trials)

    @property
    def misses(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.right]

    @property
    def right(self) -> int:
        return self.total - len(self.misses)

    @property
    def tokens(self) -> int:
        return sum(trial.reply.tokens for trial in self.trials)

    @property
    def model_calls(self) -> int:
        return sum(trial.reply.model_calls for trial in self.trials)

    @property
    def logits(self) -> int:
        return sum(trial.reply.logits for trial in self.trials)

    def reaches(self, share: float) -> bool:
        return self.total > 0 and self.right / self.total >= share

    def of_tool(self, name: str | None) -> Share:
        """How many are right of the cases that want this tool or, with None, no call."""
        marks = [trial.right for trial in self.trials if _tool_of(trial.case.call) == name]
        return Share(sum(marks), len(marks))

    def confusions(self) -> collections.Counter[tuple[str | None, str | None]]:
        """Count the misses by the tool that was expected and the other one that was chosen.

        None stands for no call. An unsure call counts for its tool, and a failed turn for none.
        """
        pairs = (
            (_tool_of(miss.case.call), _tool_of(next(iter(miss.reply.calls), None)))
            for miss in self.misses
            if miss.reply.calls or miss.reply.outcome == "declined"
        )
        return collections.Counter(pair for pair in pairs if pair[0] != pair[1])

    def _confidences(self, *, of_right_calls: bool) -> list[float]:
        calling = (trial for trial in self.trials if trial.reply.calls)
        return [t.reply.confidence for t in calling if t.wrote_expected_call == of_right_calls]

    def ranked_pairs(self) -> Share:
        """Of all pairs of a right call and a wrong one, those where the right one is surer."""
        right = self._confidences(of_right_calls=True)
        wrong = sorted(self._confidences(of_right_calls=False))
        return Share(int(np.searchsorted(wrong, right).sum()), len(right) * len(wrong))

    def at_threshold(self, min_confidence: float) -> Threshold:
        least = float(np.float32(min_confidence))  # as the device holds it
        kept, let_through = (
            sum(confidence >= least for confidence in self._confidences(of_right_calls=kind))
            for kind in (True, False)
        )
        rightly_silent = sum(
            reply.confidence < least if reply.calls else reply.outcome == "declined"
            for reply in (trial.reply for trial in self.trials if trial.case.call is None)
        )
        return Threshold(min_confidence, kept, let_through, kept + rightly_silent)

    def thresholds(self, also: Iterable[float] = ()) -> list[Threshold]:
        return list(map(self.at_threshold, sorted({*_THRESHOLDS, *also})))

    def recommended(self, also: Iterable[float] = ()) -> Threshold:
        """The lowest of `thresholds` that keeps the most right calls, less the wrong ones."""
        return max(self.thresholds(also), key=lambda row: row.right_calls - row.wrong_calls)


def _tool_of(call: Call | None) -> str | None:
    return call.name if call else None


def run_cases(session: Session, cases: Iterable[Case]) -> Iterator[Trial]:
    """Ask each case's sentence by itself. `Score(list(...))` scores the result."""
    for case in cases:
        yield Trial(case, session.ask(case.text))


def shared_with_examples(cases: Iterable[Case], examples: Iterable[Case]) -> list[Case]:
    """Return the cases whose words are an example's, apart from capitals and spacing."""
    shown = {tuple(example.text.casefold().split()) for example in examples}
    return [case for case in cases if tuple(case.text.casefold().split()) in shown]
