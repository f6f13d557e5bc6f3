"""Small operations on arrays. As plain loops they compile much faster than array expressions."""

import math

from tui_rl.arrays import Floats
from tui_rl.jit import unchecked_kernel, vector_kernel

WEIGHT_LIMIT = 1e6  # a trial has diverged once a weight is larger than this, or is not a number
NEGLIGIBLE = 1e-30  # smaller values are set to 0: denormal numbers are slow on many processors


def require(fits: bool) -> None:
    """How an unchecked kernel makes sure of its indices: once, before its loops."""
    if not fits:
        raise IndexError("an array is not of the size that this operation needs")


@unchecked_kernel
def copy(source: Floats, target: Floats) -> None:
    """target[: len(source)] = source"""
    require(len(source) <= len(target))
    for i in range(len(source)):
        target[i] = source[i]


@unchecked_kernel
def copy_row(source: Floats, source_row: int, target: Floats, target_row: int) -> None:
    require(0 <= source_row < len(source) and 0 <= target_row < len(target))
    require(source.shape[1] <= target.shape[1])
    for j in range(source.shape[1]):
        target[target_row, j] = source[source_row, j]


@unchecked_kernel
def argmax(values: Floats) -> int:
    require(len(values) > 0)
    best, top = 0, values[0]
    for i in range(1, len(values)):
        best, top = i if values[i] > top else best, max(top, values[i])
    return best


@vector_kernel
def rms_difference(estimates: Floats, truth: Floats) -> float:
    squares = 0.0
    for i in range(min(len(estimates), len(truth))):
        error = estimates[i] - truth[i]
        squares += error * error
    return math.sqrt(squares / len(truth))


@vector_kernel
def standardise(values: Floats) -> None:
    """Shift and scale to mean 0 and sample deviation 1. Values with no spread stay as they are."""
    count, mean, squares = len(values), 0.0, 0.0
    for i in range(count):
        mean += values[i]
    mean /= count
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    if squares > 1e-24 * count * mean * mean:  # any less is rounding error, not spread
        scale = math.sqrt((count - 1) / squares)
        for i in range(count):
            values[i] = (values[i] - mean) * scale


@vector_kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@vector_kernel
def rms(values: Floats) -> float:
    squares = 0.0
    for i in range(len(values)):
        squares += values[i] * values[i]
    return math.sqrt(squares / len(values))


def within(value: float, limit: float) -> float:
    """Clipped to ±limit."""
    return min(max(value, -limit), limit)
