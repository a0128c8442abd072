"""Imports the packages that only some extras install."""

import importlib
from typing import Any

from tokmote.support.errors import ProgramError


def import_optional(module: str, extra: str) -> Any:
    """Return the module, or raise an error that names the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ProgramError(
            f"This needs the module {module} ({error}). Install tokmote with its '{extra}' extra, "
            f"as in: pip install '.[{extra}]'"
        ) from error
