"""What observations and actions can be. Each space keeps its shape and its type."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tui_rl import limits
from tui_rl.errors import InputError


class Discrete:
    """The whole numbers from 0 to `n` − 1."""

    is_constant = True
    shape: tuple[int, ...] = ()
    dtype = np.dtype(np.int64)

    def __init__(self, n: int) -> None:
        if not 1 <= n <= limits.FINITE_STATES:
            raise InputError(f"A Discrete space has 1 to {limits.FINITE_STATES:,} values.", "env")
        self.n = self.count = int(n)

    def element(self, numbers: Any) -> Any:
        return int(np.ravel(numbers)[0])

    def __repr__(self) -> str:
        return f"Discrete({self.n})"


class Box:
    """Arrays between two bounds. `count` is how many there are, if that is few enough to number.

    `usual` is a narrower Box in which nearly all of them lie, for tile coding to cover.
    """

    is_constant = True

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        shape: tuple[int, ...] | None = None,
        dtype: DTypeLike = np.float32,
        count: int = 0,
        usual: "Box | None" = None,
    ) -> None:
        self.shape = np.broadcast(low, high, np.empty(1)).shape if shape is None else tuple(shape)
        self.low: Any = np.broadcast_to(low, self.shape).astype(float)
        self.high: Any = np.broadcast_to(high, self.shape).astype(float)
        self.dtype, self.count, self.usual = np.dtype(dtype), count, usual

    def element(self, numbers: Any) -> Any:
        return np.array(numbers, self.dtype).reshape(self.shape)

    def __repr__(self) -> str:
        return f"Box({self.low.min():g}, {self.high.max():g}, {self.shape}, {self.dtype})"


class Heads:
    """An action of several whole numbers, each from 0 to its own size − 1."""

    is_constant = True
    count = 0

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.sizes = sizes

    def __repr__(self) -> str:
        return f"Heads{self.sizes}"


Space = Discrete | Box
