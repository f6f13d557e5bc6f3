"""Naming configurations by the settings that differ, and rebuilding the grid they came from."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tui_rl.runs.model import Results
from tui_rl.settings import show


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def identity(algorithm: str, settings: dict[str, Any]) -> str:
    """The same for two configurations only if they are the same, whatever their keys' order."""
    return repr((algorithm, sorted(settings.items())))


def values_taken(configs: Sequence[Results]) -> dict[str, list[Any]]:
    found: dict[str, dict[str, Any]] = {}
    for config in configs:
        for name, value in config.settings.items():
            found.setdefault(name, {})[repr(value)] = value
    return {name: list(values.values()) for name, values in found.items()}


def by_algorithm(configs: Sequence[Results]) -> dict[str, list[Results]]:
    groups: dict[str, list[Results]] = {}
    for config in configs:
        groups.setdefault(config.algorithm, []).append(config)
    return groups


def varied(configs: Sequence[Results]) -> list[str]:
    """The settings that take more than one value within an algorithm."""
    return distinct(
        name
        for group in by_algorithm(configs).values()
        for name, values in values_taken(group).items()
        if len(values) > 1
    )


def short_name(reference: str) -> str:
    """A user's class or env without the path to its file."""
    return reference.rpartition(".py:")[2]


def _brief(values: list[Any]) -> dict[str, str]:
    """Each value's text, by its repr, with no more digits than it takes to tell them apart."""
    for digits in (4, 6, 9, 17):
        texts = [show(float(f"{v:.{digits}g}") if type(v) is float else v) for v in values]
        if len(set(texts)) == len(texts):
            break
    return {repr(value): short_name(text) for value, text in zip(values, texts, strict=True)}


def labels(configs: Sequence[Results]) -> list[str]:
    names = {algorithm: varied(group) for algorithm, group in by_algorithm(configs).items()}
    texts = {name: _brief(values) for name, values in values_taken(configs).items()}

    def label(config: Results) -> str:
        own = [name for name in names[config.algorithm] if name in config.settings]
        parts = [f"{name}={texts[name][repr(config.settings[name])]}" for name in own]
        if len(names) > 1 or not parts:
            parts.insert(0, short_name(config.algorithm))
        return " ".join(parts)

    return [label(config) for config in configs]


def grids(configs: Sequence[Results]) -> list[dict[str, list[Any]]]:
    """A few grids that together hold exactly these configurations."""
    return [
        {"algorithm": [algorithm]} | grid
        for algorithm, group in by_algorithm(configs).items()
        for grid in _split_into_grids(group)
    ]


def _split_into_grids(configs: Sequence[Results]) -> list[dict[str, list[Any]]]:
    values = values_taken(configs)
    alike = all(len(config.settings) == len(values) for config in configs)
    several = [name for name in values if len(values[name]) > 1]
    if not several or (alike and math.prod(map(len, values.values())) <= len(configs)):
        return [values]
    split_on = min(several, key=lambda name: len(values[name]))
    parts: dict[str, list[Results]] = {}
    for config in configs:
        parts.setdefault(repr(config.settings.get(split_on)), []).append(config)
    return [grid for part in parts.values() for grid in _split_into_grids(part)]
