"""The compiled multi-layer perceptron. `Network` describes its methods.

Hidden layers are padded to whole vectors. A padding unit has zero weights in and out, so it never
learns and changes nothing.
"""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel, link, unchecked_kernel, vector_kernel
from tui_rl.jit.intrinsics import borrowed
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy
from tui_rl.nets.adam import Adam
from tui_rl.nets.matmul import Products, multiply_first_row, multiply_transposed, padded, transpose
from tui_rl.nets.simd import GATED, PLAIN, RELU
from tui_rl.nets.tanh import apply_tanh, apply_tanh_slope


class Layer(Compiled):
    """outputs = activation(inputs·weights + bias). The last row of a `block` is the bias."""

    def __init__(self, inputs: int, units: int, rows: int, block: Floats, gradient: Floats) -> None:
        self.inputs, self.units = inputs, units
        self.weights, self.bias = block[:inputs], block[-1]
        self.weight_gradient, self.bias_gradient = gradient[:inputs], gradient[-1:]
        self.padded_weights, self.transposed = block[:-1], zeros(padded(units), len(block) - 1)
        self.outputs = zeros(rows, padded(units))
        self.deltas = zeros(rows, padded(units))  # the loss's gradient before the activation
        self.flat_outputs, self.flat_deltas = self.outputs.ravel(), self.deltas.ravel()


class Head(Compiled):
    """The output layer. It has few units, so each one's weights are a row, not a column."""

    def __init__(self, inputs: int, units: int, rows: int, block: Floats, gradient: Floats) -> None:
        self.inputs, self.units = inputs, units
        self.weights, self.bias = block[:units], block[units:].ravel()
        self.weight_gradient, self.bias_gradient = gradient[:units], gradient[units:].ravel()
        self.outputs = zeros(rows, units)


@kernel
def draw_weights(by_unit: Floats, bias: Floats, inputs: int, units: int, rng: Random) -> None:
    """Uniform in ±1/√fan_in, as torch's Linear is."""
    bound = 1.0 / math.sqrt(inputs)
    for unit in range(units):
        for i in range(inputs):
            by_unit[unit, i] = rng.between(-bound, bound)
        bias[unit] = rng.between(-bound, bound)


