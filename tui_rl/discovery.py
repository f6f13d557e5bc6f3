"""Finding the built-in agents and envs, so that adding one is adding its file."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TypeVar

Kind = TypeVar("Kind")


class Catalogue(Mapping[str, type[Kind]]):
    """The classes in some packages, by the text that each one's body gives to `attribute`.

    The names are read from the source, and a module is imported only when its class is wanted.
    """

    def __init__(self, base: type[Kind], attribute: str, packages: Iterable[str]) -> None:
        self._base, self._attribute = base, attribute
        self._found: dict[str, type[Kind]] = {}
        naming = re.compile(rf'^    {attribute}(?:, \w+)* = "([^"]+)"', re.MULTILINE)
        self.modules = {
            name: f"{package}.{path.stem}"
            for package in packages
            for path in sorted(Path(import_module(package).__path__[0]).glob("*.py"))
            for name in naming.findall(path.read_text("utf-8"))
        }

    def __getitem__(self, name: str) -> type[Kind]:
        if name not in self._found:
            self._found[name] = next(
                value
                for value in vars(import_module(self.modules[name])).values()
                if isinstance(value, type)
                and issubclass(value, self._base)
                and vars(value).get(self._attribute) == name
            )
        return self._found[name]

    def __contains__(self, name: object) -> bool:
        return name in self.modules

    def __iter__(self) -> Iterator[str]:
        return iter(self.modules)

    def __len__(self) -> int:
        return len(self.modules)


def summary(kind: type) -> str:
    """The first paragraph of a class's docstring."""
    return inspect.cleandoc(kind.__doc__ or "").split("\n\n")[0].replace("\n", " ")
