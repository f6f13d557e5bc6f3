"""The compiled network's layers: where their weights lie, and how they start.

A layer's units are padded to whole vectors. A padding unit has zero weights in and out, so it
never learns and changes nothing. `columns` are the places of the real ones, in torch's order.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled, kernel, vector_kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy
from tui_rl.nets.architecture import Architecture
from tui_rl.nets.matmul import padded
from tui_rl.nets.simd import GATED, PLAIN, RELU
from tui_rl.nets.tanh import apply_tanh, apply_tanh_slope

Take = Callable[..., tuple[Floats, Floats]]  # from a shape, to a block of weights and its gradient
NORM_EPSILON = np.float32(1e-5)  # torch's
single = np.float32


class Activation(Compiled):
    """A hidden layer's outputs. Its matrix products apply a ReLU, with `finish` and `gate`."""

    def __init__(self, plan: Architecture, rows: int, width: int, columns: Ints, take: Take):
        self.tanh = plan.activation == "tanh"
        self.finish, self.gate = (PLAIN, PLAIN) if self.tanh else (RELU, GATED)
        self.outputs = zeros(rows, width)
        self.deltas = zeros(rows, width)  # the loss's gradient before the activation
        self.flat_outputs, self.flat_deltas = self.outputs.ravel(), self.deltas.ravel()

    def initialise(self) -> None:
        pass

    def forward(self, rows: int) -> None:
        if self.tanh:
            apply_tanh(self.flat_outputs, rows * self.outputs.shape[1])

    def backward(self, rows: int) -> None:
        if self.tanh:
            apply_tanh_slope(self.flat_outputs, self.flat_deltas, rows * self.deltas.shape[1])

    def arrays(self) -> list[Any]:
        return []


class LayerNorm(Activation):
    """activation(gain·x̂ + bias), where each row of x̂ is standardised (Ba et al., 2016)."""

    def __init__(self, plan: Architecture, rows: int, width: int, columns: Ints, take: Take):
        super().__init__(plan, rows, width, columns, take)
        self.finish, self.floor = PLAIN, -math.inf if self.tanh else 0.0
        (self.gain, self.bias), (self.gain_gradient, self.bias_gradient) = take(2, width)
        self.columns, self.is_real = columns, zeros(width)
        self.is_real[columns] = 1.0
        self.standardised, self.scales = zeros(rows, width), zeros(rows)  # x̂, and 1/σ

    def initialise(self) -> None:
        copy(self.is_real, self.gain)
        for j in range(len(self.bias)):
            self.bias[j] = 0.0

    @vector_kernel
    def forward(self, rows: int) -> None:
        is_real, share, floor = self.is_real, single(1.0 / self.columns.size), single(self.floor)
        for row in range(rows):
            x, standardised = self.outputs[row], self.standardised[row]
            mean, variance = single(0.0), single(0.0)
            for j in range(len(x)):
                mean += x[j]
            mean *= share
            for j in range(len(x)):
                variance += is_real[j] * (x[j] - mean) * (x[j] - mean)
            self.scales[row] = scale = single(1.0) / np.sqrt(variance * share + NORM_EPSILON)
            for j in range(len(x)):
                standardised[j] = unit = is_real[j] * (x[j] - mean) * scale
                y = self.gain[j] * unit + self.bias[j]
                x[j] = floor if y <= floor else y
        Activation.forward(self, rows)

    @vector_kernel
    def backward(self, rows: int) -> None:
        """With g the gradient at x̂, that at x is (g − mean(g) − x̂·mean(g·x̂))/σ."""
        Activation.backward(self, rows)
        is_real, gain, share = self.is_real, self.gain, single(1.0 / self.columns.size)
        for j in range(len(gain)):
            self.gain_gradient[j] = self.bias_gradient[j] = 0.0
        for row in range(rows):
            deltas, standardised, scale = self.deltas[row], self.standardised[row], self.scales[row]
            mean, along = single(0.0), single(0.0)
            for j in range(len(gain)):
                mean += deltas[j] * gain[j]
                along += deltas[j] * gain[j] * standardised[j]
            for j in range(len(gain)):
                self.gain_gradient[j] += deltas[j] * standardised[j]
                self.bias_gradient[j] += deltas[j] * is_real[j]
            mean, along = mean * share, along * share
            for j in range(len(gain)):
                deltas[j] = scale * (
                    deltas[j] * gain[j] - is_real[j] * mean - standardised[j] * along
                )

    def arrays(self) -> list[Any]:
        return [self.gain[self.columns], self.bias[self.columns]]


