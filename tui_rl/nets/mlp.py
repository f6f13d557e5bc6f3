"""The compiled multi-layer perceptron. `Network` describes its methods."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel, link, vector_kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy
from tui_rl.nets.adam import Adam
from tui_rl.nets.matmul import GATED, LANES, PLAIN, RELU, multiply, multiply_row
from tui_rl.nets.tanh import apply_tanh, apply_tanh_slope


def padded(width: int) -> int:
    """Padding units have zero weights in and out, so they never learn and change nothing."""
    return -(-width // LANES) * LANES


class Products(Compiled):
    """`multiply` as a method, so that it can be linked: it is slow to compile, and used often."""

    @kernel
    def multiply(
        self, a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int
    ) -> None:
        multiply(a, b, c, bias, gate, finish)


class Layer(Compiled):
    """outputs = activation(inputs·weights + bias), for up to `rows` inputs at once."""

    def __init__(
        self, inputs: int, units: int, rows: int, activation: str, weights: Floats, gradient: Floats
    ) -> None:
        self.units = units
        self.finish = RELU if activation == "relu" else PLAIN
        self.tanh = activation == "tanh"
        self.weights, self.bias = weights[:-1], weights[-1]
        self.weight_gradient, self.bias_gradient = gradient[:-1], gradient[-1:]
        self.transposed = zeros(units, padded(inputs))
        self.outputs = zeros(rows, padded(units))
        self.deltas = zeros(rows, padded(units))  # the loss's gradient before the activation
        self.flat_outputs, self.flat_deltas = self.outputs.ravel(), self.deltas.ravel()

    @kernel
    def start(self, rng: Random) -> None:
        """Uniform in ±1/√fan_in, as torch's Linear is."""
        bound = 1.0 / math.sqrt(len(self.weights))
        for j in range(self.units):
            for i in range(len(self.weights)):
                self.weights[i, j] = rng.between(-bound, bound)
            self.bias[j] = rng.between(-bound, bound)

    @kernel
    def transpose(self) -> Floats:
        weights, transposed = self.weights, self.transposed
        for first in range(0, len(weights), LANES):  # in strips that stay in the cache
            for j in range(self.units):
                for i in range(np.uint64(first), np.uint64(min(first + LANES, len(weights)))):
                    transposed[j, i] = weights[i, j]
        return transposed


class Mlp(Compiled):
    def __init__(
        self, sizes: list[int], activation: str, rows: int, leader: "Mlp | None" = None
    ) -> None:
        shapes = [(inputs + 1, padded(units)) for inputs, units in pairwise(sizes)]
        ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
        self.weights = zeros(ends[-1])  # every layer's, so that Adam is one loop
        self.best_weights = zeros(ends[-1])
        self.optimiser = Adam(ends[-1])
        self._gradient = zeros(ends[-1])
        self._leader = (leader or self).weights
        self._layers = [
            Layer(
                sizes[i],
                sizes[i + 1],
                rows,
                activation if i < len(shapes) - 1 else "none",
                self.weights[start:end].reshape(shapes[i]),
                self._gradient[start:end].reshape(shapes[i]),
            )
            for i, (start, end) in enumerate(pairwise([0, *ends]))
        ]
        self._input_gradient = zeros(rows, padded(sizes[0]))
        self._no_bias = zeros(padded(max(sizes)))
        self._ones = np.ones((1, rows), np.float32)
        matrix, row = zeros(2, 4), zeros(1)
        self._multiply = link(
            Products().multiply, matrix[:, :2], matrix, matrix, row, matrix, PLAIN
        )

    @kernel
    def start(self, rng: Random) -> None:
        for layer in self._layers:
            layer.start(rng)
        self.optimiser.start()

    @kernel
    def forward(self, inputs: Floats) -> Floats:
        rows = len(inputs)
        if rows > len(self._input_gradient) or inputs.shape[1] != len(self._layers[0].weights):
            raise ValueError("the inputs do not fit this network")
        x = inputs
        for layer in self._layers:
            y = layer.outputs
            if rows == 1:
                multiply_row(x, 0, layer.weights, y, layer.bias, layer.finish)
            else:
                self._multiply(x[:rows], layer.weights, y, layer.bias, y, layer.finish)
            if layer.tanh:
                apply_tanh(layer.flat_outputs, rows * y.shape[1])
            x = y
        return x[:rows, : self._layers[-1].units]

    @kernel
    def propagate(self, gradient: Floats) -> None:
        """Fill every layer's deltas, from the last to the first."""
        rows, last = len(gradient), self._layers[-1]
        if rows > len(last.deltas) or gradient.shape[1] != last.units:
            raise ValueError("the gradient does not fit this network")
        for i in range(rows):
            for j in range(last.units):
                last.deltas[i, j] = gradient[i, j]
        for depth in range(len(self._layers) - 1, 0, -1):
            layer, below = self._layers[depth], self._layers[depth - 1]
            gate = GATED if below.finish == RELU else PLAIN
            self._multiply(
                layer.deltas[:rows],
                layer.transpose(),
                below.deltas,
                self._no_bias,
                below.outputs,
                gate,
            )
            if below.tanh:
                apply_tanh_slope(
                    below.flat_outputs, below.flat_deltas, rows * below.deltas.shape[1]
                )

    @kernel
    def descend(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        self.propagate(gradient)
        x = inputs
        for layer in self._layers:
            deltas = layer.deltas[: len(gradient)]
            used = x.T[: len(layer.weights)]
            self._multiply(used, deltas, layer.weight_gradient, self._no_bias, deltas, PLAIN)
            self._multiply(self._ones, deltas, layer.bias_gradient, self._no_bias, deltas, PLAIN)
            x = layer.outputs
        return self.optimiser.step(self.weights, self._gradient, lr, max_norm)

    @kernel
    def input_gradient(self, gradient: Floats) -> Floats:
        self.propagate(gradient)
        first, result = self._layers[0], self._input_gradient
        deltas = first.deltas[: len(gradient)]
        self._multiply(deltas, first.transpose(), result, self._no_bias, result, PLAIN)
        return result[: len(gradient), : len(first.weights)]

    @vector_kernel
    def follow(self, tau: float) -> None:
        weights, leader = self.weights, self._leader
        keep, take = np.float32(1.0 - tau), np.float32(tau)
        for i in range(len(weights)):
            weights[i] = keep * weights[i] + take * leader[i]

    @kernel
    def keep_best(self) -> None:
        copy(self.weights, self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        """The weights, named as in a torch Sequential of Linear layers and activations."""
        state = {}
        for depth, layer in enumerate(self._layers):
            state[f"{2 * depth}.weight"] = layer.weights[:, : layer.units].T.copy()
            state[f"{2 * depth}.bias"] = layer.bias[: layer.units].copy()
        return state
