"""Finding the built-in agents and envs, so that adding one is adding its file."""

import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any


def subclasses_in(package: str, base: type, skip: tuple[str, ...] = ()) -> Iterator[Any]:
    for found in pkgutil.iter_modules(import_module(package).__path__):
        name = f"{package}.{found.name}"
        if found.ispkg and found.name not in skip:
            yield from subclasses_in(name, base)
        elif not found.ispkg:
            for value in list(vars(import_module(name)).values()):
                if isinstance(value, type) and issubclass(value, base) and value.__module__ == name:
                    yield value


def summary(kind: type) -> str:
    """The first paragraph of a class's docstring."""
    return inspect.cleandoc(kind.__doc__ or "").split("\n\n")[0].replace("\n", " ")
