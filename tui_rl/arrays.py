"""Names for the array types that annotations use, and allocation within the limits."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tui_rl import limits
from tui_rl.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

CACHE_LINE = 64


def zeros(
    *shape: int, dtype: DTypeLike = np.float32, limit: int = limits.ARRAY_BYTES
) -> NDArray[Any]:
    """Zeros on cache lines of their own. The system lends each page only when it is written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > limit:
        raise InputError(
            f"These settings need a buffer of {size / 2**30:.1f} GiB; the limit is "
            f"{limit // 2**30} GiB. Use a smaller network, batch or time limit."
        )
    memory = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def address_of(array: NDArray[Any]) -> int:
    return array.__array_interface__["data"][0]
