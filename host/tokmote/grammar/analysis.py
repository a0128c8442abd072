"""What the automaton builder must know of a grammar as a whole."""

import collections
import graphlib
from collections.abc import Callable, Iterator

from tokmote.grammar.rules import (
    ROOT,
    Bytes,
    Node,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Tokens,
    Unordered,
)
from tokmote.regex.ranges import Ranges, intersection
from tokmote.support.errors import InputError

# Sizes count byte and token tests. Up to these, an expression is copied into its users.
_MAX_UNROLLED_SIZE = 12
_MAX_COPIED_SIZE = 400
_MAX_SHARED_SIZE = 8


def _operands(rules: Rules, number: int) -> tuple[int, ...]:
    node = rules.nodes[number]
    return (rules.bodies[node.name],) if isinstance(node, Reference) else rules.parts_of(number)


def _find_matching(rules: Rules, usable: Callable[[Node], bool]) -> set[int]:
    """The expressions that can match some text whose bytes and tokens are all `usable`."""
    users = collections.defaultdict(list)
    waiting = []  # for each expression, the weight of the operands that must still be found
    for number, node in enumerate(rules.nodes):
        if isinstance(node, Unordered):
            heavy = len(node.members)  # so that the optional members cannot outweigh a required one
            for index, member in enumerate(node.members):
                users[member].append((number, heavy if index < node.required else 1))
            waiting.append(heavy * node.required + node.fewest_optional)
            continue
        operands = _operands(rules, number)
        for operand in operands:
            users[operand].append((number, 1))
        given = node.least == 0 if isinstance(node, Repeat) else usable(node)
        waiting.append(len(operands) if isinstance(node, Sequence) else int(not given))
    found = [number for number, count in enumerate(waiting) if count == 0]
    for number in found:
        for user, weight in users[number]:
            if 0 < waiting[user] <= weight:
                found.append(user)
            waiting[user] -= weight
    return set(found)


def find_nullable(rules: Rules) -> set[int]:
    """The expressions that can match empty text."""
    return _find_matching(rules, lambda _: False)


def find_finishable(rules: Rules, alphabet: Ranges) -> set[int]:
    """The expressions that can be matched to their end, with only the bytes of `alphabet`."""

    def usable(node: Node) -> bool:
        if isinstance(node, Bytes):
            return bool(intersection(alphabet, ((node.low, node.high),)))
        return isinstance(node, Tokens)

    return _find_matching(rules, usable)


def refuse_left_recursion(rules: Rules, nullable: set[int]) -> None:
    def leftmost(number: int) -> Iterator[int]:
        for operand in _operands(rules, number):
            yield operand
            if isinstance(rules.nodes[number], Sequence) and operand not in nullable:
                return

    try:
        graphlib.TopologicalSorter({n: leftmost(n) for n in range(len(rules.nodes))}).prepare()
    except graphlib.CycleError as error:
        nodes = (rules.nodes[number] for number in error.args[1])
        names = sorted({f"'{node.name}'" for node in nodes if isinstance(node, Reference)})
        raise InputError(
            f"The grammar is left-recursive: {', '.join(names)} can start with itself before "
            'matching any text. Use repetition instead, as in a ::= b ("," b)*.'
        ) from None


def _walk(rules: Rules) -> tuple[list[int], set[int]]:
    """The expressions in use, operands first, and those that must be called.

    These are every `Unordered`, and a reference in each cycle that passes through none.
    """
    root = rules.add(Reference(ROOT))
    finished: dict[int, None] = {}
    called = set()
    open_references = {root}
    path: list[tuple[int, Iterator[int]]] = []
    starts = [root]
    while path or starts:
        if not path:
            start = starts.pop()
            path.append((start, iter(_operands(rules, start))))
        number, operands = path[-1]
        operand = next(operands, None)
        if operand is None:
            finished.setdefault(path.pop()[0])
            open_references.discard(number)
        elif operand in open_references:
            called.add(operand)
        elif isinstance(rules.nodes[operand], Unordered):
            starts += [] if operand in called else [operand]
            called.add(operand)
        elif operand not in finished:
            if isinstance(rules.nodes[operand], Reference):
                open_references.add(operand)
            path.append((operand, iter(_operands(rules, operand))))
    return list(finished), called


def _is_worth_calling(rules: Rules, node: Node, size: int, uses: int) -> bool:
    """Whether copies of an expression would be too large. `size` is that of its operands."""
    if isinstance(node, Repeat):
        return (
            _copies(node) > (2 if node.most is None else 1)
            and _copies(node) * size > _MAX_UNROLLED_SIZE
        )
    if not isinstance(node, Reference):
        return False
    limit = _MAX_SHARED_SIZE if node.name in rules.shared else _MAX_COPIED_SIZE
    return node.most is not None or node.name in rules.called or size * (uses - 1) > limit


def _copies(node: Repeat) -> int:
    return node.least + 1 if node.most is None else node.most


def choose_procedures(rules: Rules) -> set[int]:
    """The expressions to call rather than copy.

    They are enough references to break every cycle, the large rules that have many users, the
    long repeats, which count their rounds, and members in any order, which track the keys seen.
    All else becomes plain byte automata.
    """
    order, procedures = _walk(rules)
    uses = collections.Counter(part for number in order for part in _operands(rules, number))
    sizes: dict[int, int] = {}
    for number in order:
        node = rules.nodes[number]
        size = sum(
            1 if part in procedures else sizes.get(part, 1) for part in _operands(rules, number)
        )
        if isinstance(node, Reference) and node.name in rules.inline:
            procedures.discard(number)
        elif _is_worth_calling(rules, node, size, uses[number]):
            procedures.add(number)
        sizes[number] = max(size * _copies(node) if isinstance(node, Repeat) else size, 1)
    return procedures
