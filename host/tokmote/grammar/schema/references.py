"""Finds what a reference names, within one schema document. Nothing is ever fetched."""

import urllib.parse
from collections.abc import Iterator

from tokmote.grammar.schema.location import Document, Location

_DATA = ("enum", "const", "default", "examples")  # what they hold is not a schema
_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


def _subschemas(schema: Location) -> Iterator[Location]:
    """Every child that might be a schema, since references also point beneath unknown keywords."""
    for keyword, value in schema.value.items():
        if keyword in _DATA:
            continue
        if isinstance(value, list | tuple):
            yield from (schema / keyword).items()
        elif isinstance(value, dict):
            place = schema / keyword
            yield from (place / name for name in value) if keyword in _MAPS else [place]


def _resolved(base: str, reference: str) -> tuple[str, str]:
    """Split a reference into its resource's URI, resolved against `base`, and its fragment."""
    uri, _, fragment = reference.partition("#")
    try:
        return urllib.parse.urljoin(base, uri) if uri else base, urllib.parse.unquote(fragment)
    except ValueError:  # not a URI, so it can only match itself
        return uri, fragment


def _follow(place: Location | None, pointer: str) -> Location | None:
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            is_index = place and isinstance(place.value, list | tuple) and key.isdecimal()
            place = place and place / (int(key) if is_index else key)
        except (LookupError, TypeError, ValueError):
            return None
    return place


class References:
    """The identifiers and anchors of a document."""

    def __init__(self, document: Document) -> None:
        self._root = Location(document, "#", document.root)
        self._draft = document.draft
        self._bases: dict[str, tuple[str, Location]] = {}  # by pointer: a URI, and its schema
        self._named: dict[tuple[str, str], list[Location]] = {}  # by URI and anchor
        self._index(self._root, "", self._root)

    def _index(self, schema: Location, base: str, resource: Location) -> None:
        if not isinstance(schema.value, dict):
            return
        old = self._draft is not None and self._draft <= 4  # when $id was spelled id
        for keyword in ("$id", "id") if old or self._draft is None else ("$id",):
            if isinstance(identifier := schema.value.get(keyword), str):
                uri, anchor = _resolved(base, identifier)
                if anchor or uri != base:
                    self._named.setdefault((uri, anchor), []).append(schema)
                hidden = "$ref" in schema.value and schema.document.ignores_ref_siblings
                if schema is self._root or not (anchor or hidden or (keyword == "id" and not old)):
                    base, resource = uri, schema if uri != base else resource
        if schema is self._root:
            self._named[base, ""] = [schema]
        self._bases[schema.pointer] = base, resource
        for anchor in {str(schema.value.get(key, "")) for key in ("$anchor", "$dynamicAnchor")}:
            if anchor:
                self._named.setdefault((base, anchor), []).append(schema)
        for inner in _subschemas(schema):
            self._index(inner, base, resource)

    def _base_of(self, place: Location) -> tuple[str, Location]:
        pointer = place.pointer
        while pointer not in self._bases:
            pointer = pointer.rpartition("/")[0]
        return self._bases[pointer]

    def _only(self, uri: str, anchor: str, reference: Location) -> Location | None:
        named = self._named.get((uri, anchor), [])
        if any(other.value != named[0].value for other in named[1:]):
            raise reference.error("several schemas have this name. Give each its own.")
        return named[0] if named else None

    def target(self, reference: Location) -> Location:
        """What a `$ref` points to."""
        text = reference.text()
        base, enclosing = self._base_of(reference)
        uri, fragment = _resolved(base, text)
        resource = enclosing if uri == base else self._only(uri, "", reference)
        found = _follow(resource, fragment) if fragment[:1] in ("", "/") else None
        # Generators of draft 4 put an id on every schema, and still point from the root.
        if not found and text.startswith("#/") and "$id" not in enclosing.value:
            found = _follow(self._root, fragment)
        found = found or self._only(uri, fragment, reference)
        if found:
            return found
        if resource:
            raise reference.error(f"{text!r:.80} points to nothing. Correct it.")
        raise reference.error(
            f"{text!r:.80} is not a pointer into this schema, or the $id of a part of it. Copy "
            'what it names into "$defs", and refer to "#/$defs/NAME".'
        )

    def is_static(self, reference: Location) -> bool:
        """Whether a `$dynamicRef` or `$recursiveRef` has only one possible target."""
        anchor = _resolved("", reference.text())[1]
        return sum(name == anchor for _, name in self._named) <= 1
