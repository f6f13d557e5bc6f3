"""The compiled multi-layer perceptron. `Network` describes its methods."""

import math
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled, kernel, unchecked_kernel, vector_kernel
from tui_rl.jit.intrinsics import borrowed
from tui_rl.maths.random import Random
from tui_rl.maths.vectors import copy
from tui_rl.nets.adam import Adam
from tui_rl.nets.architecture import Architecture
from tui_rl.nets.layers import Dense, Layer, OutputLayer
from tui_rl.nets.matmul import (
    linked,
    multiply_first_row,
    multiply_transposed,
    padded,
    transpose,
)
from tui_rl.nets.simd import PLAIN


class Mlp(Compiled):
    def __init__(self, plan: Architecture, rows: int, source: "Mlp | None", products: Any) -> None:
        self.plan, self._inputs = plan, plan.inputs.size
        width, columns = self.add_convolutions(rows)
        self._layers = []
        for units in plan.hidden:
            self._layers.append(Dense(plan, rows, width, columns, units))
            width, columns = padded(units), np.arange(units)
        self._head = OutputLayer(rows, len(columns), plan.outputs)

        ends = np.cumsum([math.prod(layer.shape) for layer in self.all_layers()])
        size = int(ends[-1])
        self.weights = zeros(size)  # every layer's, so that Adam is one loop
        self.best_weights, self._gradient = zeros(size), zeros(size)
        self.optimiser = Adam(size)
        blocks, gradients = np.split(self.weights, ends), np.split(self._gradient, ends)
        for layer, block, gradient in zip(self.all_layers(), blocks, gradients, strict=False):
            layer.attach(block.reshape(layer.shape), gradient.reshape(layer.shape))

        self._source = (source or self).weights  # what a target network moves towards
        self._hidden_gain, self._head_gain = math.sqrt(2), plan.head_gain or 1.0
        self._input_gradient = zeros(rows, self._inputs)
        widest = max(max(layer.padded_weights.shape) for layer in self._layers)
        self._no_bias, self._ones = zeros(widest), np.ones((1, rows), np.float32)
        self._multiply = linked(products)

    def all_layers(self) -> list[Layer]:
        hidden = (*self.convolutions(), *self._layers)
        return [*(part for layer in hidden for part in (layer, layer.activation)), self._head]

    # What comes before the dense layers: nothing here, but `ConvNet` overrides these.

    def add_convolutions(self, rows: int) -> tuple[int, Ints]:
        """Return the width of a row of features, and the places of the real ones."""
        return self._inputs, np.arange(self._inputs)

    def convolutions(self) -> list[Any]:
        return []

    def initialise_convolutions(self, rng: Random) -> None:
        pass

    def find_features(self, inputs: Floats) -> Floats:
        return borrowed(inputs)

    def propagate_to_features(self, inputs: Floats, rows: int) -> Floats:
        """Return the features that were last found."""
        return borrowed(inputs)

    @kernel
    def initialise(self, rng: Random) -> None:
        self.initialise_convolutions(rng)
        for layer in self._layers:
            layer.initialise(rng)
            layer.activation.initialise()
        self._head.initialise(rng)

    @kernel
    def initialise_orthogonal(self, rng: Random) -> None:
        self.initialise(rng)
        self.make_orthogonal()

    def make_orthogonal(self) -> None:
        for layer in self._layers:
            layer.make_orthogonal(self._hidden_gain)
        self._head.make_orthogonal(self._head_gain)

    @unchecked_kernel
    def forward(self, inputs: Floats) -> Floats:
        rows, head = len(inputs), self._head
        if rows > len(head.outputs) or inputs.shape[1] != self._inputs:
            raise ValueError("the inputs do not fit this network's `rows` and `inputs`")
        x = self.find_features(inputs)
        for layer in self._layers:
            y, finish = layer.activation.outputs, layer.activation.finish
            if rows == 1:
                multiply_first_row(x, layer.weights, y, layer.bias, finish)
            else:
                self._multiply(x[:rows], layer.weights, y, layer.bias, y, finish)
            layer.activation.forward(rows)
            x = y
        outputs = head.outputs[:rows]
        multiply_transposed(x, head.weights, outputs, head.bias)
        return outputs

    @unchecked_kernel
    def propagate(self, gradient: Floats) -> None:
        """Fill every hidden layer's deltas, from the last to the first."""
        rows = len(gradient)
        if rows > len(self._head.outputs) or gradient.shape[1] != self._head.units:
            raise ValueError("the gradient does not fit this network")
        above, weights = borrowed(gradient), self._head.weights
        for depth in range(len(self._layers) - 1, -1, -1):
            layer = self._layers[depth]
            own = layer.activation
            self._multiply(above[:rows], weights, own.deltas, self._no_bias, own.outputs, own.gate)
            own.backward(rows)
            if depth:
                transpose(layer.padded_weights, layer.transposed)
                above, weights = own.deltas, layer.transposed[: layer.units]

    @vector_kernel
    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        if len(inputs) < len(gradient) or inputs.shape[1] != self._inputs:
            raise ValueError("the inputs do not fit this network")
        if self.optimiser.updates == 0 and self._head.weights[0, 0] == 0.0:
            raise ValueError("this network has no weights: call initialise(self.rng) in start")
        self.propagate(gradient)
        head, rows, no_bias = self._head, len(gradient), self._no_bias
        x = self.propagate_to_features(inputs, rows)
        for layer in self._layers:
            deltas = layer.activation.deltas[:rows]
            self._multiply(x.T[: layer.inputs], deltas, layer.weight_gradient, no_bias, x, PLAIN)
            self._multiply(self._ones, deltas, layer.bias_gradient, no_bias, x, PLAIN)
            x = layer.activation.outputs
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
        multiply_transposed(first.activation.deltas, first.weights, result, self._no_bias)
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

    predict = forward  # there is no graph to record, as there is in torch

    def description(self) -> dict[str, Any]:
        return self.plan.policy_parts()

    def state_dict(self) -> dict[str, Any]:
        """The weights, as the torch Sequential of the same architecture has them."""
        arrays = (array for layer in self.all_layers() for array in layer.arrays())
        state = {}
        for depth, (kind, *sizes) in enumerate(self.plan.torch_layers()):
            if not sizes:  # an activation, or Flatten
                continue
            weight, bias = next(arrays), next(arrays)
            if kind == "Conv2d":
                channels, filters, size, _ = sizes
                weight = weight.reshape(filters, channels, size, size)
            elif kind == "LayerNorm":
                weight, bias = weight.reshape(*sizes), bias.reshape(*sizes)
            state[f"{depth}.weight"], state[f"{depth}.bias"] = weight, bias
        return {name: np.ascontiguousarray(array) for name, array in state.items()}
