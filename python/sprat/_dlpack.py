"""Other libraries' tensors, as NumPy arrays over the same memory."""

import sys
from typing import Any

import numpy as np

from sprat._element_types import dtype_named


def shared(value: Any) -> Any:
    """Anything that is no such tensor stays as it is."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        # DLPack takes no gradient and no pending negation, and NumPy's has no bfloat16.
        value = value.detach().resolve_neg()
        if value.dtype == torch.bfloat16:
            return np.from_dlpack(value.view(torch.int16)).view(dtype_named("bfloat16"))
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError):
        if not hasattr(value, "__array__"):
            raise
        return value  # On another device, from which it may know how to copy itself.
