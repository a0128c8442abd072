"""Reads source files within bounds, so that a damaged one cannot exhaust time or memory."""

import json
from pathlib import Path
from typing import Any

from tokmote.formats.vocab_image import MAX_TOKENS
from tokmote.support.errors import InputError
from tokmote.support.files import decode_text, reading

MAX_ITEMS = 2_500_000  # a third more than the largest real vocabularies hold

# The exceptions that code raises when a JSON document has the wrong shape.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)

_MAX_FILE_SIZE = 64 << 20
_MAX_KEYS = MAX_TOKENS + 100_000


def read_bounded(path: Path) -> bytes:
    """Return the contents of a regular file that is small enough to be a tokenizer's."""
    with reading(path):
        if path.stat().st_size > _MAX_FILE_SIZE or not path.is_file():
            raise InputError(
                f"{path} is not a regular file of at most {_MAX_FILE_SIZE >> 20} MiB, as a "
                "tokenizer's is. Name the tokenizer's own file."
            )
        return path.read_bytes()


def read_json_object(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file. Its values are counted first, to bound the memory."""
    data = read_bounded(path)
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_ITEMS or data.count(b":") > _MAX_KEYS:
        raise InputError(
            f"{path} has more values than any tokenizer. Name the tokenizer's own file."
        )
    try:
        document = json.loads(decode_text(data, path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. "
            "Correct it, or download it again."
        ) from error
    except (RecursionError, ValueError) as error:
        raise damaged(path) from error
    if not isinstance(document, dict):
        raise InputError(f"{path} does not hold a JSON object. Download it again.")
    return document


def require_token_count(count: int) -> None:
    if not 0 < count <= MAX_TOKENS:
        raise InputError(
            f"The vocabulary has {count:,} tokens; the limit is 1 to {MAX_TOKENS:,}. "
            "Repair it, or use another model."
        )


def damaged(origin: Path | str, offset: int | None = None) -> InputError:
    """Return the error for a file that cannot be parsed."""
    where = "" if offset is None else f" near byte {offset:,}"
    return InputError(f"{origin} is truncated or damaged{where}. Download it again.")
