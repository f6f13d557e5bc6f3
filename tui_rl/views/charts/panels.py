"""Sorting configurations into panels, and into lines."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tui_rl.runs.labels import Label, is_number, short_name
from tui_rl.runs.stats import env_name
from tui_rl.runs.variants import UNKNOWN_ENV
from tui_rl.settings import show
from tui_rl.views.shown import Shown
from tui_rl.views.text import dotted, plain, value_name

MOST_PANELS, MOST_ENVS = 4, 12


class Group(NamedTuple):
    """What one panel shows."""

    title: str
    env: str
    members: list[Shown]

    def heading(self, *parts: str) -> str:
        return dotted(self.title, *parts)


def numbers_first(value: Any) -> float:
    """A sorting key: numbers in order, then all other values."""
    return value if is_number(value) else math.inf


def x_places(values: Sequence[Any]) -> tuple[dict[str, float], list[str] | None]:
    """Each value's x, by its repr; and the ticks' names, unless the values are all numbers."""
    if all(map(is_number, values)):
        return {repr(value): float(value) for value in values}, None
    places = {repr(value): float(place) for place, value in enumerate(values)}
    return places, [value_name(value) for value in values]


def by_setting(shown: Sequence[Shown], name: str | None) -> list[tuple[Label, list[Shown]]]:
    """Groups by a setting's value, under labels such as `lambda=0.8`. Numbers are sorted."""
    if name is None:
        return [(Label(), list(shown))]
    groups: dict[str, list[Shown]] = {}
    for one in sorted(shown, key=lambda one: numbers_first(one.value_of(name))):
        groups.setdefault(show(one.value_of(name)), []).append(one)
    texts = (plain(short_name(text)) for text in groups)
    names = (Label(t) if name == "algorithm" else Label("", {plain(name): t}) for t in texts)
    return list(zip(names, groups.values(), strict=True))


def panels_of(shown: Sequence[Shown], setting: str | None) -> list[Group]:
    """A panel for each env, as their rewards share no scale, and for each value of the setting."""
    known = {env_name(one.config) for one in shown} - {UNKNOWN_ENV}
    envs: dict[str, list[Shown]] = {}
    for one in shown:
        envs.setdefault(min(known) if len(known) == 1 else env_name(one.config), []).append(one)
    groups = []
    for env, members in envs.items():
        for label, own in by_setting(members, None if setting == "env" else setting):
            env_title = plain(short_name(env)) if len(envs) > 1 else ""
            groups.append(Group(dotted(env_title, str(label)), env, own))
    most = MOST_ENVS if len(envs) > 1 else MOST_PANELS
    if len(groups) > most:
        last = groups[most - 1]
        groups[most - 1 :] = [last._replace(title=f"{last.title} ({most} of {len(groups):,})")]
    return groups
