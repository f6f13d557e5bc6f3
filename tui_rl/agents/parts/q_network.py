"""Q(s, ·) for discrete actions, with a target network if it has `targets`."""

import math
from typing import Any

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import argmax
from tui_rl.nets.architecture import Inputs
from tui_rl.nets.network import Network


class QNetwork(Compiled):
    def __init__(
        self, settings: Any, inputs: Inputs, actions: int, rows: int, targets: bool = True
    ) -> None:
        self.network = self.target_network = Network(settings, inputs, actions, rows)
        if targets:
            self.target_network = Network(settings, inputs, actions, rows, self.network)
        self.diverged = False
        self._gradient, self._best = zeros(rows, actions), zeros(rows, dtype=float)

    def initialise(self, rng: Random) -> None:
        self.network.initialise(rng)
        self.soft_update(1.0)

    def values(self, inputs: Floats) -> Floats:
        """By row and action, valid until the next call."""
        return self.network.predict(inputs)

    def value(self, inputs: Floats) -> Floats:
        """max Q(s, ·) for each row, valid until the next call."""
        q = self.values(inputs)
        for row in range(len(q)):
            self._best[row] = q[row, argmax(q[row])]
        return self._best[: len(q)]

    def target_values(self, inputs: Floats) -> Floats:
        return self.target_network.predict(inputs)

    def minimise(
        self,
        loss: Any,
        inputs: Floats,
        actions: Floats,
        targets: Floats,
        lr: float,
        max_norm: float,
    ) -> tuple[float, float]:
        """One step on the mean of loss(Q(s, a), target). Return it, and the gradient's norm."""
        if not len(inputs) == len(actions) == len(targets):
            raise ValueError("there must be an action and a target for each row of the inputs")
        q, gradient = self.network.forward(inputs), self._gradient[: len(targets)]
        total, share = 0.0, 1.0 / len(targets)
        for row in range(len(targets)):
            taken = int(actions[row, 0])
            found = as_loss(loss(Dual(q[row, taken], 1.0), targets[row]))
            for action in range(gradient.shape[1]):
                gradient[row, action] = share * found.slope if action == taken else 0.0
            total += found.value
        norm = self.network.backward(inputs, gradient, lr, max_norm)
        self.diverged |= not math.isfinite(norm)
        return share * total, norm

    def soft_update(self, tau: float) -> None:
        self.target_network.soft_update(tau)
