"""The vector-register routines that LLVM does not find by itself, as numba intrinsics.

They check no bounds, and need every row that they read as vectors padded to `LANES`.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 16
PLAIN, RELU, GATED = 0, 1, 2  # what happens to a finished sum
WORD, INT, FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()


class Vectors:
    """Writes instructions on vectors of `width` floats. LLVM fits them to the processor."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any, width: int) -> None:
        self.builder, self.width = builder, width
        self.type = ir.VectorType(FLOAT, width)
        self.zero = self.type([0.0] * width)
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, args, strict=True)
        ]

    def address(self, array: Any, *indices: Any, content: Any = None) -> Any:
        builder, offset = self.builder, WORD(0)
        for axis, index in enumerate(indices):
            offset = builder.add(
                offset, builder.mul(index, builder.extract_value(array.strides, axis))
            )
        place = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
        return builder.bitcast(place, (content or self.type).as_pointer())

    def load(self, array: Any, *indices: Any) -> Any:
        return self.builder.load(self.address(array, *indices), align=4)

    def store(self, value: Any, array: Any, *indices: Any) -> None:
        self.builder.store(value, self.address(array, *indices), align=4)

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(left, right, ir.VectorType(INT, len(lanes))(lanes))

    def spread(self, array: Any, *indices: Any) -> Any:
        """One element, in every lane."""
        return self.repeat(self.builder.load(self.address(array, *indices, content=FLOAT)))

    def repeat(self, element: Any) -> Any:
        first_lane = self.builder.insert_element(self.zero, element, INT(0))
        return self.shuffle(first_lane, self.zero, [0] * self.width)

    def variable(self) -> Any:
        return cgutils.alloca_once_value(self.builder, self.zero)

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        builder, kind = self.builder, ir.FunctionType(self.type, [self.type] * 3)
        fused = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.fmuladd.v{self.width}f32"
        )
        builder.store(builder.call(fused, [left, right, builder.load(total)]), total)

    def count(self, start: Any, stop: Any, stride: int) -> Any:
        return cgutils.for_range_slice(self.builder, start, stop, WORD(stride))


def tile(height: int, width: int) -> Any:
    """An intrinsic for c[i : i + height, j : j + width] of `multiply`, from some of its terms.

    The sums stay in registers, with the bias applied on the way in and the ReLU on the way out.
    """
    # One row alone would wait on each addition in turn, so it keeps several partial sums.
    partial_sums = 4 if height == 1 and width <= 2 * LANES else 1

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(context, builder, signature, args, width)
        a, b, c, bias, gate, finish, i, j, first, last = v.arguments
        rows = [builder.add(i, WORD(row)) for row in range(height)]
        totals, *spares = ([v.variable() for _ in rows] for _ in range(partial_sums))

        def add_term(k: Any, sums: list[Any]) -> None:
            b_row = v.load(b, k, j)
            for row, total in zip(rows, sums, strict=True):
                v.add_product(total, v.spread(a, row, k), b_row)

        fresh = builder.icmp_signed("==", first, WORD(0))
        for row, total in zip(rows, totals, strict=True):
            start = builder.select(fresh, v.address(bias, j), v.address(c, row, j))
            builder.store(builder.load(start, align=4), total)

        whole = builder.sub(last, builder.urem(builder.sub(last, first), WORD(partial_sums)))
        with v.count(first, whole, partial_sums) as (k, _):
            for part, sums in enumerate([totals, *spares]):
                add_term(builder.add(k, WORD(part)), sums)
        with v.count(whole, last, 1) as (k, _):
            add_term(k, totals)
        for (spare,) in spares:
            builder.store(builder.fadd(builder.load(totals[0]), builder.load(spare)), totals[0])

        for mode in (RELU, GATED):
            with builder.if_then(builder.icmp_signed("==", finish, WORD(mode))):
                for row, total in zip(rows, totals, strict=True):
                    value = builder.load(total)
                    test = value if mode == RELU else v.load(gate, row, j)
                    shut = builder.fcmp_ordered("<=", test, v.zero)
                    builder.store(builder.select(shut, v.zero, value), total)
        for row, total in zip(rows, totals, strict=True):
            v.store(builder.load(total), c, row, j)

    @intrinsic
    def compute(typing_context, a, b, c, bias, gate, finish, i, j, first, last):  # type: ignore[no-untyped-def]
        return types.none(a, b, c, bias, gate, *[types.int64] * 5), generate

    return compute


@intrinsic
def dot_rows(typing_context, a, i, b, j):  # type: ignore[no-untyped-def]
    """a[i]·b[j]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        v = Vectors(context, builder, signature, args, LANES)
        left, left_row, right, right_row = v.arguments
        total = v.variable()
        with v.count(WORD(0), builder.extract_value(right.shape, 1), LANES) as (k, _):
            v.add_product(total, v.load(left, left_row, k), v.load(right, right_row, k))
        sums = builder.load(total)
        for half in (8, 4, 2, 1):
            low, high = (v.shuffle(sums, sums, [*range(k, k + half)]) for k in (0, half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, INT(0))

    return types.float32(a, types.int64, b, types.int64), generate


@intrinsic
def add_row(typing_context, a, i, b, j, scale):  # type: ignore[no-untyped-def]
    """a[i] += scale·b[j]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(context, builder, signature, args, LANES)
        target, target_row, source, source_row, factor = v.arguments
        factors, total = v.repeat(factor), v.variable()
        with v.count(WORD(0), builder.extract_value(source.shape, 1), LANES) as (k, _):
            builder.store(v.load(target, target_row, k), total)
            v.add_product(total, factors, v.load(source, source_row, k))
            v.store(builder.load(total), target, target_row, k)

    return types.none(a, types.int64, b, types.int64, types.float32), generate


@intrinsic
def transpose_block(typing_context, source, target, i, j):  # type: ignore[no-untyped-def]
    """target[j : j + 16, i : i + 16] = source[i : i + 16, j : j + 16].T"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v, half = Vectors(context, builder, signature, args, LANES), LANES // 2
        matrix, result, top, left = v.arguments
        rows = [v.load(matrix, builder.add(top, WORD(k)), left) for k in range(LANES)]
        zips = [
            [lane + side for lane in range(k, k + half) for side in (0, LANES)] for k in (0, half)
        ]
        for _ in range(4):  # each riffle moves one bit of the row's number into the column's
            rows = [
                v.shuffle(rows[k], rows[k + half], lanes) for k in range(half) for lanes in zips
            ]
        for k, row in enumerate(rows):
            v.store(row, result, builder.add(left, WORD(k)), top)

    return types.none(source, target, types.int64, types.int64), generate
