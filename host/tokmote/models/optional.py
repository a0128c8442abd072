import importlib
from typing import Any

from tokmote.support.errors import ProgramError


def import_optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ProgramError(
            f"This needs the module {module} ({error}). Install tokmote with its '{extra}' extra, "
            f"as in: pip install '.[{extra}]'"
        ) from error