def activation_for(plan: Architecture, rows: int, width: int, columns: Ints, take: Take) -> Any:
    return (LayerNorm if plan.layer_norm else Activation)(plan, rows, width, columns, take)


class Weighted(Compiled):
    """What every layer does with its weights, of which `by_unit` gives a row for each unit."""

    columns: Ints  # of its inputs
    units: int
    weights: Floats
    bias: Floats

    def by_unit(self) -> Floats:
        return self.weights.T

    def initialise(self, rng: Random) -> None:
        """Uniform in ±1/√fan_in, as torch's layers are."""
        weights, bound = self.by_unit(), 1.0 / math.sqrt(len(self.columns))
        for unit in range(self.units):
            for i in self.columns:
                weights[unit, i] = rng.between(-bound, bound)
            self.bias[unit] = rng.between(-bound, bound)

    def make_orthogonal(self, gain: float) -> None:
        """Whichever are fewer, its rows or its columns, become orthogonal (Saxe et al., 2014)."""
        weights = self.by_unit()[: self.units]
        if self.units <= len(self.columns):
            gram_schmidt(weights, gain)
        else:
            gram_schmidt(weights.T, gain)
        for unit in range(self.units):
            self.bias[unit] = 0.0

    def arrays(self) -> list[Any]:
        """As torch keeps them."""
        return [self.by_unit()[: self.units, self.columns], self.bias[: self.units].copy()]


@kernel
def gram_schmidt(matrix: Floats, length: float) -> None:
    """Rows of zeros, which are padding, stay so."""
    rows = np.empty(matrix.shape)  # contiguous, and precise enough for rows that are nearly alike
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            rows[i, j] = matrix[i, j]
        for earlier in range(i):
            subtract_projection(rows[i], rows[earlier])
        scale = 1.0 / max(math.sqrt(dot(rows[i], rows[i])), 1e-300)
        for j in range(matrix.shape[1]):
            rows[i, j] *= scale
            matrix[i, j] = length * rows[i, j]


@vector_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(min(len(a), len(b))):
        total += a[j] * b[j]
    return total


@vector_kernel
def subtract_projection(row: Floats, unit: Floats) -> None:
    along = dot(row, unit)
    for j in range(min(len(row), len(unit))):
        row[j] -= along * unit[j]


class Dense(Weighted):
    """activation(inputs·weights + bias), for inputs that are `width` wide with their padding."""

    def __init__(
        self, plan: Architecture, rows: int, width: int, columns: Ints, units: int, take: Take
    ) -> None:
        block, gradient = take(width + 1, padded(units))  # the last row is the bias
        self.columns, self.inputs, self.units = columns, int(columns.max()) + 1, units
        self.weights, self.bias = block[: self.inputs], block[-1]
        self.weight_gradient, self.bias_gradient = gradient[: self.inputs], gradient[-1:]
        self.padded_weights, self.transposed = block[:-1], zeros(padded(units), width)
        self.activation = activation_for(plan, rows, padded(units), np.arange(units), take)


class Head(Weighted):
    """The output layer. It has few units, so each one's weights are a row, not a column."""

    def __init__(self, rows: int, inputs: int, units: int, take: Take) -> None:
        block, gradient = take(units + math.ceil(units / padded(inputs)), padded(inputs))
        self.columns, self.units = np.arange(inputs), units
        self.weights, self.bias = block[:units], block[units:].ravel()
        self.weight_gradient, self.bias_gradient = gradient[:units], gradient[units:].ravel()
        self.outputs = zeros(rows, units)

    def by_unit(self) -> Floats:
        return self.weights
