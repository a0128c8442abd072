"""Rules that join the members of an object, or the items of an array that must all differ."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tokmote.grammar.automaton import MAX_ROUNDS
from tokmote.grammar.rules import Reference, Rules, Unordered
from tokmote.support.errors import InputError

# In schema order any later key may follow each key, which takes edges for every pair. So a long
# list of optional keys is cut into rules of this many, which the device follows side by side.
_MAX_SKIPPED = 16

_MAX_UNORDERED = 1900  # an image can ask for 127 frames at most, and each holds 16 seen keys


@dataclass(frozen=True)
class Member:
    expression: int
    required: bool


def one_or_more(rules: Rules, item: int, between: int) -> int:
    """`item` once or more, separated by `between`, as a loop that has one copy of `item`."""
    name = rules.declare("loop")
    rules.inline.add(name)
    loop = rules.add(Reference(name))
    rules.bodies[name] = rules.sequence([item, rules.optional(rules.sequence([between, loop]))])
    return loop


@dataclass(frozen=True)
class Members:
    """The listed members, each at most once, and any number of `other`; `least` to `most` in all.

    Two matches of `other` may have the same key, so they count as one towards `least`.
    """

    rules: Rules
    listed: Sequence[Member]
    other: int | None
    between: int
    least: int = 0
    most: int | float = math.inf

    def _optional_counts(self) -> tuple[int, int | None]:
        """The bounds on how many optional members come. The most is None unless it can bind."""
        required = sum(member.required for member in self.listed)
        available = len(self.listed) - required if self.other is None else math.inf
        least, most = max(self.least - required, 0), self.most - required
        return least, int(min(most, MAX_ROUNDS)) if most < available else None

    def in_any_order(self) -> int:
        least, most = self._optional_counts()
        required = [member.expression for member in self.listed if member.required]
        optional = [member.expression for member in self.listed if not member.required]
        others = [] if self.other is None else [self.other]
        if most is not None and most < least:
            return self.rules.choice(())
        if most == 0:
            optional, others, most = [], [], None
        members = (*required, *optional, *others)
        if len(members) < 2 or self.most < 2:  # so there is no order to choose
            return self.in_listed_order()
        listed = len(members) - len(others)
        if listed > _MAX_UNORDERED:
            raise InputError(
                f"An object has {listed:,} keys in any order, or an array as many unique values. "
                f"Use at most {_MAX_UNORDERED:,}."
            )
        some = self.rules.add(Unordered(members, self.between, len(required), listed, least, most))
        return some if required or least else self.rules.optional(some)

    def _others(self, count: int, least: int, most: int | None) -> int:
        """One or more of `other`, after `count` optional members."""
        rules = self.rules
        if self.other is None or count + 1 < least or count == most:
            return rules.choice(())
        if most is None:
            return one_or_more(rules, self.other, self.between)
        other = rules.share(self.other)
        more = rules.repeat(rules.sequence([self.between, other]), 0, most - count - 1)
        return rules.sequence([other, more])

    def in_listed_order(self) -> int:
        """The listed members in order, then any others. Each has a rule per count before it."""
        rules = self.rules
        least, most = self._optional_counts()
        if most is not None and most < least:
            return rules.choice(())
        highest = least if most is None else most  # no higher count need be told apart
        *before, total = itertools.accumulate((not m.required for m in self.listed), initial=0)
        # One member or more from some place on, by the count of optional ones before that place.
        onward = [self._others(count, least, most) for count in range(min(total, highest) + 1)]
        all_optional, skippable = True, 0
        for member, optional_before in zip(reversed(self.listed), reversed(before), strict=True):
            skippable = 0 if member.required else skippable + 1
            join = rules.share if skippable % _MAX_SKIPPED == _MAX_SKIPPED - 1 else rules.inlined
            later, onward = onward, []
            for count in range(min(optional_before, highest) + 1):
                if count == most and not member.required:
                    onward.append(later[count])
                    continue
                reached = min(count + (not member.required), highest)
                after = rules.sequence([self.between, later[reached]])
                after = rules.optional(after) if all_optional and reached >= least else after
                here = rules.sequence([member.expression, after])
                onward.append(join(here if member.required else rules.choice([here, later[count]])))
            all_optional &= not member.required
        return rules.optional(onward[0]) if all_optional and not least else onward[0]
