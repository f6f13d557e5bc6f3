"""Sharing large matrix products with a thread on another core.

Each core takes half of the rows, and works them out just as one core would, so the results do not
depend on the sharing. A product takes about 0.1 ms, too short to wake a sleeping thread for, so the
helper watches a word in memory.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.intrinsics import borrowed, now
from tui_rl.nets.matmul import NARROW_HEIGHT, Products, linked
from tui_rl.nets.simd import PLAIN

# In multiplications: a network needs one product of the first size for sharing to be worth
# compiling, and then shares those of the second.
LARGE_NETWORK, LARGE_PRODUCT = 2**21, 2**19
EMPTY, OFFERED, TAKEN = 0, 1, 2  # the state of the second half of a product
PATIENCE, NAP = 1e-3, 50  # after so many seconds without work, sleep this many µs between looks

sched_yield = types.ExternalFunction("sched_yield", types.int32())
usleep = types.ExternalFunction("usleep", types.int32(types.uint32))


@intrinsic
def _replace(typing_context, word, old, new):  # type: ignore[no-untyped-def]
    """If word[0] is `old`, make it `new` and return True. This is atomic, and a memory barrier."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(word)(context, builder, args[0]).data
        return builder.extract_value(builder.cmpxchg(address, args[1], args[2], "seq_cst"), 1)

    return types.boolean(word, types.int64, types.int64), generate


def _place(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(start, args[1].type.as_pointer())


@intrinsic
def _write(typing_context, memory, value):  # type: ignore[no-untyped-def]
    """Keep a tuple of numbers and borrowed arrays in `memory`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], _place(context, builder, signature, args))

    return types.none(memory, value), generate


@intrinsic
def _read(typing_context, memory, example):  # type: ignore[no-untyped-def]
    """The tuple that `_write` kept, which must have the example's types."""
    return example(memory, example), lambda *call: call[1].load(_place(*call))


class SharedProducts(Compiled):
    """`Products`, which offers half of each large one to the helper while `is_helped`."""

    def __init__(self, most_rows: int) -> None:
        self._multiply, self._helpers_multiply = (linked(Products(most_rows)) for _ in range(2))
        self._state, self._arguments = zeros(8, dtype=np.int64), zeros(64, dtype=np.int64)
        self._matrix, self.is_helped = zeros(1, 1), False

    @unchecked_kernel
    def multiply(
        self, a: Floats, b: Floats, c: Floats, bias: Floats, gate: Floats, finish: int
    ) -> None:
        # Rows that do not fill a tile are summed in another order, so only the last may be such.
        half = len(a) // (2 * NARROW_HEIGHT) * NARROW_HEIGHT
        if not (self.is_helped and half and len(a) * b.size >= LARGE_PRODUCT):
            self._multiply(a, b, c, bias, gate, finish)
            return
        a, b, c, bias, gate = borrowed(a), borrowed(b), borrowed(c), borrowed(bias), borrowed(gate)
        _write(self._arguments, (a[half:], b, c[half:], bias, gate[half:], finish))
        _replace(self._state, EMPTY, OFFERED)
        self._multiply(a[:half], b, c, bias, gate, finish)
        if _replace(self._state, OFFERED, EMPTY):  # the helper's core is not idle after all
            self._multiply(a[half:], b, c[half:], bias, gate[half:], finish)
        while not _replace(self._state, EMPTY, EMPTY):
            sched_yield()

    @unchecked_kernel
    def help(self) -> bool:
        """On the helper's thread: work out any half that is on offer."""
        if self._state[0] != OFFERED or not _replace(self._state, OFFERED, TAKEN):
            return False
        m = self._matrix
        a, b, c, bias, gate, finish = _read(self._arguments, (m[:, :1], m, m, m[0], m, PLAIN))
        self._helpers_multiply(a, b, c, bias, gate, finish)
        return _replace(self._state, TAKEN, EMPTY)


class Helper(Compiled):
    def __init__(self, products: list[SharedProducts]) -> None:
        self.products = products

    @unchecked_kernel
    def run(self) -> None:
        worked = now()
        while self.products[0].is_helped:
            for products in self.products:
                if products.help():
                    worked = now()
            if now() - worked < PATIENCE:
                sched_yield()
            else:
                usleep(NAP)


@contextmanager
def helping(products: list[SharedProducts]) -> Iterator[None]:
    """A helper for these, whose thread lasts no longer than the block."""
    thread = threading.Thread(target=Helper(products).run, name="second core", daemon=True)
    for each in products:
        each.is_helped = True
    thread.start()
    try:
        yield
    finally:
        for each in products:
            each.is_helped = False
        thread.join()
