"""Editable copies of the built-in algorithms and envs."""

import ast
import inspect
import itertools
import os
import re
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from tui_rl import user_code
from tui_rl.agents import catalogue as agents
from tui_rl.envs import catalogue as envs
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.planning.grid import suited_to


class Copy(NamedTuple):
    path: Path
    reference: str
    kind: Literal["algorithm", "env"]
    command: str  # one that trains it


def write_copy(name: str, file: str | os.PathLike[str]) -> Copy:
    originals: dict[str, type] = {**agents.built_in(), **envs.built_in()}
    if name not in originals:
        raise unknown("algorithm or env", name, originals)
    path, typed = Path(file).expanduser().absolute(), shlex.quote(os.fspath(file))
    if path.suffix != ".py":
        raise InputError(f"Give the copy a name that ends in .py, not {quoted(path.name)}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as written:
            written.write(_source(originals[name], [*originals.values()]))
    except FileExistsError:
        raise InputError(f"{path} exists. Choose a new name.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    reference = user_code.reference(f"{path}:My{originals[name].__name__}")
    if name in agents.built_in():
        return Copy(path, reference, "algorithm", f"tui-rl run {typed}")
    return Copy(path, reference, "env", f"tui-rl run {suited_to(name)[0]} --env {typed}")


def unused_file(name: str) -> str:
    """A name for a copy in the current folder, such as my_td_lambda.py."""
    stem = "my_" + re.sub(r"-v\d+$", "", name).lower().replace("-", "_")
    files = (f"{stem}_{n}.py" if n > 1 else f"{stem}.py" for n in itertools.count(1))
    return next(file for file in files if not os.path.lexists(file))


def _source(original: type, built_in: list[type]) -> str:
    """Its module, under a class name of its own, and without the other built-in classes there."""
    text = inspect.getsource(inspect.getmodule(original))  # type: ignore[arg-type]
    lines = text.splitlines(keepends=True)
    others = {kind.__name__ for kind in built_in if kind is not original}
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ClassDef) and node.name in others:
            del lines[node.lineno - 3 : node.end_lineno]  # with the two blank lines above it
    return "".join(lines).replace(f"class {original.__name__}(", f"class My{original.__name__}(")
