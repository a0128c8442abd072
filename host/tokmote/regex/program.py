"""A regular expression as a graph of positions, from which each compiler builds its own tables."""

from dataclasses import dataclass

from tokmote.regex import syntax
from tokmote.support.errors import InputError

MATCH = 0  # the position at the end of every pattern

_MAX_POSITIONS = 20_000


class TooComplexError(InputError):
    def __init__(self) -> None:
        super().__init__("The pattern needs too large an automaton. Simplify it.")


@dataclass(frozen=True)
class Boundary:
    """Where a capture group opens or closes."""

    number: int
    opens: bool


Test = syntax.Characters | syntax.Ahead | syntax.Behind | syntax.Anchor | Boundary


@dataclass
class Position:
    test: Test | None  # None for a plain fork
    successors: list[int]  # in order of preference
    in_loop: bool = False


class Program:
    def __init__(self) -> None:
        self.positions = [Position(None, [])]

    def add(self, test: Test | None, *successors: int) -> int:
        if len(self.positions) == _MAX_POSITIONS:
            raise TooComplexError
        self.positions.append(Position(test, list(successors)))
        return len(self.positions) - 1

    def compile(self, node: syntax.Node, then: int = MATCH) -> int:
        """The position that matches `node` and goes on to `then`."""
        match node:
            case syntax.Sequence(()):
                return self.add(None, then)  # so that repeating it counts against the limit
            case syntax.Sequence(items):
                for item in reversed(items):
                    then = self.compile(item, then)
                return then
            case syntax.Choice(options):
                return self.add(None, *(self.compile(option, then) for option in options))
            case syntax.Repeat():
                return self._compile_repeat(node, then)
            case syntax.Capture(number, body):
                inside = self.compile(body, self.add(Boundary(number, opens=False), then))
                return self.add(Boundary(number, opens=True), inside)
            case _:
                return self.add(node, then)

    def _compile_repeat(self, node: syntax.Repeat, then: int) -> int:
        start = self.add(None, then)
        for _ in range(1 if node.most is None else node.most - node.least):
            fork = self.add(None)
            body = self.compile(node.body, fork if node.most is None else start)
            self.positions[fork].successors = [body, then] if node.greedy else [then, body]
            start = fork
        if node.most is None:
            for position in self.positions[start:]:
                position.in_loop = True
        for _ in range(node.least):
            start = self.compile(node.body, start)
        return start
