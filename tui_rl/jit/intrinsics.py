"""What compiled code needs from outside numba: a clock, raw memory, and calls into Python."""

import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from tui_rl.jit.arrays import INT, WORD, uncounted
from tui_rl.jit.objects import Compiled


@intrinsic
def now(typing_context: Any) -> Any:
    """As `time.clock_gettime(time.CLOCK_MONOTONIC)`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        timespec = cgutils.alloca_once(builder, ir.ArrayType(WORD, 2))
        function_type = ir.FunctionType(INT, [INT, timespec.type])
        function = cgutils.get_or_insert_function(builder.module, function_type, "clock_gettime")
        builder.call(function, [INT(time.CLOCK_MONOTONIC), timespec])
        parts = cgutils.unpack_tuple(builder, builder.load(timespec))
        seconds, nanoseconds = (builder.sitofp(part, ir.DoubleType()) for part in parts)
        return builder.fadd(seconds, builder.fmul(nanoseconds, ir.DoubleType()(1e-9)))

    return types.float64(), generate


@intrinsic
def copy_memory(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, start = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memcpy(builder, to, start, args[2], 1)

    return types.none(types.int64, types.int64, types.int64), generate


@intrinsic
def borrowed(typing_context: Any, array: Any) -> Any:
    """The array with its references not counted, for an argument that is to be returned."""
    return array(array), lambda context, builder, _, args: uncounted(builder, array, *args)


@intrinsic
def _call_python(typing_context: Any, callback: Any, arguments: Any) -> Any:
    result = callback.fields.get("returns", (0, types.none))[1]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        gil, environment = python.gil_ensure(), context.get_env_manager(builder)
        context.nrt.incref(builder, arguments, args[1])  # boxing takes a reference
        owner = python.from_native_value(callback, args[0], environment)
        packed = python.from_native_value(arguments, args[1], environment)
        function = python.object_getattr_string(owner, "function")
        returned = python.call(function, packed)
        with builder.if_then(cgutils.is_not_null(builder, returned)):
            if isinstance(result, types.Array):  # a link's result is valid until its next call
                python.object_setattr_string(owner, "latest", returned)
        for reference in (owner, packed, function):
            python.decref(reference)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, returned)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        value = python.to_native_value(result, returned).value
        context.nrt.decref(builder, result, value)
        python.decref(returned)
        python.gil_release(gil)
        return value

    return result(callback, arguments), generate


class Callback(Compiled):
    """A Python function behind a compiled method."""

    def __init__(self, function: Any, returns: Any) -> None:
        self.function, self.returns = function, returns

    def call(self, arguments: tuple[Any, ...]) -> Any:
        return _call_python(self, arguments)
