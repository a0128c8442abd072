"""What schema and tool grammars both need: checked options, and a refusal that says where."""

import contextlib
import difflib
import logging
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tokmote.grammar.analysis import find_finishable
from tokmote.grammar.rules import ROOT, Rules
from tokmote.grammar.schema.keywords import ASSERTIONS, is_assertion, is_keyword
from tokmote.grammar.schema.location import Location
from tokmote.grammar.schema.obstacles import Obstacles
from tokmote.grammar.schema.reader import Reader
from tokmote.grammar.schema.spellcheck import TYPES
from tokmote.grammar.schema.style import Style
from tokmote.grammar.schema.values import ValueWriter
from tokmote.regex.ranges import ANY_BYTE, Ranges
from tokmote.support.errors import InputError
from tokmote.support.values import one_of

_log = logging.getLogger(__name__)

_MAX_WHITESPACE = 64
_WRAPPER_KEYS = ("schema", "json_schema", "parameters", "input_schema", "function", "tools")
_TEXTS = ("title", "description")  # keywords that are also likely names of properties


def keyword_set(ignore: object) -> Collection[str]:
    """Check a user's `ignore`, which is one keyword or several."""
    keywords = (
        [*ignore] if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore]
    )
    if all(isinstance(keyword, str) for keyword in keywords):
        return frozenset(map(str, keywords))
    raise InputError(f"ignore is {ignore!r:.60}. Pass a list of keywords, such as ['uniqueItems'].")


def is_any_order(key_order: object) -> bool:
    return one_of("key_order", key_order, ("any", "schema")) == "any"


@contextlib.contextmanager
def refusing_deep_nesting() -> Iterator[None]:
    """Refuse a schema that nests deeper than Python's stack allows."""
    try:
        yield
    except RecursionError:
        raise InputError("The schema nests too deeply. Move parts of it into $defs.") from None


def _warn_of_unknown_ignores(obstacles: Obstacles) -> None:
    """A misspelt name in `ignore` does nothing, unless the schema has the same slip."""
    for name in sorted({*(obstacles.ignore or ())} - ASSERTIONS - obstacles.passed_over):
        nearest = difflib.get_close_matches(name, sorted(ASSERTIONS), n=1)
        _log.warning(
            "ignore has %.60r, which is not a keyword that can be refused, so it has no effect. %s",
            name,
            f"Did you mean '{nearest[0]}'?" if nearest else "Remove it.",
        )


def require_finishable(writer: ValueWriter, wanted: Iterable[tuple[Location, int]]) -> None:
    """Refuse unless each expression has some text, which the vocabulary can spell.

    The error also lists every obstacle that the reader has met.
    """
    rules, obstacles = writer.rules, writer.reader.obstacles
    spellable = find_finishable(rules, rules.alphabet or ())
    if stuck := [(schema, each) for schema, each in wanted if each not in spellable]:
        satisfiable = find_finishable(rules, ANY_BYTE)
        for schema, expression in stuck:
            if expression in satisfiable:
                problem = "this needs bytes that the vocabulary has no token for. Avoid them."
                obstacles.note(_deepest_stuck(writer, schema, spellable).error(problem))
            else:
                problem = "no value satisfies this. Relax it."
                obstacles.note(_deepest_stuck(writer, schema, satisfiable).error(problem))
    _warn_of_unknown_ignores(obstacles)
    obstacles.check()


def _deepest_stuck(writer: ValueWriter, schema: Location, finishable: set[int]) -> Location:
    """The innermost part of `schema` that has no text, which is the place to report."""
    stuck = (parts[0] for parts, used in writer.uses if parts and used not in finishable)
    causes = (place for place in stuck if place.document is schema.document and not place.is_false)
    return max(causes, key=lambda place: place.pointer.count("/"), default=schema)


def _looks_like_schema(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(is_assertion, value))
    return isinstance(value, str) and value in TYPES


def _refuse_non_schema(schema: Any) -> None:
    """Refuse other data, whose keys would pass as annotations and so allow any JSON at all."""
    if not isinstance(schema, dict) or any(is_assertion(key) for key in schema if key != "type"):
        return
    for key in _WRAPPER_KEYS:
        if isinstance(schema.get(key), dict | list):
            raise InputError(
                f"This is not a schema, but holds one under '{key}'. Pass the schema itself, "
                "or compile it as a list of tools."
            )
    if schema.keys() & {"type", "$schema"}:
        return
    for key, value in schema.items():
        annotates = is_keyword(key) and not (key in _TEXTS and isinstance(value, dict))
        if _looks_like_schema(value) and not annotates and not str(key).startswith(("$", "x-")):
            raise InputError(
                f"The schema has {key!r:.60} where a keyword belongs, so it would take any value. "
                f'Write it as {{"type": "object", "properties": {{"{key!s:.60}": ...}}}}.'
            )


def schema_rules(
    schema: Any, alphabet: Ranges, ignore: object, whitespace: object, key_order: object
) -> Rules:
    if type(whitespace) is not int or not 0 <= whitespace <= _MAX_WHITESPACE:
        raise InputError(f"whitespace is {whitespace!r:.20}. Use 0 to {_MAX_WHITESPACE}.")
    if isinstance(schema, str | bytes):
        raise InputError("The schema is text. Parse it first, as with json.loads().")
    _refuse_non_schema(schema)
    rules = Rules()
    rules.alphabet = alphabet
    style = Style(whitespace, any_order=is_any_order(key_order))
    writer = ValueWriter(rules, Reader(keyword_set(ignore), thorough=style.any_order), style)
    root = Location.of(schema, "The schema")
    with refusing_deep_nesting():
        rules.bodies[ROOT] = writer.value((root,))
        writer.finish()
    require_finishable(writer, [(root, rules.bodies[ROOT])])
    return rules
