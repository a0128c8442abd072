"""The subset construction that turns expressions into states.

A continuation is what is left to match: a list of expressions, ending in a return. A state is
the set of moves that some continuations can make next. Equal continuations share a number
(hash-consing), so common endings, such as the tails of UTF-8 characters, share their states.
"""

from collections.abc import Iterable

from tokmote.grammar.analysis import find_finishable
from tokmote.grammar.key_sets import Gate
from tokmote.grammar.rules import (
    Bytes,
    Choice,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Tokens,
    TooLargeError,
)

MAX_STATES = 0xFFFF

# How many moves will be examined. A grammar that needs more to become deterministic is built
# again with its choices left open, for the device to follow side by side.
_MAX_EFFORT = 600_000

END = -1  # as an expression: the continuation is over
_PLACEHOLDER = -2  # as an expression: the continuation's moves are put straight in `closures`
NOT_COUNTED = -1  # in place of the procedure after END

# An expression that reads something, or END; and the continuation after it.
Move = tuple[int, int]
Moves = frozenset[Move]


class Continuations:
    """Numbers the continuations and the states of one automaton.

    `called` expressions stay whole, as moves. With `merge`, the moves on one symbol lead to one
    state, and otherwise each to its own.
    """

    def __init__(self, rules: Rules, nullable: set[int], called: set[int], merge: bool) -> None:
        self.rules, self.nullable, self.called, self.merge = rules, nullable, called, merge
        self.terminals = {
            n for n, node in enumerate(rules.nodes) if isinstance(node, Bytes | Tokens)
        }
        self.dead: set[int] = set()  # the expressions that no spellable text matches
        if rules.alphabet is not None:
            self.dead = set(range(len(rules.nodes))) - find_finishable(rules, rules.alphabet)
        self.effort = 0
        self.cells: list[Move] = []  # each continuation, as its first expression and the rest
        self.cell_numbers: dict[Move, int] = {}
        self.closures: dict[int, Moves] = {}
        self.move_sets: list[Moves | Gate] = []  # each state
        self.state_numbers: dict[Moves | Gate, int] = {}
        self.plain_return = self.prepend(END, NOT_COUNTED)

    def spend(self, effort: int) -> None:
        """Count work, and raise TooLargeError once there has been too much."""
        self.effort += effort
        if self.effort > _MAX_EFFORT or len(self.move_sets) > MAX_STATES:
            raise TooLargeError

    def prepend(self, expression: int, rest: int) -> int:
        """The continuation `expression` then `rest`. After END, `rest` is a procedure."""
        number = self.cell_numbers.setdefault((expression, rest), len(self.cells))
        if number == len(self.cells):
            self.cells.append((expression, rest))
        return number

    def placeholder(self) -> int:
        """A new continuation, whose moves the caller puts in `closures`."""
        return self.prepend(_PLACEHOLDER, len(self.cells))

    def expand(self, expression: int, rest: int) -> list[int]:
        """The continuations that take apart a compound expression."""
        match self.rules.nodes[expression]:
            case Sequence(parts):
                self.spend(len(parts))
                for part in reversed(parts):
                    rest = self.prepend(part, rest)
                return [rest]
            case Choice(parts):
                return [self.prepend(part, rest) for part in parts]
            case Repeat(body, least, most):
                fewer = self.rules.repeat(body, max(least - 1, 0), most and most - 1)
                once = self.prepend(body, rest if most == 1 else self.prepend(fewer, rest))
                return [once, rest] if least == 0 else [once]
            case Reference(name):
                return [self.prepend(self.rules.bodies[name], rest)]
            case _:
                raise AssertionError("only compound expressions expand")

    def closure(self, start: int) -> Moves:
        """The moves that a continuation can make next."""
        if start not in self.closures:
            moves: set[Move] = set()
            pending, seen = [start], {start}
            while pending:
                expression, rest = cell = self.cells[continuation := pending.pop()]
                if expression in self.dead:
                    continue
                if expression in self.terminals or expression == END:
                    moves.add(cell)
                elif expression == _PLACEHOLDER:
                    moves |= self.closures[continuation]
                elif expression in self.called:
                    moves.add(cell)
                    if expression in self.nullable and rest not in seen:
                        seen.add(rest)
                        pending.append(rest)
                else:
                    successors = self.expand(expression, rest)
                    pending += [successor for successor in successors if successor not in seen]
                    seen.update(successors)
            self.spend(len(seen))
            self.closures[start] = frozenset(moves)
        return self.closures[start]

    def state_of(self, moves: Moves | Gate) -> int:
        number = self.state_numbers.setdefault(moves, len(self.move_sets))
        if number == len(self.move_sets):
            self.move_sets.append(moves)
        return number

    def merged(self, continuations: Iterable[int]) -> list[Moves]:
        """The states that these continuations lead to: one for all with `merge`, or one each."""
        closures = [self.closure(continuation) for continuation in continuations]
        self.spend(sum(map(len, closures)))
        if self.merge and len(closures) > 1:
            return [frozenset().union(*closures)]
        return list(dict.fromkeys(closures))
