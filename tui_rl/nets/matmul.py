"""The matrix product behind every layer.

At these sizes a BLAS call spends most of its time getting ready, and LLVM does not find register
tiling by itself. So one numba intrinsic spells out a tile: a few rows of the result are held in
vector registers while the sum runs, with the bias and the ReLU applied on the way in and out.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from tui_rl.arrays import Floats
from tui_rl.jit import kernel

LANES = 16  # the rows of b and c are padded to a multiple of this many floats
PLAIN, RELU, GATED = 0, 1, 2  # what happens to a finished sum
DEPTH = 256  # terms summed in one pass, so that a panel of b stays in the cache

# With AVX-512 a tile can be 4 × 64 floats. Other processors have the registers for 4 × 16.
WIDE = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
NARROW_HEIGHT = 8 if WIDE else 4

WORD, INT = ir.IntType(64), ir.IntType(32)


def _tile(height: int, width: int) -> Any:
    """An intrinsic that computes c[i : i + height, j : j + width] from terms `first` to `last`."""
    vector = ir.VectorType(ir.FloatType(), width)
    zero = vector([0.0] * width)
    # One row alone would wait on each addition in turn, so it keeps several partial sums.
    partial_sums = 4 if height == 1 and width <= 2 * LANES else 1

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, b, c, bias, gate = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], args, strict=False)
        )
        finish, i, j, first, last = args[5:]
        rows = [builder.add(i, WORD(row)) for row in range(height)]
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )

        def address(array: Any, indices: list[Any], content: Any) -> Any:
            offset = WORD(0)
            for axis, index in enumerate(indices):
                stride = builder.extract_value(array.strides, axis)
                offset = builder.add(offset, builder.mul(index, stride))
            data = builder.bitcast(array.data, cgutils.voidptr_t)
            return builder.bitcast(builder.gep(data, [offset]), content.as_pointer())

        def load(array: Any, *row: Any) -> Any:
            return builder.load(address(array, [*row, j], vector), align=4)

        def add_term(k: Any, totals: list[Any]) -> None:
            b_row = load(b, k)
            for row, total in zip(rows, totals, strict=True):
                factor = builder.load(address(a, [row, k], ir.FloatType()))
                lane = builder.insert_element(zero, factor, INT(0))
                spread = builder.shuffle_vector(lane, zero, ir.VectorType(INT, width)([0] * width))
                builder.store(
                    builder.call(multiply_add, [spread, b_row, builder.load(total)]), total
                )

        def count(start: Any, stop: Any, stride: int) -> Any:
            return cgutils.for_range_slice(builder, start, stop, WORD(stride))

        sums = [
            [cgutils.alloca_once_value(builder, zero) for _ in rows] for _ in range(partial_sums)
        ]
        fresh = builder.icmp_signed("==", first, WORD(0))
        for row, total in zip(rows, sums[0], strict=True):
            start = builder.select(fresh, address(bias, [j], vector), address(c, [row, j], vector))
            builder.store(builder.load(start, align=4), total)

        left_over = builder.urem(builder.sub(last, first), WORD(partial_sums))
        whole = builder.sub(last, left_over)
        with count(first, whole, partial_sums) as (k, _):
            for part, totals in enumerate(sums):
                add_term(builder.add(k, WORD(part)), totals)
        with count(whole, last, 1) as (k, _):
            add_term(k, sums[0])
        for totals in sums[1:]:
            both = builder.fadd(builder.load(sums[0][0]), builder.load(totals[0]))
            builder.store(both, sums[0][0])

        for mode in (RELU, GATED):
            with builder.if_then(builder.icmp_signed("==", finish, WORD(mode))):
                for row, total in zip(rows, sums[0], strict=True):
                    value = builder.load(total)
                    test = value if mode == RELU else load(gate, row)
                    shut = builder.fcmp_ordered("<=", test, zero)
                    builder.store(builder.select(shut, zero, value), total)
        for row, total in zip(rows, sums[0], strict=True):
            builder.store(builder.load(total), address(c, [row, j], vector), align=4)

    @intrinsic
    def tile(typing_context, a, b, c, bias, gate, finish, i, j, first, last):  # type: ignore[no-untyped-def]
        return types.none(a, b, c, bias, gate, *[types.int64] * 5), generate

    return tile


_block_64, _row_64 = _tile(4, 64), _tile(1, 64)
_block_32, _row_32 = _tile(4, 32), _tile(1, 32)
_block_16, _row_16 = _tile(NARROW_HEIGHT, 16), _tile(1, 16)


@kernel
def multiply_row(a: Floats, i: int, b: Floats, c: Floats, bias: Floats, finish: int) -> None:
    """Row i of `multiply`, for acting on a single observation."""
    j, columns, depth = 0, b.shape[1], len(b)
    while j + 64 <= columns:
        _row_64(a, b, c, bias, c, finish, i, j, 0, depth)
        j += 64
    if j + 32 <= columns:
        _row_32(a, b, c, bias, c, finish, i, j, 0, depth)
        j += 32
    if j < columns:
        _row_16(a, b, c, bias, c, finish, i, j, 0, depth)


@kernel
def multiply(a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int) -> None:
    """c = bias + a·b, over the rows of `a` and `b`; `a` may be any view, such as a transpose.

    RELU then zeroes the negative results. GATED zeroes those where `gate` is not positive.
    """
    rows, depth, columns = len(a), len(b), b.shape[1]
    for first in range(0, depth, DEPTH):
        last = min(first + DEPTH, depth)
        end = finish if last == depth else PLAIN
        j = 0
        while j < columns:
            i = 0
            if WIDE and j + 64 <= columns:
                while i + 4 <= rows:
                    _block_64(a, b, c, bias, gate, end, i, j, first, last)
                    i += 4
                while i < rows:
                    _row_64(a, b, c, bias, gate, end, i, j, first, last)
                    i += 1
                j += 64
            elif WIDE and j + 32 <= columns:
                while i + 4 <= rows:
                    _block_32(a, b, c, bias, gate, end, i, j, first, last)
                    i += 4
                while i < rows:
                    _row_32(a, b, c, bias, gate, end, i, j, first, last)
                    i += 1
                j += 32
            else:
                while i + NARROW_HEIGHT <= rows:
                    _block_16(a, b, c, bias, gate, end, i, j, first, last)
                    i += NARROW_HEIGHT
                while i < rows:
                    _row_16(a, b, c, bias, gate, end, i, j, first, last)
                    i += 1
                j += 16
