"""The vector-register routines that LLVM does not find by itself, as numba intrinsics.

They check no bounds, and need every row that they read as vectors padded to `LANES`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from tui_rl.jit.arrays import INT, WORD, Fields, loop_hints

LANES = 16
PLAIN, RELU, GATED = 0, 1, 2  # what happens to a finished sum
FLOAT = ir.FloatType()


class Vectors:
    """Writes instructions on vectors of `width` floats. LLVM fits them to the processor."""

    def __init__(self, builder: Any, signature: Any, args: Any, width: int) -> None:
        self.builder, self.width = builder, width
        self.type = ir.VectorType(FLOAT, width)
        self.zero = self.constant(0.0)
        self.arguments = [*self._unpacked(signature.args, args)]

    def _unpacked(self, kinds: Any, values: Any) -> Iterator[Any]:
        """A tuple's items count as arguments of their own."""
        for kind, value in zip(kinds, values, strict=True):
            if isinstance(kind, types.BaseTuple):
                yield from self._unpacked(kind, cgutils.unpack_tuple(self.builder, value))
            elif isinstance(kind, types.Array):
                yield Fields(self.builder, value)
            else:
                yield value

    def constant(self, value: float) -> Any:
        return self.type([float(value)] * self.width)

    def stride(self, array: Any, axis: int = 0) -> Any:
        return self.builder.extract_value(array.strides, axis)

    def move(self, address: Any, steps: Any, stride: Any) -> Any:
        return self.builder.gep(address, [self.builder.mul(steps, stride)])

    def address(self, array: Any, *indices: Any) -> Any:
        address = self.builder.bitcast(array.data, cgutils.voidptr_t)
        for axis, index in enumerate(indices):
            address = self.move(address, index, self.stride(array, axis))
        return address

    def load(self, address: Any, content: Any = None) -> Any:
        pointer = self.builder.bitcast(address, (content or self.type).as_pointer())
        return self.builder.load(pointer, align=4)

    def store(self, value: Any, address: Any) -> None:
        self.builder.store(value, self.builder.bitcast(address, value.type.as_pointer()), align=4)

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(left, right, ir.VectorType(INT, len(lanes))(lanes))

    def repeat(self, element: Any) -> Any:
        first_lane = self.builder.insert_element(self.zero, element, INT(0))
        return self.shuffle(first_lane, self.zero, [0] * self.width)

    def variable(self, value: Any = None) -> Any:
        return cgutils.alloca_once_value(self.builder, value or self.zero)

    def multiply_add(self, left: Any, right: Any, term: Any) -> Any:
        kind, name = ir.FunctionType(self.type, [self.type] * 3), f"llvm.fmuladd.v{self.width}f32"
        fused = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(fused, [left, right, term])

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        self.builder.store(self.multiply_add(left, right, self.builder.load(total)), total)

    def at_least(self, floor: Any, value: Any) -> Any:
        """NaN stays NaN, so that divergence shows."""
        return self.builder.select(self.builder.fcmp_ordered(">", floor, value), floor, value)

    def round_down(self, count: Any, multiple: int) -> Any:
        return self.builder.sub(count, self.builder.urem(count, WORD(multiple)))

    @contextmanager
    def count(self, start: Any, stop: Any, stride: int = 1) -> Iterator[Any]:
        """A loop that LLVM does not unroll, which would only spill registers."""
        with cgutils.for_range_slice(self.builder, start, stop, WORD(stride)) as (index, _):
            yield index
            last_block = self.builder.block
        hints = loop_hints(self.builder.module, ["llvm.loop.unroll.disable"])
        last_block.terminator.set_metadata("llvm.loop", hints)

    @contextmanager
    def set_bits(self, word: Any) -> Iterator[Any]:
        """A loop over the places of the word's ones, from the lowest."""
        builder, left = self.builder, self.variable(word)
        body, end = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(cgutils.is_not_null(builder, word), body, end)
        builder.position_at_end(body)
        bits = builder.load(left)
        yield builder.cttz(bits, cgutils.true_bit)
        bits = builder.and_(bits, builder.sub(bits, WORD(1)))  # clears the lowest one
        builder.store(bits, left)
        builder.cbranch(cgutils.is_not_null(builder, bits), body, end)
        builder.position_at_end(end)


