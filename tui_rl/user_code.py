"""Finding the user's own classes from references such as `my_agent.py:MyAgent`."""

import ast
import ctypes
import hashlib
import importlib
import linecache
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TextIO

from tui_rl.errors import InputError, quoted, unknown
from tui_rl.imports import imported_by, with_imports_hoisted

LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    os.path.dirname(__file__) + os.sep,
    "<frozen ",
)

_given: dict[str, Any] = {}  # classes handed to the Python API, or to a worker, by reference
_loaded: dict[str, tuple[ModuleType, dict[str, str]]] = {}  # each with the texts that made it
_imported: set[str] = set()  # the modules in sys.modules that came from those texts
_lock = threading.RLock()  # importing and redirecting output both change the whole process


def reference(thing: Any) -> str:
    """How a run's file names a class. Text is taken to be such a name already."""
    if isinstance(thing, str):
        if thing.endswith(".py"):
            file, name = thing, ""
        else:
            file, _, name = thing.rpartition(":")
        if not file.endswith(".py"):
            return thing
        return f"{Path(file).expanduser().resolve()}:{name}".removesuffix(":")
    text = f"{thing.__module__}:{thing.__qualname__}"
    _given[text] = thing
    return text


def names_code(text: object) -> bool:
    """Whether using this name would import something."""
    if not isinstance(text, str):
        return False
    source, _, name = text.strip().rpartition(":")
    is_id = source in ("gymnasium", "tui_rl") and not name.isidentifier()
    return name.endswith(".py") or (bool(source) and not is_id)


def names_class(text: str) -> bool:
    source, _, name = text.rpartition(":")
    return text in _given or (bool(source) and name.isidentifier())


def was_given(text: str) -> bool:
    return text in _given


def remember(classes: dict[str, Any]) -> None:
    _given.update(classes)


class Sources:
    """The user's code as one run sees it. Each file is read once, or not at all if its text was
    saved with the run, so that an edit cannot change a run midway."""

    def __init__(self, saved: Mapping[str, str] = {}, folder: str | None = None) -> None:
        self.texts = dict(saved)  # by path
        self.is_new = not saved
        self.folder = folder or os.getcwd()  # where modules are looked for, as by `python -m`
        # Every path that was tried, even by an import that failed. None if there was no such file.
        self.looked_for: dict[str, str | None] = {}
        self._modules: dict[str, ModuleType] = {}
        self._used: dict[str, str] = {}
        self._running: list[str] = []  # the files that are in the middle of loading

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """On this thread, `resolve` and `load` go through these sources."""
        token = _sources.set(self)
        try:
            yield
        finally:
            _sources.reset(token)

    def load(self, source: str) -> ModuleType:
        if source in self._modules:
            return self._modules[source]
        with _lock:
            key = source if source.endswith(".py") else f"{self.folder}:{source}"
            module, texts = _loaded.get(key, (None, {}))
            if module is None or any(self._text(path) != text for path, text in texts.items()):
                module, texts = _loaded[key] = self._import(source)
            self.texts |= texts
            self._modules[source] = module
        return module

    def keep(self, kind: Any) -> None:
        """The files of a class that the user has imported, for other processes to find it in."""
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        if kind.__module__ == "__main__" or file.startswith(LIBRARIES) or not file.endswith(".py"):
            return
        depth = kind.__module__.count(".")
        if os.path.basename(file) == "__init__.py":
            depth += 1
        root = Path(file).absolute().parents[depth]
        if not self.texts:
            self.folder = str(root)
        waiting = [kind.__module__]
        while waiting:
            name = waiting.pop()
            start = root.joinpath(*name.split("."))
            for path in (f"{start}.py", str(start / "__init__.py")):
                if path not in self.texts and (text := read(path)) is not None:
                    self.texts[path] = text
                    package = name if path.endswith("__init__.py") else name.rpartition(".")[0]
                    with suppress(SyntaxError, ImportError):  # it was edited since
                        waiting += filter(None, [package, *imported_by(ast.parse(text), package)])

    def _text(self, path: str) -> str | None:
        self.looked_for[path] = None  # if it cannot be read
        text = self.looked_for[path] = self.texts[path] if path in self.texts else read(path)
        return text

    def _import(self, source: str) -> tuple[ModuleType, dict[str, str]]:
        """Afresh, with its helpers, and never from Python's bytecode, which misses quick edits."""
        while _imported:
            sys.modules.pop(_imported.pop(), None)
        self._used = {}
        folder, name = Path(self.folder), source
        if source.endswith(".py"):
            folder, name = Path(source).parent, Path(source).stem
            while self._is_package(folder):
                folder, name = folder.parent, f"{folder.name}.{name}"
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        self._first_folder = str(folder)
        sys.meta_path.insert(0, self)
        try:
            with quietly():
                if source.endswith(".py") and folder == Path(source).parent:
                    return self._run_file(source), self._used
                return importlib.import_module(name), self._used
        finally:
            sys.meta_path.remove(self)

    def _is_package(self, folder: Path) -> bool:
        return self._text(str(folder / "__init__.py")) is not None and folder.name.isidentifier()

    def _run_file(self, path: str) -> ModuleType:
        """Under a name of its own, as the file may be called random.py."""
        spec = self._spec(f"user_{hashlib.sha1(os.fsencode(path)).hexdigest()[:8]}", path)
        module = sys.modules[spec.name] = module_from_spec(spec)
        self.exec_module(module)
        return module

    # While it imports, this object is Python's first finder and the loader of the user's modules.

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name.partition(".")[0] in (*sys.stdlib_module_names, "tui_rl"):
            return None
        for folder in path or [self._first_folder]:
            start = os.path.join(folder, name.rpartition(".")[2])
            for file in (os.path.join(start, "__init__.py"), f"{start}.py"):
                if not file.startswith(LIBRARIES) and self._text(file) is not None:
                    return None if path is None and _is_installed(name) else self._spec(name, file)
        return None

    def _is_neighbour(self, name: str) -> bool:
        """Whether it is a single file of the user's, and safe to import early."""
        spec = self.find_spec(name, None)
        return bool(spec) and not spec.submodule_search_locations and not self._imports_back(spec)

    def _imports_back(self, spec: ModuleSpec) -> bool:
        """Whether it imports a file that is still loading, so importing it early makes a cycle."""
        names = imported_by(ast.parse(self._text(str(spec.origin)) or "", str(spec.origin)), "")
        return any(os.path.join(self._first_folder, f"{n}.py") in self._running for n in names)

    def _spec(self, name: str, file: str) -> ModuleSpec:
        inside = [os.path.dirname(file)] if file.endswith("__init__.py") else None
        spec = spec_from_file_location(name, file, loader=self, submodule_search_locations=inside)  # type: ignore[arg-type]
        assert spec
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        import cloudpickle

        path = str(module.__file__)
        if (text := self._text(path)) is None:
            raise FileNotFoundError(f"No such file: {path}")
        self._used[path] = text
        self._running.append(path)
        _imported.add(module.__name__)
        show_in_tracebacks({path: text})
        tree = with_imports_hoisted(ast.parse(text, path), self._is_neighbour)
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
        self._running.remove(path)
        cloudpickle.register_pickle_by_value(module)  # workers on other machines lack the file


