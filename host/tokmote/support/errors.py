"""The errors that a user can cause. Each message gives the cause and then the remedy."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    """The base of every error that tokmote raises on purpose."""

    exit_code = 2


class InputError(Error):
    """A file, option or value that cannot be used."""


class MismatchError(Error):
    """A replay gave a different result from its reference."""

    exit_code = 1


class LinkError(Error):
    """The device cannot be reached, or its replies cannot be trusted."""

    exit_code = 3


class ProgramError(Error):
    """A compiler, emulator or download is missing or has failed."""

    exit_code = 3


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `choices`, or else lists them all."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(known)}."
