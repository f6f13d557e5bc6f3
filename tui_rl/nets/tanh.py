"""tanh as a ratio of polynomials, which vectorises where the C library's does not."""

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.jit import vector_kernel

SATURATED = np.float32(9.0)  # beyond this, tanh is ±1 in single precision


def _lambert(depth: int) -> tuple[tuple[np.float32, ...], ...]:
    """Coefficients in x², highest first, of Lambert's tanh x = x/(1 + x²/(3 + x²/(5 + …)))."""
    top, bottom = np.array([2.0 * depth + 1]), np.array([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        top, bottom = np.polyadd(odd * top, np.append(bottom, 0.0)), top
    return tuple(tuple((part / top[-1]).astype(np.float32)) for part in (bottom, top))


NUMERATOR, DENOMINATOR = _lambert(12)  # within 4e-7 of tanh, in single precision


@vector_kernel
def apply_tanh(values: Floats, count: int) -> None:
    for i in range(count):
        x = values[i]
        x = SATURATED if x > SATURATED else -SATURATED if x < -SATURATED else x
        top, bottom = NUMERATOR[0], DENOMINATOR[0]
        for k in range(1, len(NUMERATOR)):
            top = top * (x * x) + NUMERATOR[k]
            bottom = bottom * (x * x) + DENOMINATOR[k]
        values[i] = x * top / bottom


@vector_kernel
def apply_tanh_slope(outputs: Floats, gradient: Floats, count: int) -> None:
    for i in range(count):
        gradient[i] *= np.float32(1.0) - outputs[i] * outputs[i]