class Mlp(Compiled):
    def __init__(
        self, sizes: list[int], activation: str, rows: int, source: "Mlp | None" = None
    ) -> None:
        inputs, *hidden, outputs = sizes
        widths = [inputs, *map(padded, hidden)]
        shapes = [(fan_in + 1, units) for fan_in, units in pairwise(widths)]
        shapes.append((outputs + math.ceil(outputs / widths[-1]), widths[-1]))
        ends = list(accumulate(map(math.prod, shapes), initial=0))

        self.weights = zeros(ends[-1])  # every layer's, so that Adam is one loop
        self.best_weights = zeros(ends[-1])
        self.optimiser = Adam(ends[-1])
        self._gradient = zeros(ends[-1])
        self._source = (source or self).weights  # what a target network moves towards
        parts = [
            (
                fan_in,
                units,
                rows,
                self.weights[start:end].reshape(shape),
                self._gradient[start:end].reshape(shape),
            )
            for (fan_in, units), (start, end), shape in zip(
                pairwise(sizes), pairwise(ends), shapes, strict=True
            )
        ]
        self._layers, self._head = [Layer(*part) for part in parts[:-1]], Head(*parts[-1])
        self._tanh = activation == "tanh"
        self._input_gradient = zeros(rows, inputs)
        self._no_bias, self._ones = zeros(max(widths)), np.ones((1, rows), np.float32)
        matrix, row = zeros(2, 4), zeros(1)
        self._multiply = link(
            Products().multiply, matrix[:, :2], matrix, matrix, row, matrix, PLAIN
        )

    @kernel
    def initialise(self, rng: Random) -> None:
        for layer in self._layers:
            draw_weights(layer.weights.T, layer.bias, layer.inputs, layer.units, rng)
        draw_weights(self._head.weights, self._head.bias, self._head.inputs, self._head.units, rng)

    @unchecked_kernel
    def forward(self, inputs: Floats) -> Floats:
        rows, head, finish = len(inputs), self._head, PLAIN if self._tanh else RELU
        if rows > len(head.outputs) or inputs.shape[1] != self._layers[0].inputs:
            raise ValueError("the inputs do not fit this network's `rows` and `inputs`")
        x = borrowed(inputs)
        for layer in self._layers:
            y = layer.outputs
            if rows == 1:
                multiply_first_row(x, layer.weights, y, layer.bias, finish)
            else:
                self._multiply(x[:rows], layer.weights, y, layer.bias, y, finish)
            if self._tanh:
                apply_tanh(layer.flat_outputs, rows * y.shape[1])
            x = y
        outputs = head.outputs[:rows]
        multiply_transposed(x, head.weights, outputs, head.bias)
        return outputs

    @unchecked_kernel
    def propagate(self, gradient: Floats) -> None:
        """Fill every hidden layer's deltas, from the last to the first."""
        rows, gate = len(gradient), PLAIN if self._tanh else GATED
        if rows > len(self._head.outputs) or gradient.shape[1] != self._head.units:
            raise ValueError("the gradient does not fit this network")
        above, weights = borrowed(gradient), self._head.weights
        for depth in range(len(self._layers) - 1, -1, -1):
            layer = self._layers[depth]
            self._multiply(above[:rows], weights, layer.deltas, self._no_bias, layer.outputs, gate)
            if self._tanh:
                apply_tanh_slope(
                    layer.flat_outputs, layer.flat_deltas, rows * layer.deltas.shape[1]
                )
            if depth:
                transpose(layer.padded_weights, layer.transposed)
                above, weights = layer.deltas, layer.transposed[: layer.units]

    @vector_kernel
    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        if len(inputs) < len(gradient) or inputs.shape[1] != self._layers[0].inputs:
            raise ValueError("the inputs do not fit this network")
        if self.optimiser.updates == 0 and self._head.weights[0, 0] == 0.0:
            raise ValueError("this network has no weights: call initialise(self.rng) in start")
        self.propagate(gradient)
        x, head, rows, no_bias = borrowed(inputs), self._head, len(gradient), self._no_bias
        for layer in self._layers:
            deltas = layer.deltas[:rows]
            self._multiply(x.T[: layer.inputs], deltas, layer.weight_gradient, no_bias, x, PLAIN)
            self._multiply(self._ones, deltas, layer.bias_gradient, no_bias, x, PLAIN)
            x = layer.outputs
        self._multiply(borrowed(gradient).T, x[:rows], head.weight_gradient, no_bias, x, PLAIN)
        for unit in range(head.units):
            total = np.float32(0.0)
            for row in range(rows):
                total += gradient[row, unit]
            head.bias_gradient[unit] = total
        return self.optimiser.step(self.weights, self._gradient, lr, max_norm)

    @unchecked_kernel
    def input_gradient(self, gradient: Floats) -> Floats:
        self.propagate(gradient)
        first, result = self._layers[0], self._input_gradient[: len(gradient)]
        multiply_transposed(first.deltas, first.weights, result, self._no_bias)
        return result

    @vector_kernel
    def soft_update(self, tau: float) -> None:
        weights, source = self.weights, self._source
        keep, take = np.float32(1.0 - tau), np.float32(tau)
        for i in range(len(weights)):
            weights[i] = keep * weights[i] + take * source[i]

    @kernel
    def keep_best(self) -> None:
        copy(self.weights, self.best_weights)

    predict = forward  # it keeps what `backward` needs at no cost

    def state_dict(self) -> dict[str, Any]:
        """The weights, named as in a torch Sequential of Linear layers and activations."""
        state = {}
        layers: list[Layer | Head] = [*self._layers, self._head]
        for depth, layer in enumerate(layers):
            by_unit = layer.weights if layer is self._head else layer.weights.T
            state[f"{2 * depth}.weight"] = by_unit[: layer.units, : layer.inputs].copy()
            state[f"{2 * depth}.bias"] = layer.bias[: layer.units].copy()
        return state
