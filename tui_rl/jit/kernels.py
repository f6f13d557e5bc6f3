"""Functions that numba compiles when they are first needed."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.function = function
        self.options = options

    @cached_property
    def entry(self) -> Any:
        """The version that Python calls. It releases the GIL and is cached on disk."""
        from tui_rl.jit.compiler import compile_entry

        return compile_entry(self.function, self.options)

    @cached_property
    def inner(self) -> Any:
        """The version that other kernels call, and are compiled together with."""
        from tui_rl.jit.compiler import compile_inner

        return compile_inner(self.function, self.options)

    @property
    def _numba_type_(self) -> Any:
        return self.inner._numba_type_

    def __call__(self, *args: Any) -> Any:
        result = self.entry(*args)
        # A view made in compiled code does not keep its owner alive.
        return result.copy() if type(result) is np.ndarray else result

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        return MethodType(self if instance.compiles else self.function, instance)


def kernel(function: Function) -> Function:
    """Compile a function, or a method of a `Compiled` class."""
    return cast(Function, Kernel(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they use vector instructions."""
    # Not fastmath=True: that would also remove the NaN checks that detect divergence.
    return cast(Function, Kernel(function, fastmath={"reassoc", "contract", "nsz"}))
