"""The compiled network for pictures: convolutions, then the dense layers.

Each input adds its share to the outputs that it reaches. Small pictures are mostly zeros, as is
whatever follows a ReLU, and zeros are skipped.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import unchecked_kernel, vector_kernel
from tui_rl.jit.intrinsics import borrowed
from tui_rl.nets.architecture import Architecture, Convolution
from tui_rl.nets.layers import Weighted, activation_for
from tui_rl.nets.matmul import Products, padded, transpose
from tui_rl.nets.mlp import Mlp
from tui_rl.nets.simd import GATED, RELU, add_row, dot_row


class Conv(Weighted):
    """`places[channel, y, x]` says where each input is in its row. A row of outputs holds the
    filters of one pixel after another, and then has room for `extra` numbers."""

    def __init__(self, plan: Architecture, rows: int, layer: Convolution, places: Ints, extra: int):
        self.units, height, width = layer.shape
        size, stride = layer.kernel, layer.stride
        fan_in, lanes = layer.channels * size * size, padded(self.units)
        self.shape = fan_in + 1, lanes  # the last row is the bias
        self.columns, self.pixels = np.arange(fan_in), height * width

        # Input i reaches output pixel links[k, 0] by row links[k, 1] of the weights, for each k
        # from first_link[i] up to first_link[i + 1].
        windows = sliding_window_view(places, (size, size), axis=(1, 2))[:, ::stride, ::stride]
        read = windows.transpose(1, 2, 0, 3, 4).ravel()
        order = np.argsort(read, kind="stable")
        self.links = np.stack(np.divmod(order, fan_in), axis=1).astype(np.uint32)
        first_link = np.searchsorted(read[order], np.arange(places.max() + 2))
        self.first_link = first_link.astype(np.uint32)
        self.nonzero = zeros(len(self.first_link), dtype=np.uint32)

        # Odd, since rows that lie a power of two apart would compete for the same cache sets.
        self.row_pixels = (self.pixels + math.ceil(extra / lanes)) | 1
        row = np.arange(self.pixels * lanes).reshape(height, width, lanes)
        self.places = np.ascontiguousarray(row[..., : self.units].transpose(2, 0, 1))
        self.activation = activation_for(plan, rows, self.row_pixels * lanes, self.places.ravel())
        self.outputs = self.activation.outputs.reshape(-1, lanes)  # a row for each pixel
        self.deltas = self.activation.deltas.reshape(-1, lanes)
        self.biases = zeros(self.row_pixels * lanes)  # the bias, repeated for each pixel

    def attach(self, block: Floats, gradient: Floats) -> None:
        self.block, self.gradient, self.weights, self.bias = block, gradient, block[:-1], block[-1]

    @unchecked_kernel
    def nonzero_in(self, x: Floats) -> Ints:
        count = 0
        for i in range(len(self.first_link) - 1):  # with no branch, which would be mispredicted
            self.nonzero[count] = i
            count += x[i] != 0.0
        return self.nonzero[:count]

    @vector_kernel
    def forward(self, inputs: Floats, rows: int) -> None:
        lanes, links = len(self.bias), self.links
        for pixel in range(self.pixels):
            for j in range(lanes):
                self.biases[pixel * lanes + j] = self.bias[j]
        for row in range(rows):
            x, y, first = inputs[row], self.activation.outputs[row], row * self.row_pixels
            for j in range(len(y)):
                y[j] = self.biases[j]
            for i in self.nonzero_in(x):
                for k in range(self.first_link[i], self.first_link[i + 1]):
                    add_row(self.outputs, first + links[k, 0], self.block, links[k, 1], x[i])
            for j in range(len(y) if self.activation.finish == RELU else 0):
                y[j] = np.float32(0.0) if y[j] <= 0.0 else y[j]
        self.activation.forward(rows)

    @unchecked_kernel
    def find_gradient(self, inputs: Floats, rows: int) -> None:
        gradient, links = self.gradient, self.links
        for k in range(len(gradient)):
            for j in range(gradient.shape[1]):
                gradient[k, j] = 0.0
        for row in range(rows):
            x, first = inputs[row], row * self.row_pixels
            for i in self.nonzero_in(x):
                for k in range(self.first_link[i], self.first_link[i + 1]):
                    add_row(gradient, links[k, 1], self.deltas, first + links[k, 0], x[i])
            for pixel in range(first, first + self.pixels):
                add_row(gradient, len(gradient) - 1, self.deltas, pixel, 1.0)

    @unchecked_kernel
    def propagate(self, below: Any, rows: int) -> None:
        """Fill the deltas of the activation that gave this layer its inputs."""
        links = self.links
        for row in range(rows):
            for i in range(len(self.first_link) - 1):
                total = np.float32(0.0)
                if below.gate != GATED or below.outputs[row, i] > 0.0:
                    for k in range(self.first_link[i], self.first_link[i + 1]):
                        pixel = row * self.row_pixels + links[k, 0]
                        total += dot_row(self.deltas, pixel, self.block, links[k, 1])[0]
                below.deltas[row, i] = total
        below.backward(rows)


class ConvNet(Mlp):
    def add_convolutions(self, rows: int) -> tuple[int, Ints]:
        plan, picture, extra = self.plan, self.plan.inputs.picture, self.plan.inputs.extra
        assert picture
        places: Ints = np.arange(math.prod(picture)).reshape(picture).transpose(0, 3, 1, 2)
        places = places.reshape(-1, picture.height, picture.width)
        self._convolutions = []
        for depth, layer in enumerate(plan.convolutions, 1):
            room = extra if depth == len(plan.convolutions) else 0
            last = Conv(plan, rows, layer, places, room)
            self._convolutions.append(last)
            places = last.places
        self._extra, self._first_extra = extra, last.pixels * padded(last.units)
        columns = np.append(places, self._first_extra + np.arange(extra))
        return len(last.biases), columns

    def convolutions(self) -> list[Any]:
        return self._convolutions

    def initialise_convolutions(self, rng: Any) -> None:
        for layer in self._convolutions:
            layer.initialise(rng)
            layer.activation.initialise()

    def make_orthogonal(self) -> None:
        for layer in self._convolutions:
            layer.make_orthogonal(self._hidden_gain)
        Mlp.make_orthogonal(self)

    @unchecked_kernel
    def find_features(self, inputs: Floats) -> Floats:
        x, rows, extra = borrowed(inputs), len(inputs), self._extra
        for layer in self._convolutions:
            layer.forward(x, rows)
            x = layer.activation.outputs
        for row in range(rows):
            for j in range(extra):
                x[row, self._first_extra + j] = inputs[row, inputs.shape[1] - extra + j]
        return x

    @unchecked_kernel
    def propagate_to_features(self, inputs: Floats, rows: int) -> Floats:
        dense, top = self._layers[0], self._convolutions[-1].activation
        transpose(dense.padded_weights, dense.transposed)
        above, weights = dense.activation.deltas[:rows], dense.transposed[: dense.units]
        self._multiply(above, weights, top.deltas, self._no_bias, top.outputs, top.gate)
        top.backward(rows)
        for depth in range(len(self._convolutions) - 1, 0, -1):
            layer, below = self._convolutions[depth], self._convolutions[depth - 1].activation
            layer.find_gradient(below.outputs, rows)
            layer.propagate(below, rows)
        self._convolutions[0].find_gradient(inputs, rows)
        return top.outputs

    @unchecked_kernel
    def input_gradient(self, gradient: Floats) -> Floats:
        """Only for the `extra` inputs, such as an action. That for the picture is left at 0."""
        self.propagate(gradient)
        dense, result = self._layers[0], self._input_gradient[: len(gradient)]
        for row in range(len(result)):
            for j in range(self._extra):
                result[row, result.shape[1] - self._extra + j] = dot_row(
                    dense.activation.deltas, row, dense.weights, self._first_extra + j
                )[0]
        return result


def compiled_model(
    plan: Architecture, rows: int, source: Mlp | None = None, products: Any = None
) -> tuple[Mlp, Any]:
    """The model, and its method that draws the first weights: uniform, or orthogonal."""
    kind = ConvNet if plan.convolutions else Mlp
    model = kind(plan, rows, source, products or Products(0))
    return model, model.initialise if plan.head_gain is None else model.initialise_orthogonal
