"""Reads rows of logits that a user's own runtime has saved as an .npy file."""

from pathlib import Path

import numpy as np

from tokmote.device.rows import Row
from tokmote.support.errors import InputError
from tokmote.support.files import reading


def read_rows(
    path: Path, dtype: str | None, scale: float | None, zero_point: int | None
) -> list[Row]:
    """Return the file's rows, one for each step. Dimensions of size 1 are dropped."""
    with reading(path):
        try:
            array = np.atleast_2d(np.lib.format.open_memmap(path, mode="r").squeeze())
        except Exception as error:  # a damaged header can fail in many ways
            if isinstance(error, OSError):
                raise
            raise InputError(
                f"{path} is not an array of numbers ({error!s:.100}). Write it with numpy.save()."
            ) from None
    if array.ndim > 2 or array.size == 0:
        raise InputError(f"{path} has shape {array.shape}. Save it as (steps, logits).")
    rows = [Row.of(row, dtype, scale, zero_point) for row in array]
    for number, row in enumerate(rows, start=1):
        if not (row.logits < np.inf).all():
            raise InputError(f"Row {number} of {path} holds NaN or +infinity. Check your runtime.")
    return rows
