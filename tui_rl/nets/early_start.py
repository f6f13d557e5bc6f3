"""Telling a network of its next call, so that a second core can start on it."""

from typing import Any

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, link

FORWARD, BACKWARD, INPUT_GRADIENT, SOFT_UPDATE = range(4)


class Unshared(Compiled):
    """In place of a `SharedTwin`, for a network that is too small to give to a second core."""

    def begin(self, work: int, inputs: Floats, gradient: Floats, rate: float, norm: float) -> None:
        pass


class EarlyStart(Compiled):
    """After each of these, the network's next call must be the same one, with the same values."""

    def __init__(self, shared_twin: Any = None) -> None:
        self._unused = matrix = zeros(1, 1)
        self._begin = link((shared_twin or Unshared()).begin, 0, matrix, matrix, 0.0, 0.0)

    def forward(self, inputs: Floats) -> None:
        """Or `predict`."""
        self._begin(FORWARD, inputs, self._unused, 0.0, 0.0)

    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> None:
        self._begin(BACKWARD, inputs, gradient, lr, max_norm)

    def input_gradient(self, gradient: Floats) -> None:
        self._begin(INPUT_GRADIENT, self._unused, gradient, 0.0, 0.0)

    def soft_update(self, tau: float) -> None:
        self._begin(SOFT_UPDATE, self._unused, self._unused, tau, 0.0)
