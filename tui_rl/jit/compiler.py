"""The one place that configures numba, and its cache on disk."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

import tui_rl.jit.lowering  # noqa: F401 (registers the types)

PACKAGE = Path(__file__).parent.parent
COMPILED_SOURCES = ("jit", "maths", "nets", "envs", "agents", "training")
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path | None:
    """Where compiled code is kept, or None if nothing can be written there.

    numba's own check misses an edit to a callee in another file, so the folder's name is a hash
    of every source that is compiled.
    """
    digest = hashlib.sha1(numba.__version__.encode())
    for path in sorted(p for part in COMPILED_SOURCES for p in (PACKAGE / part).rglob("*.py")):
        source = path.read_bytes()
        if b"kernel" in source or b"numba" in source:  # the rest is never compiled
            digest.update(source)
    root = Path(os.environ.get("TUI_RL_CACHE") or user_cache_path("tui-rl"))
    folder = root / f"kernels-{digest.hexdigest()[:12]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def compile_inner(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    # Inlined, since a call passes every array as a dozen separate words.
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **OPTIONS, **options)


def compile_entry(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    dispatcher = numba.njit(function, nogil=True, **OPTIONS, **options)
    if (folder := cache_folder()) is None:
        return dispatcher
    with global_compiler_lock:  # leave the setting as it was for the user's own numba code
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        dispatcher.enable_caching()
        numba.config.CACHE_DIR = theirs
    save = dispatcher._cache.save_overload

    def save_if_possible(*overload: Any) -> None:
        # Unlocked, two processes can file different signatures under the same number.
        try:
            with FileLock(folder / "lock"):
                save(*overload)
        except OSError:
            return  # a full disk costs a later compile, not this run

    dispatcher._cache.save_overload = save_if_possible
    return dispatcher


def compile_address(dispatcher: Any, examples: tuple[Any, ...]) -> tuple[int, tuple[Any, ...]]:
    """A method's address, and its types: the result, then the arguments after `self`."""
    return _address(dispatcher, tuple(map(numba.typeof, examples)))


@cache
def _address(dispatcher: Any, arguments: tuple[Any, ...]) -> tuple[int, tuple[Any, ...]]:
    with global_compiler_lock:
        dispatcher.compile(arguments)
        compiled = dispatcher.overloads[arguments]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return address, (compiled.signature.return_type, *arguments[1:])
