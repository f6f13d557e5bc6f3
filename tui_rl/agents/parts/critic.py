"""A learnt value: one network or twins, with target networks that follow them slowly."""

import math
from typing import Any, NamedTuple

import numpy as np

from tui_rl.arrays import Flags, Floats, zeros
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.dual import Dual, as_loss
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import require
from tui_rl.nets.architecture import Inputs
from tui_rl.nets.network import Network


class Prediction(NamedTuple):
    """What `Critic.forward` found. It can be learnt from until the critic is next asked."""

    inputs: Floats
    values: Floats
    number: int  # of the critic's pass that made it
    twins: int  # how many of the networks it is from


class Critic(Compiled):
    """Its value is the lower of the twins', which counters each one's overestimates.

    The second twin is told of each call ahead, so that another core can run it beside the first.
    """

    def __init__(
        self, settings: Any, inputs: Inputs, rows: int, twin: bool = False, targets: bool = False
    ) -> None:
        def network(source: Network | None) -> Network:
            return Network(settings, inputs, 1, rows, source, is_twin=twin)

        self.networks = [network(None) for _ in range(1 + twin)]
        self._second = self._second_target = self.networks[-1].early_start()
        self.target_networks, self._has_targets = self.networks, targets
        if targets:
            self.target_networks = [network(source) for source in self.networks]
            self._second_target = self.target_networks[-1].early_start()
        self.diverged = False
        self._passes = 0  # counts its uses, to tell when a `Prediction` is out of date
        self._may_drop_out = bool(getattr(settings, "network", None))  # a user's torch module may
        self._outputs = zeros(len(self.networks), rows)  # by twin
        self._values, self._target_values = (zeros(rows, dtype=np.float64) for _ in range(2))
        self._gradients = zeros(len(self.networks), rows, 1)  # at the outputs
        self._input_gradient = zeros(rows, Inputs.of(inputs).size)

    def initialise(self, rng: Random) -> None:
        for network in self.networks:
            network.initialise(rng)
        self.soft_update(1.0)

    def value(self, inputs: Floats) -> Floats:
        """Valid until the critic is next asked."""
        self._passes += 1
        self._second.forward(inputs)
        for twin in range(len(self.networks)):
            keep_lower(self.networks[twin].predict(inputs), twin, self._values)
        return self._values[: len(inputs)]

    def state_value(self, inputs: Floats, forbidden: Flags) -> float:
        """V(s) for a single row. `RolloutBuffer` asks a critic and a `QNetwork` alike."""
        return self.value(inputs)[0]

    def target_value(self, inputs: Floats) -> Floats:
        self._passes += not self._has_targets
        self._second_target.forward(inputs)
        for twin in range(len(self.networks)):
            keep_lower(self.target_networks[twin].predict(inputs), twin, self._target_values)
        return self._target_values[: len(inputs)]

    def forward(self, inputs: Floats) -> Prediction:
        """The values, to learn from."""
        return self.forward_twins(inputs, len(self.networks))

    def forward_first(self, inputs: Floats) -> Prediction:
        return self.forward_twins(inputs, 1)

    def forward_twins(self, inputs: Floats, twins: int) -> Prediction:
        if self._may_drop_out:  # which the values must not depend on
            for twin in range(twins):
                keep_lower(self.networks[twin].predict(inputs), twin, self._values)
        self._passes += 1
        if twins == 2:
            self._second.forward(inputs)
        for twin in range(twins):
            outputs = self.networks[twin].forward(inputs)
            keep_lower(outputs, 0, self._outputs[twin])
            if not self._may_drop_out:
                keep_lower(outputs, twin, self._values)
        return Prediction(inputs, self._values[: len(inputs)], self._passes, twins)

    def minimise(
        self, loss: Any, prediction: Prediction, targets: Floats, lr: float, max_norm: float
    ) -> float:
        """One step for each twin on the mean of loss(value, target). Return that mean."""
        self.check(prediction)
        rows, total, share = len(targets), 0.0, 1.0 / len(targets)
        for twin in range(prediction.twins):
            for row in range(rows):
                found = as_loss(loss(Dual(self._outputs[twin, row], 1.0), targets[row]))
                self._gradients[twin, row, 0] = share * found.slope
                total += found.value
        if prediction.twins == 2:
            self._second.backward(prediction.inputs, self._gradients[1][:rows], lr, max_norm)
        for twin in range(prediction.twins):
            gradient = self._gradients[twin][:rows]
            norm = self.networks[twin].backward(prediction.inputs, gradient, lr, max_norm)
            self.diverged |= not math.isfinite(norm)
        self._passes += 1
        return total * share / prediction.twins

    def input_gradient(self, prediction: Prediction, slopes: Floats) -> Floats:
        """slope·∂value/∂input, for each row."""
        self.check(prediction)
        rows, total = len(slopes), self._input_gradient[: len(slopes)]
        first, last = self._outputs[0], self._outputs[prediction.twins - 1]
        for twin in range(prediction.twins):
            for row in range(rows):
                lower_twin = 0 if first[row] <= last[row] else 1
                self._gradients[twin, row, 0] = slopes[row] if twin == lower_twin else 0.0
        if prediction.twins == 2:
            self._second.input_gradient(self._gradients[1][:rows])
        for twin in range(prediction.twins):
            add_up(self.networks[twin].input_gradient(self._gradients[twin][:rows]), twin, total)
        return total

    def soft_update(self, tau: float) -> None:
        if self._has_targets:
            self._second_target.soft_update(tau)
            for network in self.target_networks:
                network.soft_update(tau)

    def check(self, prediction: Prediction) -> None:
        if prediction.number != self._passes:
            raise ValueError("the critic has been used since this prediction: call forward again")


@unchecked_kernel
def keep_lower(outputs: Floats, twin: int, values: Floats) -> None:
    """The first twin's outputs replace the values, and the second's can only lower them."""
    require(len(outputs) <= len(values))
    for row in range(len(outputs)):
        values[row] = outputs[row, 0] if twin == 0 else min(outputs[row, 0], values[row])


@unchecked_kernel
def add_up(term: Floats, twin: int, total: Floats) -> None:
    """The first twin's term replaces the total, and the second's is added to it."""
    require(term.shape == total.shape)
    for row in range(len(total)):
        for j in range(total.shape[1]):
            total[row, j] = term[row, j] if twin == 0 else total[row, j] + term[row, j]
