"""The matrix products behind every layer, built from register tiles.

At these sizes a BLAS call spends much of its time getting ready, cannot apply the bias and the ReLU
in the same pass, and cannot skip the zeros that a ReLU leaves. benchmarks/run.py compares the two.
"""

from typing import Any

import numpy as np
from numba.core import config
from numba.core.codegen import get_host_cpu_features

from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.jit import Compiled, link, unchecked_kernel
from tui_rl.jit.intrinsics import borrowed
from tui_rl.nets.simd import (
    LANES,
    PLAIN,
    copy_panel,
    dot_4_rows,
    dot_row,
    nonzero_along_row,
    nonzero_in_transpose,
    tiles,
    transpose_block,
)

PANEL = 64  # b is taken in squares of this side, each of which stays in the nearest cache
SPARSE_SHARE = 0.3  # of zeros in `a`: with fewer, skipping them gains nothing

# With AVX-512 a tile can be 4 × 64 floats. Other processors have the registers for 6 × 16.
FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = "+avx512f" in FEATURES
NARROW_HEIGHT = 8 if WIDE else 4

_blocks_64, _rows_64 = tiles(4, 64), tiles(1, 64)
_blocks_32, _rows_32 = tiles(4, 32), tiles(1, 32)
_blocks_16, _rows_16 = tiles(NARROW_HEIGHT, 16), tiles(1, 16)
_tall_16, _sparse_64 = tiles(6, 16), tiles(1, 64, sparse=True)


def padded(width: int) -> int:
    """Rounded up to whole vectors."""
    return -(-width // LANES) * LANES


class Products(Compiled):
    """`multiply` is a method so that it can be linked: it is slow to compile, and used often."""

    def __init__(self, most_rows: int) -> None:
        self._panel, self._nonzero = zeros(PANEL, PANEL), zeros(most_rows, dtype=np.int64)

    @unchecked_kernel
    def multiply(
        self, a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int
    ) -> None:
        """c = bias + a·b, over the rows of `a` and `b`; `a` may be any view, such as a transpose.

        RELU then zeroes the negative results. GATED zeroes those where `gate` is not positive.
        """
        a, b, c, bias, gate = borrowed(a), borrowed(b), borrowed(c), borrowed(bias), borrowed(gate)
        rows, depth, columns = len(a), len(b), b.shape[1]
        in_fours, in_blocks = rows - rows % 4, rows - rows % NARROW_HEIGHT
        for first in range(0, depth, PANEL):
            last = min(first + PANEL, depth)
            terms = a, first, last, self._nonzero
            result = c, bias, gate, finish if last == depth else PLAIN
            is_sparse = not WIDE and columns >= PANEL and mark_nonzero(*terms)
            for left in range(0, columns, PANEL):
                source, k, column = b, first, left
                j, right = left, min(left + PANEL, columns)
                is_whole = right - left == PANEL
                if is_whole and columns > PANEL and rows >= LANES:
                    # Rows that lie a large power of two apart compete for the same cache sets.
                    copy_panel(b, first, last, left, self._panel)
                    source, k, column = self._panel, 0, 0
                panel, done = (source, k, column), 0
                if WIDE:
                    if is_whole:
                        _blocks_64(terms, result, panel, 0, in_fours, j)
                        _rows_64(terms, result, panel, in_fours, rows, j)
                        j += 64
                    elif j + 32 <= right:
                        _blocks_32(terms, result, panel, 0, in_fours, j)
                        _rows_32(terms, result, panel, in_fours, rows, j)
                        j += 32
                elif is_sparse and is_whole:
                    _sparse_64(terms, result, panel, 0, in_blocks, j)
                    done = in_blocks
                while j < right:
                    panel = source, k, column + j - left
                    tall = done if WIDE or done else rows - rows % 12
                    _tall_16(terms, result, panel, done, tall, j)
                    _blocks_16(terms, result, panel, tall, in_blocks, j)
                    _rows_16(terms, result, panel, in_blocks, rows, j)
                    j += LANES


def linked(products: Any) -> Any:
    """Its `multiply`, for compiled code to keep."""
    matrix = zeros(2, 4)
    return link(products.multiply, matrix[:, :2], matrix, matrix, matrix[0], matrix, PLAIN)


@unchecked_kernel
def mark_nonzero(a: Floats, first: int, last: int, nonzero: Ints) -> bool:
    """If a[:, first:last] has many zeros, set a bit in nonzero[i] for each other entry of row i.

    A sum is the same without its zeros, so no result depends on the answer.
    """
    rows, depth = len(a), last - first
    if not (LANES <= rows <= len(nonzero) and depth >= LANES):
        return False
    zeros_seen = 0
    for k in range(first, last):
        zeros_seen += a[k % LANES, k] == 0.0
    if zeros_seen < SPARSE_SHARE * depth:
        return False
    # Where the size is no multiple of LANES, the last vector overlaps the one before.
    if a.strides[1] == a.itemsize:
        for i in range(rows):
            bits = 0
            for k in range(0, PANEL, LANES):
                offset = min(k, depth - LANES)
                bits |= nonzero_along_row(a, i, first + offset) << offset
            nonzero[i] = bits
        return True
    if a.strides[0] == a.itemsize:
        for i in range(0, rows, LANES):
            nonzero_in_transpose(a, min(i, rows - LANES), first, last, nonzero)
        return True
    return False


@unchecked_kernel
def multiply_first_row(a: Floats, b: Floats, c: Floats, bias: Floats, finish: int) -> None:
    """`multiply` for acting on a single observation, with none of its set-up."""
    j, columns, terms, result = 0, b.shape[1], (a, 0, len(b), a), (c, bias, c, finish)
    while j + 64 <= columns:
        _rows_64(terms, result, (b, 0, j), 0, 1, j)
        j += 64
    if j + 32 <= columns:
        _rows_32(terms, result, (b, 0, j), 0, 1, j)
        j += 32
    if j < columns:
        _rows_16(terms, result, (b, 0, j), 0, 1, j)


@unchecked_kernel
def multiply_transposed(a: Floats, b: Floats, c: Floats, bias: Floats) -> None:
    """c = bias + a·bᵀ, over the rows of `c`. For columns too few to fill a tile."""
    in_fours = len(c) - len(c) % 4
    for i in range(0, in_fours, 4):
        for j in range(len(b)):
            sums = dot_4_rows(a, i, b, j)
            for row in range(4):
                c[i + row, j] = bias[j] + sums[row]
    for i in range(in_fours, len(c)):
        for j in range(len(b)):
            c[i, j] = bias[j] + dot_row(a, i, b, j)[0]


@unchecked_kernel
def transpose(source: Floats, target: Floats) -> None:
    for top in range(0, len(source), LANES):
        for j in range(0, source.shape[1], 8):
            for i in range(top, top + LANES, 8):  # which fills whole cache lines of the target
                transpose_block(source, target, i, j)
