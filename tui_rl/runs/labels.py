"""Naming configurations by what differs between them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from tui_rl.runs.model import Configuration
from tui_rl.settings import show

MOST_CHANGES = 3  # in a label
Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Label:
    """A configuration's name, in parts that a legend or a table can arrange as it needs."""

    title: str = ""  # the algorithm or the run, where the settings do not say enough
    settings: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        pairs = (f"{name}={value}" for name, value in self.settings.items())
        return " ".join(filter(None, (self.title, *pairs)))

    def adding(self, name: str, value: str) -> "Label":
        return replace(self, settings=self.settings | {name: value})

    def without(self, *names: str | None) -> "Label":
        """Without these settings, which a panel's title gives; unless nothing would be left."""
        kept = {name: value for name, value in self.settings.items() if name not in names}
        shorter = Label("" if "algorithm" in names else self.title, kept)
        return shorter if str(shorter) else self


def as_columns(names: Sequence[Label]) -> dict[str, list[str]]:
    """Each setting's values, if every label is made of the same settings and nothing else."""
    if len({tuple(label.settings) for label in names}) != 1 or any(n.title for n in names):
        return {}
    return {setting: [label.settings[setting] for label in names] for setting in names[0].settings}


def is_number(value: Any) -> bool:
    """Whether a setting's value is an int or a float. True and False are neither."""
    return type(value) in (int, float)


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that have each key, in their order. They need not be sorted by it."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def identity(algorithm: str, env: str, settings: dict[str, Any]) -> str:
    """The same for two configurations only if they are the same, whatever their keys' order."""
    return repr((algorithm, env, sorted(settings.items())))


def values_taken(configs: Sequence[Configuration]) -> dict[str, list[Any]]:
    """Each setting's distinct values."""
    return _values_by_name(config.settings for config in configs)


def _values_by_name(settings: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    found: dict[str, dict[str, Any]] = {}
    for own in settings:
        for name, value in own.items():
            found.setdefault(name, {})[repr(value)] = value
    return {name: list(values.values()) for name, values in found.items()}


def varied(configs: Sequence[Configuration]) -> list[str]:
    """The settings that take several values for one algorithm on one env.

    Tuned defaults differ between algorithms and between envs, but the user did not vary those.
    """
    groups = grouped(configs, lambda config: (config.algorithm, config.env))
    return distinct(
        name
        for group in groups.values()
        for name, values in values_taken(group).items()
        if len(values) > 1
    )


def short_name(reference: str) -> str:
    """A user's class or env, or a chain of wrappers, without the paths to their files."""
    parts = (part.rpartition(".py:")[2] for part in re.split(r" \+ (?=/)", reference))
    return " + ".join(re.sub(r"^/.*/(?=[^/]*\.py(\(| \+|$))", "", part) for part in parts)


def brief(values: list[Any]) -> dict[str, str]:
    """Each value's text, by its repr, with no more digits than it takes to tell them apart."""
    for digits in (4, 6, 9, 17):
        texts = [show(float(f"{v:.{digits}g}") if type(v) is float else v) for v in values]
        if len(set(texts)) == len(texts):
            break
    if len(set(map(short_name, texts))) == len(set(texts)):
        texts = [short_name(text) for text in texts]
    return dict(zip(map(repr, values), texts, strict=True))


def changes_of(config: Configuration) -> dict[str, Any]:
    """The values that its timeline sets, under names such as lr@300."""
    return {f"{k}@{c.at}": v for c in config.timeline for k, v in c.settings.items()}


def _varied_changes(configs: Sequence[Configuration]) -> dict[Configuration, dict[str, str]]:
    """Where timelines give a setting several values at one point, as lr@300."""
    changes = {config: changes_of(config) for config in configs if config.timeline}
    taken = _values_by_name(changes.values())
    texts = {name: brief(values) for name, values in taken.items() if len(values) > 1}
    return {
        config: {name: texts[name][repr(value)] for name, value in own.items() if name in texts}
        for config, own in changes.items()
    }


def describe(configs: Sequence[Configuration]) -> list[Label]:
    """Label each configuration by the algorithm, settings and env in which they differ."""
    groups = grouped(configs, lambda config: config.algorithm)
    names = {algorithm: varied(group) for algorithm, group in groups.items()}
    texts = {name: brief(values) for name, values in values_taken(configs).items()}
    algorithms, envs = brief(list(names)), brief(distinct(config.env for config in configs))
    changes = _varied_changes(configs)

    def label(config: Configuration) -> Label:
        own = [name for name in names[config.algorithm] if name in config.settings]
        settings = {name: texts[name][repr(config.settings[name])] for name in own}
        settings |= changes.get(config, {})
        title = algorithms[repr(config.algorithm)] if len(names) > 1 or not settings else ""
        if len(envs) > 1:
            settings["env"] = envs[repr(config.env)]
        return Label(title, settings)

    return [label(config) for config in configs]


def with_changes(
    names: Sequence[Label], configs: Sequence[Configuration], shared_too: bool
) -> list[Label]:
    """Add each timeline's last changes to its label, as lr@300=0.005.

    A change that is on every timeline is added only with `shared_too`.
    """
    timelines = [
        {
            (f"{name}@{change.at}", brief([value])[repr(value)]): None
            for change in config.timeline
            for name, value in change.settings.items()
        }
        for config in configs
    ]
    one_algorithm = len({config.algorithm for config in configs}) == 1
    found = []
    for name, own in zip(names, timelines, strict=True):
        unshared = [
            pair for pair in own if shared_too or not all(pair in other for other in timelines)
        ]
        if unshared:
            settings = dict(unshared[-MOST_CHANGES:])
            kept = {k: v for k, v in name.settings.items() if k not in settings}
            settings |= {k: v for k, v in name.settings.items() if k in settings}
            name = Label("" if one_algorithm else name.title, kept | settings)
        found.append(name)
    return found


def labels(configs: Sequence[Configuration]) -> list[str]:
    """The labels of one run's configurations, with their changes, for use away from a chart."""
    return [str(label) for label in with_changes(describe(configs), configs, shared_too=True)]


def changed_settings(label: str) -> list[str]:
    """The settings that a label says were changed during training."""
    return re.findall(r"(\S+)@\d+=", label)
