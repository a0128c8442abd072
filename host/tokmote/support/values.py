"""Checks the values that a caller passes, before any of them reaches a device."""

import math
import numbers
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from tokmote.support import tensors
from tokmote.support.errors import InputError, suggest

Logits = npt.NDArray[np.float32]
Ids = npt.NDArray[np.intp]

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def whole_number(name: str, value: object) -> int:
    value = tensors.as_number(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} is {value!r:.60}. Use a whole number.")
    return int(value)


def real_number(name: str, value: object) -> float:
    """Return a finite number as the device will see it, rounded to float32."""
    value = tensors.as_number(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} is {value!r:.60}. Use a number.")
    if not -_FLOAT32_MAX <= value <= _FLOAT32_MAX:  # type: ignore[operator]
        raise InputError(f"{name} is {value!r:.60}. Use a finite number that fits in a float32.")
    return float(np.float32(float(value)))


def logit(name: str, value: object) -> float:
    """Return what real_number() does, but also allow -infinity, which bans a token."""
    value = tensors.as_number(value)
    banned = isinstance(value, numbers.Real) and value == -math.inf
    return -math.inf if banned else real_number(name, value)


def token_id(value: object, vocab_size: int) -> int:
    token = whole_number("The token id", value)
    if not 0 <= token < vocab_size:
        raise InputError(
            f"Token {token} is not in the vocabulary. Use an id from 0 to {vocab_size - 1}."
        )
    return token


def id_from_text(text: str) -> int | str:
    """Return decimal digits as a token id. Other text is returned for a later check to refuse."""
    try:
        return int(text) if text.isdecimal() else text
    except ValueError:  # more digits than int() takes
        raise InputError(
            f"A token id of {len(text):,} digits is too long. Use one from the vocabulary."
        ) from None


def token_ids(values: object, vocab_size: int) -> list[int]:
    values = tensors.as_list(values)
    scalar = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
    if scalar or not isinstance(values, Iterable):
        raise InputError(f"Expected token ids, not {values!r:.60}. Pass a list of whole numbers.")
    return [token_id(value, vocab_size) for value in values]


def is_valid_unicode(text: str) -> bool:
    """Return whether `text` has no lone surrogate, as a file's name or an argument may have."""
    return text == text.encode(errors="replace").decode()


def text_bytes(text: object) -> bytes:
    if isinstance(text, bytes | bytearray | memoryview):
        return bytes(text)
    if not isinstance(text, str):
        raise InputError(f"The text is a {type(text).__name__}. Pass a str or bytes.")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The text has a lone surrogate at index {error.start}. Remove it, or pass bytes."
        ) from error


def one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    """Return `value`, or raise InputError unless it is among the `choices` of argument `name`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r:.40}. {suggest(str(value), choices)}")
    return value
