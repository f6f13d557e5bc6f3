"""A clock that compiled code can read."""

import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

WORD, INT = ir.IntType(64), ir.IntType(32)


def now() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)


@intrinsic
def _clock_gettime(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        timespec = cgutils.alloca_once(builder, ir.ArrayType(WORD, 2))
        function_type = ir.FunctionType(INT, [INT, timespec.type])
        function = cgutils.get_or_insert_function(builder.module, function_type, "clock_gettime")
        builder.call(function, [INT(time.CLOCK_MONOTONIC), timespec])
        return builder.load(timespec)

    return types.UniTuple(types.int64, 2)(), generate


@overload(now)
def _compiled_now() -> Any:
    def read():  # type: ignore[no-untyped-def]  # numba wants this signature to match exactly
        seconds, nanoseconds = _clock_gettime()
        return seconds + 1e-9 * nanoseconds

    return read
