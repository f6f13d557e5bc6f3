"""tanh as a ratio of polynomials, which vectorises where the C library's does not."""

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.jit import unchecked_kernel, vector_kernel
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


@unchecked_kernel
def apply_tanh(values: Floats, count: int) -> None:
    _tanh(values, count)


@vector_kernel
def apply_tanh_slope(outputs: Floats, gradient: Floats, count: int) -> None:
    for i in range(count):
        gradient[i] *= np.float32(1.0) - outputs[i] * outputs[i]
