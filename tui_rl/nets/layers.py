"""The compiled network's layers: where their weights lie, and how they start.

A layer's units are padded to whole vectors. A padding unit has zero weights in and out, so it
never learns and changes nothing. `columns` are the places of the real ones, in torch's order.
"""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled, kernel, vector_kernel
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy
from tui_rl.nets.architecture import Architecture
from tui_rl.nets.matmul import padded
from tui_rl.nets.simd import GATED, PLAIN, RELU
from tui_rl.nets.tanh import Tanh

NORM_EPSILON = np.float32(1e-5)  # torch's
single = np.float32


class Layer(Compiled):
    """Its weights are a block of this `shape` in the network's one vector of them."""

    shape: tuple[int, int]

    def attach(self, block: Floats, gradient: Floats) -> None:
        """Keep views of its weights, and of their gradient."""

    def arrays(self) -> list[Any]:
        """Its weights, as torch keeps them."""
        return []


class Activation(Layer):
    """A hidden layer's outputs. A ReLU is left to the matrix products, which are given `finish` on
    the way forward and `gate` on the way back."""

    def __init__(self, plan: Architecture, rows: int, width: int, columns: Ints) -> None:
        self.shape, self.is_tanh = (0, width), plan.activation == "tanh"
        self.finish, self.gate = (PLAIN, PLAIN) if self.is_tanh else (RELU, GATED)
        self.outputs = zeros(rows, width)
        self.deltas = zeros(rows, width)  # the loss's gradient before the activation
        self.tanh, self.flat_deltas = Tanh(self.outputs), self.deltas.ravel()

    def initialise(self) -> None:
        pass

    def forward(self, rows: int) -> None:
        if self.is_tanh:
            self.tanh.forward(rows)

    def backward(self, rows: int) -> None:
        if self.is_tanh:
            self.tanh.backward(self.flat_deltas, rows)


class LayerNorm(Activation):
    """activation(gain·x̂ + bias), where each row of x̂ is standardised (Ba et al., 2016)."""

    def __init__(self, plan: Architecture, rows: int, width: int, columns: Ints) -> None:
        super().__init__(plan, rows, width, columns)
        self.shape, self.finish = (2, width), PLAIN
        self.floor = -math.inf if self.is_tanh else 0.0  # the ReLU, which must follow the norm
        self.columns, self.is_real = columns, zeros(width)
        self.is_real[columns] = 1.0
        self.standardised, self.scales = zeros(rows, width), zeros(rows)  # x̂, and 1/σ

    def attach(self, block: Floats, gradient: Floats) -> None:
        self.gain, self.bias = block
        self.gain_gradient, self.bias_gradient = gradient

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


def activation_for(plan: Architecture, rows: int, width: int, columns: Ints) -> Activation:
    return (LayerNorm if plan.layer_norm else Activation)(plan, rows, width, columns)


class Weighted(Layer):
    """A layer of units, each with weights and a bias. `by_unit` has a row of weights for each."""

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
        return [self.by_unit()[: self.units, self.columns], self.bias[: self.units].copy()]


@kernel
def gram_schmidt(matrix: Floats, length: float) -> None:
    """Make the rows orthogonal, and of this length. Rows of zeros, which are padding, stay so."""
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

    def __init__(self, plan: Architecture, rows: int, width: int, columns: Ints, units: int):
        self.shape = width + 1, padded(units)  # the last row is the bias
        self.columns, self.inputs, self.units = columns, int(columns.max()) + 1, units
        self.transposed = zeros(padded(units), width)
        self.activation = activation_for(plan, rows, padded(units), np.arange(units))

    def attach(self, block: Floats, gradient: Floats) -> None:
        self.weights, self.padded_weights, self.bias = block[: self.inputs], block[:-1], block[-1]
        self.weight_gradient, self.bias_gradient = gradient[: self.inputs], gradient[-1:]


class OutputLayer(Weighted):
    """It has few units, so each one's weights are a row, not a column."""

    def __init__(self, rows: int, inputs: int, units: int) -> None:
        self.shape = units + math.ceil(units / padded(inputs)), padded(inputs)  # biases come last
        self.columns, self.units = np.arange(inputs), units
        self.outputs = zeros(rows, units)

    def attach(self, block: Floats, gradient: Floats) -> None:
        units = self.units
        self.weights, self.bias = block[:units], block[units:].ravel()
        self.weight_gradient, self.bias_gradient = gradient[:units], gradient[units:].ravel()

    def by_unit(self) -> Floats:
        return self.weights
