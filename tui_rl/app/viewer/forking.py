"""Which of the runs on display a nudge forks, and which stay on the chart beside the fork."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import FINISHED, Configuration, Record
from tui_rl.runs.variants import variants_of
from tui_rl.settings import schedule_ends, show
from tui_rl.training.timeline import settings_at
from tui_rl.views.shown import Shown


def decayed(agent: type[Agent], config: Configuration, point: Length | None) -> dict[str, Any]:
    """The settings that the agent's own schedules move: at a point, or else at the present."""
    if not (agent.schedules and config.budget):
        return {}
    if point:
        trial, there = 0, config.position(point)
        steps, episodes = int(there["steps"]), int(there["episodes"])
    else:  # the furthest trial that is still training
        trial = int(np.where(config.statuses < FINISHED, config.done, 0).argmax())
        steps, episodes = int(config.steps[trial]), int(config.episodes[trial])
    written, moving = settings_at(agent, config, trial, steps, episodes)
    return {
        name: value if isinstance(value, int) else float(f"{value:.4g}")
        for name, value in moving.items()
        if not schedule_ends(written[name])
    }


def is_the_end(config: Configuration, point: Length) -> bool:
    budget = config.budget
    return bool(budget and budget.unit == point.unit and point.size >= budget.size)


def on_every_env(record: Record, config: Configuration, point: Length) -> list[Configuration]:
    """The same configuration on each of its run's envs that trains beyond the point."""
    found = {config.env: config}
    if len(record.experiment.env) > 1:
        variants = variants_of({one: (record, one) for one in record.configs if not one.is_pruned})
        twins = [c for v in variants if config in v.entries.values() for c in v.entries.values()]
        grids = record.experiment.grids
        given = {name for grid in grids for name in grid if name.startswith("env.")}
        arguments = {name: value for name, value in config.settings.items() if name in given}
        for twin in twins:
            is_alike = all(twin.settings.get(k, v) == v for k, v in arguments.items())
            if is_alike and not is_the_end(twin, point):
                found.setdefault(twin.env, twin)
    return [one for one in record.configs if found.get(one.env) is one]


def _parent_at(one: Shown, point: Length, shown: Sequence[Shown]) -> Shown | None:
    """Its parent, if that is on display and the fork had not left it before the point."""
    parent = one.record.header.parent
    if not (parent and parent.unit == point.unit and point.size <= parent.at):
        return None
    configs = [other for other in shown if other.record.header.id == parent.id]
    if parent.config is None:
        return configs[0] if len(configs) == 1 else None
    if parent.config >= len(configs):
        return None
    twins = on_every_env(configs[0].record, configs[parent.config].config, point)
    return next((c for c in configs if c.config in twins and c.config.env == one.config.env), None)


def fork_plan(
    selected: Shown,
    point: Length,
    changes: dict[str, str],
    shown: Sequence[Shown],
    decaying: Collection[str] = (),
) -> tuple[Shown, dict[str, Any], list[Record]]:
    """The configuration to fork, what changes in it, and the forks that the new one replaces.

    Nudging a fork at its own point forks its parent again, and makes no fork of a fork.
    A `decaying` setting has left its written value, so going back to that is a change too.
    """
    base, replaced = selected, list[Record]()
    while (parent := _parent_at(base, point, shown)) and base.record not in replaced:
        replaced.append(base.record)
        base = parent
    before, wanted = base.config.settings_after(point), selected.config.settings_after(point)
    before = {k: v for k, v in before.items() if not (k in decaying and k in changes)}
    differing = {k: v for k, v in (wanted | changes).items() if show(v) != show(before.get(k))}
    return base, differing, replaced
