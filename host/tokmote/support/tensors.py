"""Takes PyTorch's tensors where arrays and numbers go. Only the caller imports PyTorch."""

import sys
from typing import Any


def _is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_number(value: Any) -> Any:
    """Return the number in a tensor that holds only one, and any other value as it is."""
    return value.item() if _is_tensor(value) and value.numel() == 1 else value


def as_list(value: Any) -> Any:
    """Return a tensor as a list, without the dimension of a batch of one. Leave other values."""
    if not _is_tensor(value):
        return value
    return (value[0] if value.ndim == 2 and len(value) == 1 else value).tolist()


def as_row(value: Any, dtype: object) -> tuple[Any, object]:
    """Return a row that numpy can read, and its `dtype`.

    numpy has no bfloat16, so such a row is returned as its 16-bit patterns.
    """
    if not _is_tensor(value):
        return value, dtype
    torch, tensor = sys.modules["torch"], value.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16), dtype or "bfloat16"
    return tensor, dtype