def tiles(height: int, width: int, sparse: bool = False) -> Any:
    """An intrinsic that adds a[top:bottom, first:last]·panel to c[top:bottom, j : j + width].

    It takes `height` rows at a time, whose sums stay in registers. They start from the bias if
    `first` is 0. The panel is the part of `b` that starts at [k, column]. If `sparse`, the terms of
    row i are only those whose bits are set in nonzero[i].
    """
    # One narrow row would wait on each addition in turn, so it keeps several partial sums.
    partial_sums = 4 if height == 1 and width <= 2 * LANES else 1

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(builder, signature, args, width)
        a, first, last, nonzero, c, bias, gate, finish, b, k, column, top, bottom, j = v.arguments
        depth, panel = builder.sub(last, first), v.address(b, k, column)
        fresh = builder.icmp_signed("==", first, WORD(0))
        starts = builder.select(fresh, v.address(bias, j), v.address(c, WORD(0), j))
        start_stride = builder.select(fresh, WORD(0), v.stride(c))

        def rows_from(address: Any, stride: Any) -> list[Any]:
            return [v.move(address, WORD(row), stride) for row in range(height)]

        def add_term(term: Any, sums: list[Any]) -> None:
            b_row = v.load(v.move(panel, term, v.stride(b)))
            factors = rows_from(v.move(a_rows, term, v.stride(a, 1)), v.stride(a))
            for factor, total in zip(factors, sums, strict=True):
                v.add_product(total, v.repeat(v.load(factor, FLOAT)), b_row)

        with v.count(top, bottom, height) as i:
            a_rows = v.address(a, i, first)
            places = rows_from(v.move(starts, i, start_stride), start_stride)
            totals = [v.variable(v.load(place)) for place in places]
            extra_sums = [v.variable() for _ in range(partial_sums - 1)]
            done = WORD(0)
            if extra_sums:
                done = v.round_down(depth, partial_sums)
                with v.count(WORD(0), done, partial_sums) as term:
                    for offset, part in enumerate([*totals, *extra_sums]):
                        add_term(builder.add(term, WORD(offset)), [part])
            if sparse:
                terms = v.set_bits(v.load(v.address(nonzero, i), WORD))
            else:
                terms = v.count(done, depth)
            with terms as term:
                add_term(term, totals)
            for part in extra_sums:
                builder.store(builder.fadd(builder.load(totals[0]), builder.load(part)), totals[0])

            with builder.if_then(builder.icmp_signed("==", finish, WORD(RELU))):
                for total in totals:
                    builder.store(v.at_least(v.zero, builder.load(total)), total)
            with builder.if_then(builder.icmp_signed("==", finish, WORD(GATED))):
                places = rows_from(v.address(gate, i, j), v.stride(gate))
                for total, place in zip(totals, places, strict=True):
                    shut = builder.fcmp_ordered("<=", v.load(place), v.zero)
                    builder.store(builder.select(shut, v.zero, builder.load(total)), total)
            places = rows_from(v.address(c, i, j), v.stride(c))
            for total, place in zip(totals, places, strict=True):
                v.store(builder.load(total), place)

    @intrinsic
    def compute(typing_context, terms, result, panel, top, bottom, j):  # type: ignore[no-untyped-def]
        return types.none(terms, result, panel, *[types.int64] * 3), generate

    return compute


@intrinsic
def nonzero_along_row(typing_context, a, i, k):  # type: ignore[no-untyped-def]
    """A word whose bit n says that a[i, k + n] is not 0, for 16 values of n."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        v = Vectors(builder, signature, args, LANES)
        flags = builder.fcmp_unordered("!=", v.load(v.address(*v.arguments)), v.zero)
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), WORD)

    return types.int64(a, types.int64, types.int64), generate


@intrinsic
def nonzero_in_transpose(typing_context, a, i, first, last, nonzero):  # type: ignore[no-untyped-def]
    """Set bit n of nonzero[i] if a[i, first + n] is not 0, for this row and the next 15."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(builder, signature, args, LANES)
        matrix, row, start, stop, result = v.arguments
        ints, words = ir.VectorType(INT, LANES), ir.VectorType(WORD, LANES)
        found = words([0] * LANES)
        for shift in (0, 32):  # half a word is as wide as a float, so the lanes match
            low, bits = builder.add(start, WORD(shift)), v.variable(ints([0] * LANES))
            high = builder.add(low, WORD(32))
            high = builder.select(builder.icmp_signed("<", high, stop), high, stop)
            with v.count(WORD(0), builder.sub(high, low)) as back:
                k = builder.sub(builder.sub(high, WORD(1)), back)
                flags = builder.fcmp_unordered("!=", v.load(v.address(matrix, row, k)), v.zero)
                doubled = builder.add(builder.load(bits), builder.load(bits))
                builder.store(builder.sub(doubled, builder.sext(flags, ints)), bits)
            half = builder.zext(builder.load(bits), words)
            found = builder.or_(found, builder.shl(half, words([shift] * LANES)))
        v.store(found, v.address(result, row))

    return types.none(a, *[types.int64] * 3, nonzero), generate


