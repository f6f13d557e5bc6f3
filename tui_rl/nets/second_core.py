"""The work of large networks that a helper on a second core can take.

It is worked out just as one core would, so no result depends on whether there is a helper.
"""

from typing import Any

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.intrinsics import borrowed
from tui_rl.nets.early_start import BACKWARD, FORWARD, INPUT_GRADIENT
from tui_rl.nets.helper import Handover
from tui_rl.nets.matmul import NARROW_HEIGHT, Products, linked
from tui_rl.nets.simd import PLAIN

# The multiplications in a product that make it worth sharing. A twin's weights and activations
# stay in the helper's cache, but those of half a product must move between the cores.
LARGE_TWIN, LARGE_PRODUCT = 2**20, 2**23


class SharedTwin(Compiled):
    """Stands in for a network's methods. After `begin`, the same call only collects the result."""

    def __init__(self, network: Any) -> None:
        self._forward, self._backward = network.forward, network.backward
        self._input_gradient, self._soft_update = network.input_gradient, network.soft_update
        self.handover, self._matrix = Handover(), zeros(1, 1)

    def begin(self, work: int, inputs: Floats, gradient: Floats, rate: float, norm: float) -> None:
        if self.handover.is_helped:
            self.handover.offer((work, borrowed(inputs), borrowed(gradient), rate, norm))

    def help(self) -> None:
        matrix = self._matrix
        work, inputs, gradient, rate, norm = self.handover.read((0, matrix, matrix, 0.0, 0.0))
        if work == FORWARD:
            matrix = self._forward(inputs)
        elif work == BACKWARD:
            norm = self._backward(inputs, gradient, rate, norm)
        elif work == INPUT_GRADIENT:
            matrix = self._input_gradient(gradient)
        else:
            self._soft_update(rate)
        self.handover.finish((matrix, norm))

    def result(self) -> tuple[Floats, float]:
        return self.handover.read((self._matrix, 0.0))

    def forward(self, inputs: Floats) -> Floats:
        return self.result()[0] if self.handover.was_done() else self._forward(inputs)

    predict = forward

    def backward(self, inputs: Floats, gradient: Floats, lr: float, max_norm: float) -> float:
        if self.handover.was_done():
            return self.result()[1]
        return self._backward(inputs, gradient, lr, max_norm)

    def input_gradient(self, gradient: Floats) -> Floats:
        return self.result()[0] if self.handover.was_done() else self._input_gradient(gradient)

    def soft_update(self, tau: float) -> None:
        if not self.handover.was_done():
            self._soft_update(tau)


class SharedProducts(Compiled):
    """`Products` that offer the second half of the rows of each large one."""

    def __init__(self, most_rows: int) -> None:
        self._multiply, self._helpers_multiply = (linked(Products(most_rows)) for _ in range(2))
        self.handover, self._matrix = Handover(), zeros(1, 1)

    @unchecked_kernel
    def multiply(
        self, a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int
    ) -> None:
        # Rows that do not fill a tile are summed in another order, so they must remain the last.
        half = len(a) // (2 * NARROW_HEIGHT) * NARROW_HEIGHT
        if not (self.handover.is_helped and half and len(a) * b.size >= LARGE_PRODUCT):
            self._multiply(a, b, c, bias, gate, finish)
            return
        a, b, c, bias, gate = borrowed(a), borrowed(b), borrowed(c), borrowed(bias), borrowed(gate)
        self.handover.offer((a[half:], b, c[half:], bias, gate[half:], finish))
        self._multiply(a[:half], b, c, bias, gate, finish)
        if not self.handover.was_done():
            self._multiply(a[half:], b, c[half:], bias, gate[half:], finish)

    def help(self) -> None:
        m = self._matrix
        a, b, c, bias, gate, finish = self.handover.read((m[:, :1], m, m, m[0], m, PLAIN))
        self._helpers_multiply(a, b, c, bias, gate, finish)
        self.handover.finish(0)
