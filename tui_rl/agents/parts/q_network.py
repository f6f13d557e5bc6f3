"""Q(s, ·) for discrete actions, with a target network if it has `targets`."""

import math
from typing import Any

from tui_rl.agents.parts.exploration import best_action
from tui_rl.arrays import Flags, Floats, zeros
from tui_rl.jit import Compiled
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.random import Random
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
        self._gradient = zeros(rows, actions)

    def initialise(self, rng: Random) -> None:
        self.network.initialise(rng)
        self.soft_update(1.0)

    def values(self, inputs: Floats) -> Floats:
        """By row and action, valid until the next call."""
        return self.network.predict(inputs)

    def state_value(self, inputs: Floats, forbidden: Flags) -> float:
        """max Q(s, ·) for a single row, over the actions that are allowed."""
        q = self.values(inputs)[0]
        return q[best_action(q, forbidden)]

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