_sources: ContextVar[Sources | None] = ContextVar("sources", default=None)


def _is_installed(name: str) -> bool:
    """A neighbour that is called numpy.py does not stand in for the library."""
    found = PathFinder.find_spec(name)
    return bool(found and (found.origin or "").startswith(LIBRARIES))


def changed(texts: Mapping[str, str]) -> list[str]:
    """The files that no longer hold these texts."""
    return [path for path, text in texts.items() if read(path) != text]


def imported_elsewhere(paths: Sequence[str]) -> list[str]:
    """The files that this process has imported by itself, so that a saved text cannot stand in."""
    modules = (module for name, module in list(sys.modules.items()) if name not in _imported)
    return sorted({*paths} & {getattr(m, "__dict__", {}).get("__file__") for m in modules})


def read(path: str) -> str | None:
    return decode_source(Path(path).read_bytes()) if os.path.isfile(path) else None


def file_of(code: CodeType, names: Mapping[str, Any]) -> str:
    """A function that was sent to another process has its file's name only in its globals."""
    was_sent = code.co_filename == "<dynamic-code>"
    return names.get("__file__", code.co_filename) if was_sent else code.co_filename


def show_in_tracebacks(texts: Mapping[str, str]) -> None:
    for path, text in texts.items():
        linecache.cache[path] = (len(text), None, text.splitlines(True), path)


def load(source: str) -> ModuleType:
    """A file or a module. This runs its code."""
    if source in sys.modules and source not in _imported:
        return sys.modules[source]
    try:
        path = str(Path(source).expanduser().resolve()) if source.endswith(".py") else source
        return (_sources.get() or Sources()).load(path)
    except (Exception, SystemExit) as error:
        raise InputError(f"Could not load {os.path.basename(source)}: {_located(error)}") from error


def _located(error: BaseException) -> str:
    """The place comes before the message, which a narrow pane may cut short."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places, message = [(error.filename, error.lineno)], error.msg
    own = [(os.path.basename(file), n) for file, n in places if not file.startswith(LIBRARIES)]
    place = " in {}, line {}".format(*own[-1]) if own else ""
    return f"{type(error).__name__}{place}: {message}"


def resolve(text: str) -> Any:
    """The class that `text` names. This runs the code that defines it."""
    if text in _given:
        if (sources := _sources.get()) and sources.is_new:
            sources.keep(_given[text])
        return _given[text]
    source, _, name = text.rpartition(":")
    if not source or text.endswith(".py"):
        raise InputError(f"Name your class as FILE.py:Class, not {quoted(text)}.")
    module = load(source)
    if not hasattr(module, name) and source == "__main__":
        raise InputError(f"{name} was defined in a script or a notebook. Use this run from there.")
    if not hasattr(module, name):
        classes = [k for k, v in vars(module).items() if isinstance(v, type)]
        raise unknown(f"class in {source}", name, classes)
    return getattr(module, name)


def classes_in(file: str, base: type | tuple[type, ...]) -> list[str]:
    """References to the subclasses of `base` that a file defines."""
    module = load(file)
    return [
        reference(f"{file}:{name}")
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    ]


def with_class(text: str, base: type | tuple[type, ...], role: str) -> str:
    """A reference in full. The class can be left out where a file has only one that fits."""
    if not text.endswith(".py"):
        return text
    classes = {name: resolve(name) for name in classes_in(text, base)}
    bases = {inherited for kind in classes.values() for inherited in kind.__mro__[1:]}
    found = [name for name, kind in classes.items() if kind not in bases]
    if len(found) != 1:
        names = ", ".join(name.rpartition(":")[2] for name in found) or f"no {role}"
        raise InputError(f"{Path(text).name} has {names}. Name one as FILE.py:Class.", role)
    return found[0]


@cache
def _nowhere() -> TextIO:
    """Never closed, as a logger that the user's code sets up may hold on to it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@contextmanager
def quietly() -> Iterator[None]:
    """Discard what somebody else's code prints, from Python or from C, while it runs here."""
    nowhere = _nowhere()
    with _lock:
        _c_library().fflush(None)
        real = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            with redirect_stdout(nowhere), redirect_stderr(nowhere):
                yield
        finally:
            _c_library().fflush(None)
            os.dup2(real, 1)
            os.close(real)
