"""A grammar as expressions over bytes and tokens, whatever syntax it came from.

Expressions are numbered, and equal ones share a number. A part always has a lower number than
its whole, so an analysis is a loop, and no grammar is too deep for Python's stack.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from tokmote.grammar.utf8 import byte_sequences
from tokmote.regex.ranges import Ranges, of_characters
from tokmote.support.errors import InputError


@dataclass(frozen=True)
class Bytes:
    low: int
    high: int


@dataclass(frozen=True)
class Tokens:
    ids: Ranges
    negated: bool


@dataclass(frozen=True)
class Sequence:
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Choice:
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Repeat:
    body: int
    least: int
    most: int | None


@dataclass(frozen=True)
class Reference:
    """A rule. With `most`, the rule matches one round of a count that may reach `most`.

    Such a rule ends in references that go on counting (`again`), or may match nothing to stop.
    """

    name: str
    most: int | None = None
    again: bool = False


@dataclass(frozen=True)
class Unordered:
    """One or more members in any order, with `between` between each two.

    The first `listed` may each come once, and the first `required` of those must. One more may
    follow them, which can repeat. `least` and `most` bound how many of the optional members come,
    and repeats count only towards `most`. No member matches empty text, or a text of another.
    """

    members: tuple[int, ...]
    between: int
    required: int
    listed: int
    least: int
    most: int | None

    @property
    def fewest_optional(self) -> int:
        return self.least if self.required else max(self.least, 1)


Node = Bytes | Tokens | Sequence | Choice | Repeat | Reference | Unordered

ROOT = "root"

_MAX_PARTS = 150_000  # more than an image can hold


class TooLargeError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "The grammar is too large: an image holds about 65,000 states and as many edges. "
            "Shorten its texts, its patterns or its lists of alternatives."
        )


class Rules:
    """The expressions of one grammar. The methods that make one return its number."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.bodies: dict[str, int] = {}
        self.shared: set[str] = set()  # rules to call, not copy, if they have several users
        self.called: set[str] = set()  # rules never to copy
        self.inline: set[str] = set()  # rules never to call; they may recur only at their ends
        # If set, the automaton keeps only the texts that it can finish with these bytes.
        self.alphabet: Ranges | None = None
        self._numbers: dict[Node, int] = {}
        self._classes: dict[Ranges, int] = {}
        self._letters: dict[str, int] = {}
        self._parts = 0

    def add(self, node: Node) -> int:
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
            self._parts += 1 + len(self.parts_of(number))
            if self._parts > _MAX_PARTS:
                raise TooLargeError
        return number

    def sequence(self, parts: Iterable[int]) -> int:
        items = tuple(parts)
        return items[0] if len(items) == 1 else self.add(Sequence(items))

    def choice(self, parts: Iterable[int]) -> int:
        options = tuple(dict.fromkeys(parts))
        return options[0] if len(options) == 1 else self.add(Choice(options))

    def repeat(self, body: int, least: int, most: int | None) -> int:
        if most == 0:
            return self.sequence(())
        return body if least == most == 1 else self.add(Repeat(body, least, most))

    def optional(self, body: int) -> int:
        return self.repeat(body, 0, 1)

    def text(self, text: str) -> int:
        for character in text:
            if character not in self._letters:
                self._letters[character] = self.characters(of_characters(character))
        return self.sequence(map(self._letters.__getitem__, text))

    def declare(self, purpose: str) -> str:
        """A new rule's name. Its body is due before the rules are compiled."""
        name = f"{purpose} {len(self.bodies)}"
        self.bodies[name] = self.choice(())
        return name

    def inlined(self, body: int) -> int:
        """`body`, as a rule that is never called. Users that go on alike share one copy of it."""
        name = self.declare("part")
        self.bodies[name] = body
        self.inline.add(name)
        return self.add(Reference(name))

    def share(self, body: int) -> int:
        """`body`, as a rule to call if it has several users."""
        name = f"shared {body}"
        self.bodies[name] = body
        self.shared.add(name)
        return self.add(Reference(name))

    def call(self, body: int) -> int:
        """`body`, as a rule that is called even if one expression is its only user."""
        name = f"called {body}"
        self.bodies[name] = body
        self.called.add(name)
        return self.add(Reference(name))

    def characters(self, code_points: Ranges) -> int:
        """Any one of `code_points`, in UTF-8."""
        if code_points not in self._classes:
            self._classes[code_points] = self.choice(
                self.sequence(self.add(Bytes(low, high)) for low, high in sequence)
                for sequence in byte_sequences(code_points)
            )
        return self._classes[code_points]

    def parts_of(self, number: int) -> tuple[int, ...]:
        """The expressions directly inside one. A reference has none."""
        match self.nodes[number]:
            case Sequence(parts) | Choice(parts):
                return parts
            case Repeat(body):
                return (body,)
            case Unordered(members, between):
                return (*members, between)
            case _:
                return ()
