"""A place in a schema document."""

import functools
import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from tokmote.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Document:
    root: Any
    label: str  # for messages, such as "The schema"

    @functools.cached_property
    def draft(self) -> int | None:
        """The number or the year of the draft that `$schema` names."""
        uri = self.root.get("$schema") if isinstance(self.root, dict) else None
        named = re.search(r"json-schema\.org/draft[-/](\d{1,4})", str(uri))
        return int(named[1]) if named else None

    @property
    def ignores_ref_siblings(self) -> bool:
        return self.draft is not None and self.draft <= 7


@dataclass(frozen=True)
class Location:
    """A value in a schema, with its JSON pointer. `place / key` goes down, and `~place` negates.

    The methods named for a type return the value if it has that type, and otherwise raise.
    """

    document: Document
    pointer: str
    value: Any = field(compare=False)
    negated: bool = False  # it stands for the values that fail the schema here

    @classmethod
    def of(cls, root: Any, label: str) -> "Location":
        return cls(Document(root, label), "#", root)

    def __truediv__(self, key: str | int) -> "Location":
        step = str(key).replace("~", "~0").replace("/", "~1")
        return Location(self.document, f"{self.pointer}/{step}", self.value[key])

    def __invert__(self) -> "Location":
        return replace(self, negated=not self.negated)

    @property
    def is_false(self) -> bool:
        """Whether this is the schema `false`, or the negation of `true`."""
        return self.value is self.negated

    def has(self, keyword: str) -> bool:
        """Whether a keyword is set. Some libraries write null for each one that is not."""
        return keyword in self.value and (
            self.value[keyword] is not None or keyword in ("const", "type")
        )

    def get(self, keyword: str) -> "Location | None":
        return self / keyword if self.has(keyword) else None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.document.label}, at {self.pointer}: {problem}")

    def _expect(self, valid: bool, wanted: str) -> Any:
        if not valid:
            raise self.error(f"{self.value!r:.60} will not do. Use {wanted}.")
        return self.value

    def schema(self) -> dict[str, Any] | bool:
        checked: dict[str, Any] | bool = self._expect(
            isinstance(self.value, dict | bool), 'a schema, such as {"type": "string"}'
        )
        return checked

    def text(self) -> str:
        return str(self._expect(isinstance(self.value, str), "a string"))

    def flag(self) -> bool:
        return bool(self._expect(isinstance(self.value, bool), "true or false"))

    def number(self) -> int | float:
        valid = isinstance(self.value, int | float) and not isinstance(self.value, bool)
        checked: int | float = self._expect(
            valid and abs(self.value) <= _LARGEST, "a finite number"
        )
        return checked

    def count(self) -> int:
        return int(
            self._expect(self.number() >= 0 and self.value % 1 == 0, "a whole number from 0")
        )

    def items(self) -> list["Location"]:
        self._expect(isinstance(self.value, list | tuple), "an array")
        return [self / index for index in range(len(self.value))]

    def members(self) -> dict[str, "Location"]:
        named = isinstance(self.value, dict) and all(isinstance(key, str) for key in self.value)
        return {key: self / key for key in self._expect(named, "an object")}

    def data(self) -> Any:
        """The value as plain JSON data."""
        if isinstance(self.value, dict):
            return {key: member.data() for key, member in self.members().items()}
        if isinstance(self.value, list | tuple):
            return [item.data() for item in self.items()]
        return self.value if isinstance(self.value, str | bool | None) else self.number()


_LARGEST = math.nextafter(math.inf, 0)

# A value must satisfy every one of these schemas. Keeping them as places lets a schema recur.
Parts = tuple[Location, ...]

NOTHING: Parts = (Location.of(False, ""),)


def parts_of(place: Location | None) -> Parts:
    """A subschema, unless it is absent or asks for nothing."""
    return (place,) if place and place.schema() not in (True, {}) else ()
