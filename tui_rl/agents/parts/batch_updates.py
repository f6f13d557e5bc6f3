"""Batch updating (§6.3), in closed form."""

import numpy as np

from tui_rl import limits
from tui_rl.agents.parts.features import Features
from tui_rl.arrays import Floats, zeros
from tui_rl.errors import InputError
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.linear import FeatureVector, add, place
from tui_rl.maths.vectors import require

RIDGE = 1e-9  # so that a weight of which the batch says nothing stays as it is


def check_batch(size: int) -> None:
    if size > limits.BATCH_FEATURES:
        raise InputError(
            f"A batch method takes up to {limits.BATCH_FEATURES:,} features, not {size:,}.",
            "features",
        )


class BatchUpdates(Compiled):
    """The sum of all updates so far, Σ (R + γ·wᵀx′ − wᵀx)·x, which is b − Aw.

    Replaying them with a small step size leads to where that sum is 0. With γ = 0, R is a target.
    """

    def __init__(self, features: Features) -> None:
        check_batch(size := features.size)
        self.a, self.b = zeros(size, size, dtype=np.float64), np.zeros(size)
        self._system = zeros(size, size + 1, dtype=np.float64)

    def add(self, x: FeatureVector, reward: float, gamma: float, next_x: FeatureVector) -> None:
        add(self.b, x, reward, np.inf)
        for k in range(len(x.features)):
            add(self.a[place(x, k)], x, x.amounts[k], np.inf)
            add(self.a[place(x, k)], next_x, -gamma * x.amounts[k], np.inf)

    @unchecked_kernel
    def converge(self, w: Floats, limit: float) -> bool:
        """Move `w` there. Return whether a weight has passed ±`limit`."""
        system, size, too_large = self._system, len(self.b), False
        require(len(w) >= size)
        for i in range(size):
            system[i, size] = self.b[i]
            for j in range(size):
                system[i, j] = self.a[i, j] + RIDGE * (i == j)
                system[i, size] -= self.a[i, j] * w[j]
        _solve(system)
        for i in range(size):
            w[i] += system[i, size]
            too_large |= not abs(w[i]) <= limit
        return too_large


@unchecked_kernel
def _solve(system: Floats) -> None:
    """Gaussian elimination, which leaves the solution in the last column. It skips the zeros that
    fill most of a table's matrix."""
    size = len(system)
    for i in range(size):
        pivot = i
        for row in range(i + 1, size):
            pivot = row if abs(system[row, i]) > abs(system[pivot, i]) else pivot
        for j in range(i, size + 1):
            system[i, j], system[pivot, j] = system[pivot, j], system[i, j]
        for row in range(i + 1, size):
            if system[row, i] != 0.0:
                factor = system[row, i] / system[i, i]
                for j in range(i, size + 1):
                    system[row, j] -= factor * system[i, j]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            system[i, size] -= system[i, j] * system[j, size]
        system[i, size] /= system[i, i]