def dots(height: int) -> Any:
    """An intrinsic for a[i]·b[j], a[i + 1]·b[j] and so on: a tuple of `height`, a power of 2."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        v = Vectors(builder, signature, args, LANES)
        a, i, b, j = v.arguments
        totals = [v.variable() for _ in range(height)]
        with v.count(WORD(0), builder.extract_value(b.shape, 1), LANES) as k:
            for row, total in enumerate(totals):
                a_row = v.load(v.address(a, builder.add(i, WORD(row)), k))
                v.add_product(total, a_row, v.load(v.address(b, j, k)))
        # Each row's lanes are halved until one is left. Rows share a vector as they come to fit.
        sums = [builder.load(total) for total in totals]
        for half in (8, 4, 2, 1):
            together = 2 if half < 8 and len(sums) > 1 else 1
            low = [lane for lane in range(together * sums[0].type.count) if not lane & half]
            high = [lane + half for lane in low]
            pairs = zip(sums[::together], sums[together - 1 :: together], strict=True)
            sums = [builder.fadd(v.shuffle(*pair, low), v.shuffle(*pair, high)) for pair in pairs]
        results = [builder.extract_element(sums[0], INT(row)) for row in range(height)]
        return context.make_tuple(builder, signature.return_type, results)

    @intrinsic
    def compute(typing_context, a, i, b, j):  # type: ignore[no-untyped-def]
        return types.UniTuple(types.float32, height)(a, types.int64, b, types.int64), generate

    return compute


dot_row, dot_4_rows = dots(1), dots(4)


@intrinsic
def add_row(typing_context, a, i, b, j, scale):  # type: ignore[no-untyped-def]
    """a[i] += scale·b[j]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(builder, signature, args, LANES)
        target, target_row, source, source_row, factor = v.arguments
        with v.count(WORD(0), builder.extract_value(source.shape, 1), LANES) as k:
            place, term = v.address(target, target_row, k), v.load(v.address(source, source_row, k))
            v.store(v.multiply_add(v.repeat(factor), term, v.load(place)), place)

    return types.none(a, types.int64, b, types.int64, types.float32), generate


@intrinsic
def copy_panel(typing_context, b, first, last, j, panel):  # type: ignore[no-untyped-def]
    """panel[: last − first] = b[first:last, j : j + 64]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(builder, signature, args, 4 * LANES)
        source, start, stop, column, target = v.arguments
        with v.count(start, stop) as k:
            row = v.load(v.address(source, k, column))
            v.store(row, v.address(target, builder.sub(k, start)))

    return types.none(b, *[types.int64] * 3, panel), generate


@intrinsic
def transpose_block(typing_context, source, target, i, j):  # type: ignore[no-untyped-def]
    """target[j : j + 8, i : i + 8] = source[i : i + 8, j : j + 8].T"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = Vectors(builder, signature, args, 8)
        matrix, result, top, left = v.arguments
        rows = [v.load(v.address(matrix, builder.add(top, WORD(k)), left)) for k in range(8)]
        zips = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
        for _ in range(2):  # this transposes each quarter of the block where it is
            rows = [v.shuffle(rows[k], rows[k + 2], lanes) for k in (0, 1, 4, 5) for lanes in zips]
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        rows = [v.shuffle(rows[k], rows[k + 4], lanes) for lanes in halves for k in range(4)]
        for k, row in enumerate(rows):
            v.store(row, v.address(result, builder.add(left, WORD(k)), top))

    return types.none(source, target, types.int64, types.int64), generate


def odd_rational(numerator: tuple[float, ...], denominator: tuple[float, ...], limit: float) -> Any:
    """An intrinsic for x ← x·p(x²)/q(x²) on values[:count], each x first clipped to ±limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        done = WORD(0)
        for width in (2 * LANES, 4, 1):  # several registers at once, or each step waits on the last
            v = Vectors(builder, signature, args, width)
            values, count = v.arguments
            start, done = done, v.round_down(count, width)
            with v.count(start, done, width) as i:
                x = v.at_least(v.constant(-limit), v.load(v.address(values, i)))
                is_beyond = builder.fcmp_ordered("<", v.constant(limit), x)
                x = builder.select(is_beyond, v.constant(limit), x)
                square = builder.fmul(x, x)
                top, bottom = v.constant(numerator[0]), v.constant(denominator[0])
                for above, below in zip(numerator[1:], denominator[1:], strict=True):
                    top = v.multiply_add(top, square, v.constant(above))
                    bottom = v.multiply_add(bottom, square, v.constant(below))
                v.store(builder.fdiv(builder.fmul(x, top), bottom), v.address(values, i))

    @intrinsic
    def compute(typing_context, values, count):  # type: ignore[no-untyped-def]
        return types.none(values, types.int64), generate

    return compute
