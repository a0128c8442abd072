"""What schema and tool grammars both need: checked options, and a refusal that says where."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tokmote.grammar.analysis import find_finishable
from tokmote.grammar.rules import ROOT, Rules
from tokmote.grammar.schema.location import Location
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.style import Style
from tokmote.grammar.schema.values import ValueWriter
from tokmote.regex.ranges import Ranges
from tokmote.support.errors import InputError
from tokmote.support.values import one_of

_MAX_WHITESPACE = 64
_WRAPPER_KEYS = ("schema", "json_schema", "parameters", "input_schema", "function", "tools")
_ANY_BYTE: Ranges = ((0, 0xFF),)


def keyword_set(ignore: object) -> Collection[str]:
    keywords = (
        [*ignore] if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
    )
    if all(isinstance(keyword, str) for keyword in keywords):
        return frozenset(map(str, keywords))
    raise InputError(f"ignore is {ignore!r:.60}. Pass a list of keywords, such as ['uniqueItems'].")


def is_any_order(key_order: object) -> bool:
    return one_of("key_order", key_order, ("any", "schema")) == "any"


@contextlib.contextmanager
def within_reason() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("The schema nests too deeply. Move parts of it into $defs.") from None


def require_finishable(writer: ValueWriter, wanted: Iterable[tuple[Location, int]]) -> None:
    """Refuse unless each expression has some text, which the vocabulary can spell."""
    rules = writer.rules
    for alphabet, problem in (
        (_ANY_BYTE, "no value satisfies this. Relax it."),
        (
            rules.alphabet or (),
            "this needs bytes that the vocabulary has no token for. Avoid them.",
        ),
    ):
        finishable = find_finishable(rules, alphabet)
        for schema, expression in wanted:
            if expression not in finishable:
                stuck = [
                    parts[0] for parts, used in writer.uses if parts and used not in finishable
                ]
                causes = [
                    p for p in stuck if p.document is schema.document and p.value is not False
                ]
                raise max(causes, key=lambda p: p.pointer.count("/"), default=schema).error(problem)


def _refuse_wrapper(schema: Any) -> None:
    """Its keys would be annotations, and the grammar would take any JSON at all."""
    if isinstance(schema, dict) and not schema.keys() & {"properties", "items"}:
        for key in _WRAPPER_KEYS:
            if isinstance(schema.get(key), dict | list):
                raise InputError(
                    f"This is not a schema, but holds one under '{key}'. Pass the schema itself, "
                    "or compile it as a list of tools."
                )


def schema_rules(
    schema: Any, alphabet: Ranges, ignore: object, whitespace: object, key_order: object
) -> Rules:
    if type(whitespace) is not int or not 0 <= whitespace <= _MAX_WHITESPACE:
        raise InputError(f"whitespace is {whitespace!r:.20}. Use 0 to {_MAX_WHITESPACE}.")
    if isinstance(schema, str | bytes):
        raise InputError("The schema is text. Parse it first, as with json.loads().")
    _refuse_wrapper(schema)
    rules = Rules()
    rules.alphabet = alphabet
    style = Style(whitespace, any_order=is_any_order(key_order))
    writer = ValueWriter(rules, Reader(keyword_set(ignore)), style)
    root = Location.of(schema, "The schema")
    with within_reason():
        rules.bodies[ROOT] = writer.value((root,))
        writer.finish()
    require_finishable(writer, [(root, rules.bodies[ROOT])])
    return rules
