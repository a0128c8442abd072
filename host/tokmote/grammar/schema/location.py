"""A place in a schema document."""

import math
import urllib.parse
from dataclasses import dataclass, field
from typing import Any

from tokmote.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Document:
    root: Any
    label: str  # for messages, such as "The schema"


@dataclass(frozen=True)
class Location:
    document: Document
    pointer: str
    value: Any = field(compare=False)
    rebased: bool = field(default=False, compare=False)  # inside a subschema with its own $id

    @classmethod
    def of(cls, root: Any, label: str) -> "Location":
        return cls(Document(root, label), "#", root)

    def __truediv__(self, key: str | int) -> "Location":
        step = str(key).replace("~", "~0").replace("/", "~1")
        inner = self.value[key]
        own_id = inner.get("$id") if isinstance(inner, dict) else None
        rebased = self.rebased or (isinstance(own_id, str) and not own_id.startswith("#"))
        return Location(self.document, f"{self.pointer}/{step}", inner, rebased)

    def get(self, keyword: str) -> "Location | None":
        return self / keyword if keyword in self.value else None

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

    def referent(self) -> "Location":
        """What this `$ref` points to."""
        reference = self.text()
        if reference != "#" and not reference.startswith("#/"):
            raise self.error(
                f"{reference!r:.80} is not a pointer into this schema. Copy what it names into "
                '"$defs", and refer to "#/$defs/NAME".'
            )
        if self.rebased:
            raise self.error("a $id above this changes what it points to. Remove that $id.")
        place = Location(self.document, "#", self.document.root)
        for step in urllib.parse.unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            try:
                place /= int(key) if isinstance(place.value, list | tuple) else key
            except (LookupError, TypeError, ValueError):
                raise self.error(f"{reference!r:.80} points to nothing. Correct it.") from None
        return place


_LARGEST = math.nextafter(math.inf, 0)

# A value must satisfy every one of these schemas. Keeping them as places lets a schema recur.
Parts = tuple[Location, ...]

NOTHING: Parts = (Location.of(False, ""),)
