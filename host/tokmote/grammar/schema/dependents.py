"""Keys that need other keys: `dependentRequired`, and the lists in draft 7's `dependencies`."""

from collections.abc import Mapping

from tokmote.grammar.schema.location import NOTHING, Location
from tokmote.grammar.schema.shapes import Object, Shape
from tokmote.grammar.schema.unions import ANY_BUT_OBJECTS

MAX_CASES = 64


def needed_keys(schema: Location, keyword: str) -> dict[str, list[str]]:
    """For each key, those that must come with it. A dependency that is a schema is left out."""
    return {
        name: [needs.value] if isinstance(needs.value, str) else [n.text() for n in needs.items()]
        for name, needs in (schema / keyword).members().items()
        if keyword == "dependentRequired" or not isinstance(needs.value, dict | bool)
    }


def _with_needs(name: str, needs: Mapping[str, list[str]]) -> list[str]:
    """A key, and all that it needs, directly or through others."""
    names = [name]
    for each in names:
        names += [needed for needed in dict.fromkeys(needs.get(each, ())) if needed not in names]
    return names


def dependent_cases(needs: Mapping[str, list[str]], required: list[str]) -> list[Shape] | None:
    """The values in which no key lacks one that it needs; None if that takes too many shapes.

    Each shape settles, for every key that needs others, whether it is absent or comes with them.
    `required` keys are known to come, which saves shapes.
    """
    # A case says which keys are present and which are absent. It leaves the rest free.
    cases = [{key: True for name in required for key in _with_needs(name, needs)}]
    for name in needs:
        together, split = _with_needs(name, needs), []
        for case in cases:
            if name in case or all(case.get(key) for key in together[1:]):
                split.append(case)
                continue
            split.append(case | {name: False})
            if all(case.get(key, True) for key in together):
                split.append(case | dict.fromkeys(together, True))
        if len(cases := split) > MAX_CASES:
            return None
    objects = (
        Object(
            tuple((name, () if present else NOTHING) for name, present in case.items()),
            frozenset(name for name, present in case.items() if present),
            implied=True,
        )
        for case in cases
    )
    return [*ANY_BUT_OBJECTS, *objects]
