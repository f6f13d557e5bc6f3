"""The matrix products behind every layer, built from register tiles.

At these sizes a BLAS call spends much of its time getting ready, and cannot apply the bias and the
ReLU in the same pass. benchmarks/run.py compares the two.
"""

from numba.core import config
from numba.core.codegen import get_host_cpu_features

from tui_rl.arrays import Floats
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.nets.simd import LANES, PLAIN, dot_rows, tile, transpose_block

DEPTH = 64  # terms summed in one pass, so that a panel of b stays in the nearest cache

# With AVX-512 a tile can be 4 × 64 floats. Other processors have the registers for 6 × 16.
FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE = "+avx512f" in FEATURES
NARROW_HEIGHT = 8 if WIDE else 4

_block_64, _row_64 = tile(4, 64), tile(1, 64)
_block_32, _row_32 = tile(4, 32), tile(1, 32)
_block_16, _row_16 = tile(NARROW_HEIGHT, 16), tile(1, 16)
_tall_16 = tile(6, 16)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


class Products(Compiled):
    """`multiply` is a method so that it can be linked: it is slow to compile, and used often."""

    @unchecked_kernel
    def multiply(
        self, a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int
    ) -> None:
        """c = bias + a·b, over the rows of `a` and `b`; `a` may be any view, such as a transpose.

        RELU then zeroes the negative results. GATED zeroes those where `gate` is not positive.
        """
        rows, depth, columns = len(a), len(b), b.shape[1]
        for first in range(0, depth, DEPTH):
            last = min(first + DEPTH, depth)
            end = finish if last == depth else PLAIN
            j = 0
            while WIDE and j + 64 <= columns:
                for i in range(0, rows - 3, 4):
                    _block_64(a, b, c, bias, gate, end, i, j, first, last)
                for i in range(rows - rows % 4, rows):
                    _row_64(a, b, c, bias, gate, end, i, j, first, last)
                j += 64
            if WIDE and j + 32 <= columns:
                for i in range(0, rows - 3, 4):
                    _block_32(a, b, c, bias, gate, end, i, j, first, last)
                for i in range(rows - rows % 4, rows):
                    _row_32(a, b, c, bias, gate, end, i, j, first, last)
                j += 32
            while j < columns:
                tall = 0 if WIDE else rows - rows % 12
                for i in range(0, tall, 6):
                    _tall_16(a, b, c, bias, gate, end, i, j, first, last)
                for i in range(tall, rows - NARROW_HEIGHT + 1, NARROW_HEIGHT):
                    _block_16(a, b, c, bias, gate, end, i, j, first, last)
                for i in range(rows - rows % NARROW_HEIGHT, rows):
                    _row_16(a, b, c, bias, gate, end, i, j, first, last)
                j += 16


@unchecked_kernel
def multiply_first_row(a: Floats, b: Floats, c: Floats, bias: Floats, finish: int) -> None:
    """`multiply` for acting on a single observation, with none of its set-up."""
    j, columns, depth = 0, b.shape[1], len(b)
    while j + 64 <= columns:
        _row_64(a, b, c, bias, c, finish, 0, j, 0, depth)
        j += 64
    if j + 32 <= columns:
        _row_32(a, b, c, bias, c, finish, 0, j, 0, depth)
        j += 32
    if j < columns:
        _row_16(a, b, c, bias, c, finish, 0, j, 0, depth)


@unchecked_kernel
def multiply_transposed(a: Floats, b: Floats, c: Floats, bias: Floats) -> None:
    """c = bias + a·bᵀ, over the rows of `c`. For columns too few to fill a tile."""
    for j in range(len(b)):
        for i in range(len(c)):
            c[i, j] = bias[j] + dot_rows(a, i, b, j)


@unchecked_kernel
def transpose(source: Floats, target: Floats) -> None:
    for i in range(0, len(source), LANES):
        for j in range(0, source.shape[1], LANES):
            transpose_block(source, target, i, j)
