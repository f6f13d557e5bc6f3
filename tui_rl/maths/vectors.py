"""Small in-place operations. As plain loops they compile much faster than array expressions."""

import math

from tui_rl.arrays import Floats, Ints
from tui_rl.jit import kernel, vector_kernel

WEIGHT_LIMIT = 1e6  # a trial has diverged once a weight is larger than this, or is not a number
NEGLIGIBLE = 1e-30  # smaller values are set to 0: denormal numbers are slow on many processors


@kernel
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def copy_row(source: Floats, source_row: int, target: Floats, target_row: int) -> None:
    for j in range(source.shape[1]):
        target[target_row, j] = source[source_row, j]


@kernel
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def is_runaway(weight: float) -> bool:
    return not abs(weight) <= WEIGHT_LIMIT  # written so that NaN counts


@kernel
def argmax(rows: Floats, row: int) -> int:
    best = 0
    for j in range(1, rows.shape[1]):
        if rows[row, j] > rows[row, best]:
            best = j
    return best


@vector_kernel
def rms_difference(estimates: Floats, truth: Floats) -> float:
    squares = 0.0
    for i in range(len(truth)):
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
def dot(left: Floats, right: Floats) -> float:
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@kernel
def subtract(values: Floats, amounts: Floats) -> None:
    for i in range(len(values)):
        values[i] -= amounts[i]


@kernel
def add_columns(source: Floats, first: int, target: Floats) -> None:
    for row in range(len(target)):
        for j in range(target.shape[1]):
            target[row, j] += source[row, first + j]


@kernel
def pick(source: Floats, places: Ints, target: Floats) -> Floats:
    """source[places], built in `target`."""
    for i in range(len(places)):
        target[i] = source[places[i]]
    return target[: len(places)]


@kernel
def pick_rows(source: Floats, places: Ints, target: Floats) -> Floats:
    for i in range(len(places)):
        copy_row(source, places[i], target, i)
    return target[: len(places)]


@kernel
def join_columns(left: Floats, right: Floats, target: Floats) -> None:
    for row in range(len(left)):
        copy_row(left, row, target, row)
        for j in range(right.shape[1]):
            target[row, left.shape[1] + j] = right[row, j]
