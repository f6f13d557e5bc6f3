"""Functions that numba compiles when they are first needed."""

from collections.abc import Callable
from functools import update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    """A function to compile. `checked` is for its indices; `reorders` lets sums be reordered."""

    def __init__(
        self, function: Callable[..., Any], checked: bool = True, reorders: bool = False
    ) -> None:
        update_wrapper(self, function)
        self.function: Any = function
        self.checked, self.reorders = checked, reorders

    @property
    def _numba_type_(self) -> Any:
        from tui_rl.jit.compiler import inlined

        return inlined(self)._numba_type_

    def __call__(self, *args: Any) -> Any:
        from tui_rl.jit.compiler import call

        result = call(self, args)
        # A view made in compiled code does not keep its owner alive.
        return result.copy() if type(result) is np.ndarray else result

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)


def as_kernel(function: Any) -> Kernel:
    return function if isinstance(function, Kernel) else Kernel(function)


def kernel(function: Function) -> Function:
    """Compile this function or method even when Python calls it."""
    return cast(Function, Kernel(function))


def unchecked_kernel(function: Function) -> Function:
    """A kernel whose indices are not checked, so it must make sure of them itself."""
    return cast(Function, Kernel(function, checked=False))


def vector_kernel(function: Function) -> Function:
    """An unchecked kernel whose sums may be reordered, so that they use vector instructions."""
    return cast(Function, Kernel(function, checked=False, reorders=True))


def built_in(function: Function) -> Function:
    """Marks what has a compiled version of its own, in `object_types` or `dual_types`."""
    function.is_built_in = True  # type: ignore[attr-defined]
    return function


@built_in
def flat(value: Any) -> Any:
    """A number, a tuple of numbers or an array, as one sequence."""
    return np.ravel(value)
