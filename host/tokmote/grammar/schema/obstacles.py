"""Collects the reasons to refuse a schema, so that one error can list them all."""

import contextlib
from collections.abc import Collection, Iterator

from tokmote.grammar.rules import TooLargeError
from tokmote.grammar.schema.location import Location
from tokmote.support.errors import InputError


class BudgetError(InputError):
    """The schemas need too much work, so the search for other obstacles stops too."""


class Obstacles:
    """`ignore` names the keywords to pass over where they cannot be enforced.

    With None, all are passed over, and a malformed schema raises at once.
    """

    def __init__(self, ignore: Collection[str] | None) -> None:
        self.ignore = ignore
        self.count = 0  # of calls to `note`, repeats included
        self.passed_over: set[str] = set()  # the keywords that `ignore` kept from being obstacles
        self._messages: dict[str, None] = {}

    def note(self, error: InputError) -> None:
        if self.ignore is None or isinstance(error, BudgetError | TooLargeError):
            raise error from None
        self.count += 1
        self._messages[str(error)] = None

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """Note an error in the block, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.note(error)

    def names(self, keyword: str) -> bool:
        """Whether the user has asked to ignore this keyword."""
        return keyword in (self.ignore or ())

    def give_up(self, schema: Location, keyword: str, why: str = "") -> None:
        """Note that a keyword cannot be enforced, unless it is to be ignored."""
        if self.ignore is None or keyword in self.ignore:
            self.passed_over.add(keyword)
        else:
            remedy = (
                f"Remove it, or ignore it (ignore=['{keyword}'], or --ignore {keyword}) and check "
                "the result yourself."
            )
            sentences = f"'{keyword}' cannot be enforced.", why, remedy
            self.note((schema / keyword).error(" ".join(filter(None, sentences))))

    def check(self) -> None:
        """Raise one error for all that was noted."""
        lines = list(self._messages)
        if len(lines) > 1:
            lines.insert(0, f"There are {len(lines)} obstacles:")
        if lines:
            raise InputError("\n  ".join(lines))
