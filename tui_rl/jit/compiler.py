"""A kernel's compiled versions: one to inline, one to link to, and one for Python to call."""

import warnings
from enum import Enum, auto
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, NumbaWarning

from tui_rl.jit import dual_types  # noqa: F401 (it extends numba)
from tui_rl.jit.binding import bound
from tui_rl.jit.cache import DiskCache
from tui_rl.jit.dependencies import fingerprint
from tui_rl.jit.kernels import Kernel, as_kernel
from tui_rl.jit.pipeline import EntryCompiler, InlinedCompiler
from tui_rl.jit.refusals import explain

# Not fastmath=True: that would also remove the NaN checks that detect divergence.
REORDERING = {"reassoc", "contract", "nsz"}

_dispatchers: dict[object, Any] = {}
_addresses: dict[object, int | str] = {}  # or why there is none

warnings.filterwarnings("ignore", category=NumbaWarning, module=r"numba\.|tui_rl\.")


class NotCompilable(TypeError):
    """The message names the line, and what to write instead."""


class Role(Enum):
    INLINED = auto()  # into the kernels that call it
    LINKED = auto()  # called by its address alone
    CALLED = auto()  # by Python too, through a wrapper that releases the GIL


def _dispatcher(kernel: Kernel, role: Role) -> Any:
    key = (fingerprint(kernel.function), kernel.checked, kernel.reorders, role.name)
    if key not in _dispatchers:
        dispatcher = numba.njit(
            bound(kernel.function),
            error_model="numpy",
            boundscheck=kernel.checked,
            fastmath=REORDERING if kernel.reorders else False,
            no_cfunc_wrapper=True,
            no_cpython_wrapper=role != Role.CALLED,
            forceinline=role == Role.INLINED,  # a call passes each array as 7 words or more
            nogil=role == Role.CALLED,
            pipeline_class=InlinedCompiler if role == Role.INLINED else EntryCompiler,
        )
        if role != Role.INLINED:
            dispatcher._cache = DiskCache(key)
        _dispatchers.setdefault(key, dispatcher)
    return _dispatchers[key]


def inlined(kernel: Kernel) -> Any:
    """The version that other kernels call, and are compiled together with."""
    return _dispatcher(kernel, Role.INLINED)


def call(kernel: Kernel, arguments: tuple[Any, ...]) -> Any:
    """Call a kernel from Python, compiling it first if need be."""
    try:
        return _dispatcher(kernel, Role.CALLED)(*arguments)
    except NumbaError as error:
        name = kernel.function.__name__
        raise NotCompilable(f"{name} does not take these values: {explain(error)}") from error


def address(function: Any, result: Any, arguments: tuple[Any, ...]) -> int:
    """Where the code for these types starts."""
    kernel = as_kernel(function)
    role = Role.CALLED if function is kernel else Role.LINKED
    key = (fingerprint(kernel.function), result, arguments)
    if key not in _addresses:
        with global_compiler_lock:
            try:
                dispatcher = _dispatcher(kernel, role)
                dispatcher.compile(result(*arguments))
                compiled = dispatcher.overloads[arguments]
                assert compiled.signature.return_type == result
                name = compiled.fndesc.llvm_func_name
                _addresses[key] = compiled.library.get_pointer_to_function(name)
            except Exception as error:  # numba raises many kinds
                _addresses[key] = explain(error)
                raise NotCompilable(_addresses[key]) from error
    if isinstance(found := _addresses[key], str):
        raise NotCompilable(found)
    return found
