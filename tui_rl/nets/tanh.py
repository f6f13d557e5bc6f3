"""tanh as a ratio of polynomials, which vectorises where the C library's does not."""

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.jit import Compiled, unchecked_kernel, vector_kernel
from tui_rl.nets.simd import odd_rational

Coefficients = tuple[float, ...]
SATURATED = 9.0  # beyond this, tanh is ±1 in single precision


def _lambert(depth: int) -> tuple[Coefficients, Coefficients]:
    """Coefficients in x², highest first, of Lambert's tanh x = x/(1 + x²/(3 + x²/(5 + …)))."""
    top, bottom = np.array([2.0 * depth + 1]), np.array([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        top, bottom = np.polyadd(odd * top, np.append(bottom, 0.0)), top
    return tuple(bottom / top[-1]), tuple(top / top[-1])


_tanh = odd_rational(*_lambert(12), SATURATED)  # within 4e-7 of tanh, in single precision


class Tanh(Compiled):
    """Works in place, on the first rows of this matrix."""

    def __init__(self, matrix: Floats) -> None:
        self.values, self.width = matrix.ravel(), matrix.shape[1]

    @unchecked_kernel
    def forward(self, rows: int) -> None:
        _tanh(self.values, min(rows * self.width, len(self.values)))

    @vector_kernel
    def backward(self, gradient: Floats, rows: int) -> None:
        """Turn a flat gradient at the outputs into that at the inputs."""
        values = self.values
        for i in range(rows * self.width):
            gradient[i] *= np.float32(1.0) - values[i] * values[i]
