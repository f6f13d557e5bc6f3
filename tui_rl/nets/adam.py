"""Adam (Kingma and Ba, 2015), with torch's defaults."""

import math

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, vector_kernel
from tui_rl.maths.vectors import NEGLIGIBLE, WEIGHT_LIMIT, require

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
single = np.float32  # a float64 in the loop would halve its speed


class Adam(Compiled):
    def __init__(self, size: int) -> None:
        self.mean = zeros(size)
        self.square = zeros(size)
        self.updates = 0

    @vector_kernel
    def step(self, weights: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        """Descend the gradient, clipped to `max_norm`. Return its norm, or inf on divergence."""
        require(len(weights) == len(gradient) == len(self.mean))
        squares = single(0.0)
        for i in range(len(gradient)):
            squares += gradient[i] * gradient[i]
        norm = math.sqrt(squares)
        clip = single(min(1.0, max_norm / (norm + 1e-6)))

        self.updates += 1
        rate = single(lr / (1.0 - BETA_1 ** float(self.updates)))
        unbias = single(1.0 / math.sqrt(1.0 - BETA_2 ** float(self.updates)))
        means, squared, diverged = self.mean, self.square, False
        for i in range(len(weights)):
            g = gradient[i] * clip
            mean = means[i] + single(1.0 - BETA_1) * (g - means[i])
            square = single(BETA_2) * squared[i] + single(1.0 - BETA_2) * g * g
            means[i] = mean if abs(mean) > single(NEGLIGIBLE) else single(0.0)
            squared[i] = square if square > single(NEGLIGIBLE) else single(0.0)
            weight = weights[i] - rate * mean / (np.sqrt(square) * unbias + single(EPSILON))
            weights[i] = weight
            diverged |= not abs(weight) <= single(WEIGHT_LIMIT)
        return math.inf if diverged else norm
