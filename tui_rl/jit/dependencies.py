"""What a function's compiled form depends on: its code, and the globals that it reads.

numba freezes globals into compiled code, and its own cache misses a change to one, or to a callee
in another file. So everything compiled is filed under a fingerprint of all of those.
"""

import dis
import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tui_rl.jit.kernels import Kernel
from tui_rl.user_code import LIBRARIES

KNOWN_TO_NUMBA = ("numpy", "math", "cmath", "numba", "llvmlite", "operator", "builtins")
CONSTANTS = (bool, int, float, complex, str, bytes, type(None), np.generic)
OTHER_LIBRARIES = {*sys.stdlib_module_names, "torch", "jax", "gymnasium", "scipy", "pandas"}


class _InProgress(threading.local):
    """What this thread is fingerprinting, so that recursion comes to an end."""

    things: tuple[Any, ...] = ()


_in_progress = _InProgress()
_library_fingerprints: dict[Any, str] = {}  # which cannot change while we run
_other_fingerprints: dict[Any, str] = {}


def forget_fingerprints() -> None:
    """A notebook can change a global or a method between two runs of the same class."""
    _other_fingerprints.clear()
    for remembered in (methods_of, assigned_global, misspelt_overrides, uses_other_framework):
        remembered.cache_clear()


def code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def uses(code: CodeType, operation: str) -> bool:
    return dis.opmap[operation] in code.co_code[::2]


def names_used(function: FunctionType) -> list[str]:
    """The names of the globals and the attributes in its code."""
    return [name for code in code_objects(function.__code__) for name in code.co_names]


def globals_read(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in names_used(function) if name in known}


def package_of(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return name.partition(".")[0] if isinstance(name, str) else ""


def members_used(value: Any, function: FunctionType) -> dict[str, Any] | None:
    """If `value` is a module or a class: what the function may take from it, as in `helpers.f`."""
    if not isinstance(value, ModuleType | type) or package_of(value) in KNOWN_TO_NUMBA:
        return None
    owners = reversed(value.__mro__[:-1]) if isinstance(value, type) else [value]
    members = {name: member for owner in owners for name, member in vars(owner).items()}
    return {name: members[name] for name in names_used(function) if name in members}


def class_key(kind: type) -> str:
    """Tells a class from the others that an object inherits from, in any process."""
    return f"{kind.__name__} {len(kind.__mro__)}"


@cache
def methods_of(kind: type) -> list[FunctionType]:
    members = (member for owner in kind.__mro__[:-1] for member in vars(owner).values())
    functions = (getattr(m, "function", getattr(m, "__func__", m)) for m in members)
    return [function for function in functions if isinstance(function, FunctionType)]


@cache
def assigned_global(kind: type) -> str | None:
    """The name of a global that one of the class's methods assigns, if there is one."""
    for method in methods_of(kind):
        for code in code_objects(method.__code__):
            if uses(code, "STORE_GLOBAL"):
                steps = dis.get_instructions(code)
                return next(step.argval for step in steps if step.opname == "STORE_GLOBAL")
    return None


@cache
def misspelt_overrides(kind: type) -> dict[str, str]:
    """The user's methods that nothing calls, each with the inherited one that it nearly spells."""
    methods = methods_of(kind)
    ours = {m.__name__ for m in methods if m.__code__.co_filename.startswith(LIBRARIES)}
    own = {m.__name__ for m in methods} - ours
    unused = own and own - {name for method in methods for name in names_used(method)}
    close = {name: get_close_matches(name, ours, 1, cutoff=0.8) for name in sorted(unused)}
    return {name: found[0] for name, found in close.items() if found and name[0] != "_"}


@cache
def uses_other_framework(kind: type) -> bool:
    """Whether it uses torch or JAX. It then never compiles, and making one may claim a GPU."""
    methods = (m for m in methods_of(kind) if not m.__code__.co_filename.startswith(LIBRARIES))
    read = (value for method in methods for value in globals_read(method).values())
    return any(package_of(value) in ("torch", "jax") for value in read)


def fingerprint(thing: FunctionType | type) -> str:
    """A hash of a function and all that it reads, or of a class's methods and constants."""
    if known := _library_fingerprints.get(thing) or _other_fingerprints.get(thing):
        return known
    if thing in _in_progress.things:
        return "recursive"
    _in_progress.things += (thing,)
    reader = None if isinstance(thing, type) else thing
    try:
        found = hashlib.sha1(repr(_describe(_read_by(thing), reader)).encode()).hexdigest()[:20]
    finally:
        _in_progress.things = _in_progress.things[:-1]
    if reader and reader.__code__.co_filename.startswith(LIBRARIES):
        _library_fingerprints[thing] = found
    else:
        _other_fingerprints[thing] = found
    return found


def _read_by(thing: FunctionType | type) -> tuple[Any, ...]:
    if isinstance(thing, type):
        members = (pair for owner in thing.__mro__[:-1] for pair in vars(owner).items())
        return tuple(pair for pair in members if not pair[0].startswith("__"))
    code, cells = thing.__code__, tuple(cell.cell_contents for cell in thing.__closure__ or ())
    return code, code.co_argcount, thing.__defaults__, cells, *globals_read(thing).values()


def _describe(value: Any, reader: FunctionType | None) -> Any:
    """Plain values that differ whenever code compiled from `reader` would."""
    if isinstance(value, CONSTANTS):
        return value
    if isinstance(value, tuple):
        return [_describe(item, reader) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha1(value.tobytes()).hexdigest()
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _place(value), _describe(value.co_consts, reader)
    if isinstance(value, Kernel):
        return value.checked, value.reorders, fingerprint(value.function)
    if isinstance(value, staticmethod) or package_of(type(value)) == "numba":
        return _describe(getattr(value, "__wrapped__", None), reader)
    if package_of(value) in KNOWN_TO_NUMBA:
        return getattr(value, "__name__", "")
    if isinstance(value, FunctionType):
        return fingerprint(value) if may_compile(value) else value.__qualname__
    if reader and (members := members_used(value, reader)) is not None:
        own = [(k, v) for k, v in members.items() if not isinstance(v, ModuleType | type)]
        key = class_key(value) if isinstance(value, type) else None
        return key, getattr(value, "_fields", None), _describe(tuple(own), reader)
    return type(value).__name__


def _place(code: CodeType) -> tuple[Any, ...]:
    """Messages name the user's file and lines, and a compiled `raise` holds the whole path."""
    if (file := code.co_filename).startswith(LIBRARIES):
        return ()
    return file if uses(code, "RAISE_VARARGS") else os.path.basename(file), *code.co_lines()


def may_compile(function: FunctionType) -> bool:
    """Another library's functions are left alone."""
    file = function.__code__.co_filename
    return not file.startswith(LIBRARIES) or package_of(function) not in OTHER_LIBRARIES
