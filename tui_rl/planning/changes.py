"""Checking the changes of a timeline, and sharing them out among configurations."""

import itertools
from dataclasses import replace
from typing import Any

from tui_rl.agents import catalogue
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.experiment import (
    OPTIONS,
    Change,
)
from tui_rl.planning.grid import (
    Options,
    refuse_unused,
)
from tui_rl.runs.labels import short_name
from tui_rl.settings import Span, show
from tui_rl.training.timeline import schedules_of


def checked_change(change: Change, options: list[Options]) -> Change:
    known = {name: setting for found in options for name, setting in found.declared.items()}
    settings = {}
    for given, value in change.settings.items():
        name = "lambda" if given == "lambda_" else given
        if name not in known and (name.startswith("env.") or name in (*OPTIONS, "wrappers")):
            raise InputError(
                f"{quoted(name)} is structural: it holds for the whole run, and only the "
                "algorithm's live settings can change.",
                name,
            )
        if name not in known:
            raise unknown("live setting", name, [k for k in known if known[k].live], name)
        for found in options:
            if name in found.declared and not found.declared[name].live:
                owner = short_name(found.algorithm)
                raise InputError(
                    f"{name} is structural: {owner} is built on it, so it cannot change.", name
                )
        values = known[name].read(value)
        if span := next((show(found) for found in values if isinstance(found, Span)), None):
            raise InputError(
                f"{name}={span} is a range for a search. For several values, say how many: "
                f"{name}={span}/5. For a schedule, write {name}={span.replace('..', '~')}.",
                name,
            )
        values = [known[name].one(found) for found in values]
        settings[name] = values if len(values) > 1 else values[0]
    refuse_unused(settings, options)
    return replace(change, settings=settings)


def timelines_for(
    timeline: list[Change], algorithm: str, settings: dict[str, Any]
) -> list[list[Change]]:
    """What a configuration takes of a timeline: one for each choice among the lists of values."""
    agent, choices = catalogue.find(algorithm), []
    schedules_of(agent, settings)
    for change in timeline:
        own = {k: as_list(v) for k, v in change.settings.items() if k in settings}
        picks = [dict(zip(own, pick, strict=True)) for pick in itertools.product(*own.values())]
        for pick in picks:
            schedules_of(agent, settings | pick)
        if own or change.budget:
            choices.append([replace(change, settings=pick) for pick in picks])
    return [list(chosen) for chosen in itertools.product(*choices)]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
