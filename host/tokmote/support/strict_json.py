"""A hook for json.loads, which by itself lets the later of two equal keys win."""

from typing import Any


class RepeatedKeyError(ValueError):
    """An object has one key twice."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object's members, or raise RepeatedKeyError. This is an object_pairs_hook."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise RepeatedKeyError(
                f"an object has the key {key!r:.60} twice, "
                f"as {members[key]!r:.40} and {value!r:.40}"
            )
        members[key] = value
    return members
