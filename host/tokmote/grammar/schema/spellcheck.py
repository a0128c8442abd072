"""Tells a slip of the pen from an annotation, and reads the type names of other languages."""

import difflib
import functools

from tokmote.grammar.schema.location import Location
from tokmote.support.errors import suggest

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")

_OTHER_TYPE_NAMES = {
    **dict.fromkeys(("none", "nonetype"), "null"),
    "bool": "boolean",
    **dict.fromkeys(("int", "long"), "integer"),
    **dict.fromkeys(("float", "double"), "number"),
    "str": "string",
    **dict.fromkeys(("list", "tuple", "arraylist"), "array"),
    **dict.fromkeys(("dict", "hashmap"), "object"),
}

_NUMBER = (int, float)

# Keywords that are worth guarding, with the values that they take and the type that they limit.
_GUARDED: dict[str, tuple[tuple[type, ...], str | None]] = {
    "type": ((str, list), None),
    "const": ((object,), None),
    "$ref": ((str,), None),
    **dict.fromkeys(("enum", "allOf", "anyOf", "oneOf"), ((list,), None)),
    **dict.fromkeys(("format", "pattern"), ((str,), "string")),
    **dict.fromkeys(("minLength", "maxLength"), (_NUMBER, "string")),
    **dict.fromkeys(("minimum", "maximum"), (_NUMBER, "number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), (_NUMBER, "number")),
    **dict.fromkeys(("items", "prefixItems", "additionalItems"), ((dict, list, bool), "array")),
    **dict.fromkeys(("minItems", "maxItems"), (_NUMBER, "array")),
    "properties": ((dict,), "object"),
    "required": ((list,), "object"),
    "additionalProperties": ((dict, bool), "object"),
}


def _type_named(name: str) -> str | None:
    lower = name.lower()
    return lower if lower in TYPES else _OTHER_TYPE_NAMES.get(lower)


def type_names(named: Location | None) -> list[str] | None:
    """The types that a `type` keyword names, or None if any will do."""
    if named is None:
        return None
    names = []
    for place in [named] if isinstance(named.value, str) else named.items():
        if place.value is not None and place.text().lower() == "any":
            return None
        if (name := _type_named(str(place.value))) is None:
            hint = suggest(place.value, TYPES)
            raise place.error(f"there is no type '{place.value:.40}'. {hint}")
        names.append(name)
    return names


@functools.lru_cache(maxsize=1024)
def _nearest(word: str) -> str | None:
    return next(iter(difflib.get_close_matches(word, _GUARDED, n=1, cutoff=0.84)), None)


def meant_keyword(schema: Location, unknown: str) -> str | None:
    """The keyword that an unknown one is a slip for, if correcting it would change anything.

    A prefix, as in `_format` or `x-enum`, is how authors mark a name as their own.
    """
    if not unknown[:1].isalpha() or unknown.lower().startswith("x-"):
        return None
    meant = _nearest(unknown)
    if meant is None or meant in schema.value:
        return None
    values, limited = _GUARDED[meant]
    named = schema.value.get("type")
    own = _type_named(named) if isinstance(named, str) else None
    applies = None in (limited, own) or limited == ("number" if own == "integer" else own)
    return meant if applies and isinstance(schema.value[unknown], values) else None
