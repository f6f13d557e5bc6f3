"""A learnt value: one network or twins, each with a slowly moving copy to take targets from."""

import math

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import add_columns, fill
from tui_rl.nets.network import Network
from tui_rl.settings import Settings


class Critic(Compiled):
    def __init__(
        self, settings: Settings, inputs: int, rows: int, twin: bool = False, tau: float = 1.0
    ) -> None:
        self.tau = tau
        count = 2 if twin else 1
        self.networks = [Network(settings, inputs, 1, rows) for _ in range(count)]
        self.copies = self.networks
        if tau < 1:
            self.copies = [Network(settings, inputs, 1, rows, leader) for leader in self.networks]
        self.loss = math.nan  # the mean squared error at the latest `fit`
        self._estimates = Estimates(count, rows)
        self._copy_estimates = Estimates(count, rows)
        self._gradient = zeros(rows, 1)

    @kernel
    def start(self, rng: Random) -> None:
        for network in self.networks:
            network.start(rng)
        self.move_copies(1.0)

    @kernel
    def value(self, inputs: Floats) -> Floats:
        """The lower of the twins' estimates, which counters each one's overestimates."""
        for twin in range(len(self.networks)):
            lowest = self._estimates.note(twin, self.networks[twin].forward(inputs))
        return lowest

    @kernel
    def copy_value(self, inputs: Floats) -> Floats:
        for twin in range(len(self.copies)):
            lowest = self._copy_estimates.note(twin, self.copies[twin].forward(inputs))
        return lowest

    @kernel
    def fit(self, inputs: Floats, targets: Floats, lr: float, max_norm: float) -> bool:
        """After `value`: one step on the mean squared error. Return whether it diverged."""
        rows, squares, diverged = len(targets), 0.0, False
        gradient = self._gradient[:rows]
        for twin in range(len(self.networks)):
            squares += self._estimates.differentiate_error(twin, targets, gradient)
            norm = self.networks[twin].descend(inputs, gradient, lr, max_norm)
            diverged |= not math.isfinite(norm)
        self.loss = squares / (rows * len(self.networks))
        self.move_copies(self.tau)
        return diverged

    @kernel
    def move_copies(self, tau: float) -> None:
        if self.tau < 1:
            for copy in self.copies:
                copy.follow(tau)

    @kernel
    def input_gradient(self, weight: float, first_input: int, out: Floats) -> None:
        """After `value`: fill `out` with weight·∂value/∂input, from `first_input` on."""
        gradient = self._gradient[: len(out)]
        fill(out.ravel(), 0.0)
        for twin in range(len(self.networks)):
            self._estimates.differentiate_lowest(twin, weight, gradient)
            add_columns(self.networks[twin].input_gradient(gradient), first_input, out)


class Estimates(Compiled):
    """Each twin's outputs for the latest inputs."""

    def __init__(self, twins: int, rows: int) -> None:
        self.each = zeros(twins, rows)
        self.least = zeros(rows, dtype=np.float64)

    @kernel
    def note(self, twin: int, outputs: Floats) -> Floats:
        """Keep a twin's outputs. Return the lowest so far."""
        for row in range(len(outputs)):
            self.each[twin, row] = value = outputs[row, 0]
            self.least[row] = value if twin == 0 else min(value, self.least[row])
        return self.least[: len(outputs)]

    @kernel
    def differentiate_error(self, twin: int, targets: Floats, gradient: Floats) -> float:
        """Fill in the gradient of the mean squared error. Return the sum of squares."""
        squares, scale = 0.0, 2.0 / len(targets)
        for row in range(len(targets)):
            error = self.each[twin, row] - targets[row]
            gradient[row, 0] = scale * error
            squares += error * error
        return squares

    @kernel
    def differentiate_lowest(self, twin: int, weight: float, gradient: Floats) -> None:
        for row in range(len(gradient)):
            lowest_twin = 0 if self.each[0, row] == self.least[row] else 1
            gradient[row, 0] = weight if twin == lowest_twin else 0.0
