"""Finding the user's own classes from references such as `my_agent.py:MyAgent`."""

import ctypes
import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from tui_rl.errors import InputError, quoted, unknown

Files = dict[Path, ModuleType]

_given: dict[str, Any] = {}  # classes handed to the Python API, or to a worker, by reference
_this_thread = threading.local()
_silence = threading.RLock()  # two threads that redirect at once would restore each other's sink


def reference(thing: Any) -> str:
    """How a run's file names a class. Text is taken to be such a name already."""
    if isinstance(thing, str):
        if thing.endswith(".py"):
            raise InputError(f"Name your class as FILE.py:Class, not {quoted(thing)}.")
        file, _, name = thing.rpartition(":")
        return f"{Path(file).expanduser().resolve()}:{name}" if file.endswith(".py") else thing
    text = f"{thing.__module__}:{thing.__qualname__}"
    _given[text] = thing
    return text


def is_ours(kind: type) -> bool:
    """Whether this package defines the class. A user's subclass of one of ours is theirs."""
    return kind.__module__.startswith("tui_rl.")


def is_outside_code(text: object) -> bool:
    if not isinstance(text, str) or ":" not in text:
        return False
    source, _, name = text.strip().rpartition(":")
    return source != "gymnasium" or name.isidentifier()  # gymnasium:Env-v0 is only an id


def is_class_reference(text: str) -> bool:
    source, _, name = text.rpartition(":")
    return text in _given or (bool(source) and name.isidentifier())


def was_given(text: str) -> bool:
    return text in _given


def remember(classes: dict[str, Any]) -> None:
    _given.update(classes)


def keep_files_in(files: Files) -> None:
    """From now on this thread reads each file once, so that an edit cannot change a run midway."""
    _this_thread.files = files


def resolve(text: str) -> Any:
    """The class that `text` names. This runs the code that defines it."""
    if text in _given:
        return _given[text]
    source, _, name = text.rpartition(":")
    if not source:
        raise InputError(f"Name your class as FILE.py:Class, not {quoted(text)}.")
    module = load(source)
    if not hasattr(module, name) and source == "__main__":
        raise InputError(f"{name} was defined in a script or a notebook. Use this run from there.")
    if not hasattr(module, name):
        classes = [k for k, v in vars(module).items() if isinstance(v, type)]
        raise unknown(f"class in {source}", name, classes)
    return getattr(module, name)


def load(source: str) -> ModuleType:
    try:
        if source.endswith(".py"):
            path = Path(source).expanduser().resolve()
            files = getattr(_this_thread, "files", {})
            if path not in files:
                files[path] = _load_file(path, path.stat().st_mtime_ns)
            return files[path]
        if source not in sys.modules:
            _look_in(Path.cwd())  # as `python -m` does
            with quietly():
                importlib.import_module(source)
        return sys.modules[source]
    except (Exception, SystemExit) as error:
        raise InputError(f"Could not load {source}: {type(error).__name__}: {error}") from error


@cache
def _load_file(path: Path, version: int) -> ModuleType:
    import cloudpickle

    name = f"user_{hashlib.sha1(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _look_in(path.parent)  # so that it can import its neighbours
    # From the source, because Python's bytecode cache misses edits made within one second.
    with quietly():
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers on other machines lack the file
    return module


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@cache
def _nowhere() -> TextIO:
    """Never closed, as a logger that the user's code sets up may hold on to it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)


@contextmanager
def quietly() -> Iterator[None]:
    """Discard what somebody else's code prints, from Python or from C, while it runs here."""
    flush_c_streams = ctypes.CDLL(None).fflush
    nowhere = _nowhere()
    with _silence:
        flush_c_streams(None)
        real = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            with redirect_stdout(nowhere), redirect_stderr(nowhere):
                yield
        finally:
            flush_c_streams(None)
            os.dup2(real, 1)
            os.close(real)
