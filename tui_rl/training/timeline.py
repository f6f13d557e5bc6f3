"""The live settings' values at each point of a trial: from changes, and from schedules."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_rl.agents.base import UNLIMITED, Agent, Live, Schedule, Settings
from tui_rl.experiment import Budget, in_order
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.objects import locate
from tui_rl.settings import Duration, Number, Setting, Switch, schedule_ends
from tui_rl.training.job import Job

NEVER = 2**62
FIRST, LAST, STEPS, EPISODES, COSINE, WHOLE = range(6)


def _attribute(name: str) -> str:
    return "lambda_" if name == "lambda" else name


def _as_number(setting: Setting, value: Any) -> Any:
    if isinstance(setting, Switch):
        return bool(value)
    assert isinstance(setting, Number)
    if value in setting.words:
        return UNLIMITED if setting.whole else math.inf
    number = ends[0] if (ends := schedule_ends(value)) else value
    return int(number) if setting.whole else float(number)


def _live_numbers(agent: type[Agent], values: Mapping[str, Any]) -> dict[str, Any]:
    """The other live settings, such as a schedule's shape, act only through the schedules."""
    return {
        _attribute(name): _as_number(setting, values.get(name, setting.default))
        for name, setting in agent.declared().items()
        if setting.live
        and isinstance(setting, Number | Switch)
        and not isinstance(setting, Duration)
    }


def settings_for(agent: type[Agent], values: Mapping[str, Any]) -> Settings:
    live, declared = Live(), agent.declared()
    vars(live).update(_live_numbers(agent, values))
    structural = {k: v for k, v in values.items() if not (k in declared and declared[k].live)}
    return Settings(structural | {_attribute(k): v for k, v in structural.items()}, live)


def schedules_of(agent: type[Agent], values: Mapping[str, Any]) -> list[Schedule]:
    """Those that move. A setting's own FROM~TO replaces any that the agent has for it."""
    found = {schedule.setting: schedule for schedule in (make(values) for make in agent.schedules)}
    for name, setting in agent.declared().items():
        if isinstance(setting, Number) and (ends := schedule_ends(values.get(name))):
            found[name] = Schedule(name, *ends)
    return [schedule for schedule in found.values() if schedule.first != schedule.last]


class Schedules(Compiled):
    """Moves the live settings along their schedules."""

    def __init__(self, live: Live, most: int) -> None:
        self.words, _ = locate(live, [])
        self.floats = self.words.view(np.float64)
        self.slots, self.rows = np.zeros(most, np.int64), np.zeros((most, 6))
        self.count = 0

    @unchecked_kernel
    def apply(self, steps: int, episodes: int) -> None:
        for i in range(self.count):
            row = self.rows[i]
            done = min(steps / row[STEPS], 1.0) if row[STEPS] else 1.0
            if row[EPISODES]:
                done = min(episodes / row[EPISODES], done)
            if row[COSINE]:
                done = 0.5 - 0.5 * math.cos(math.pi * done)
            value = row[FIRST] + done * (row[LAST] - row[FIRST])
            if row[WHOLE]:
                self.words[self.slots[i]] = int(value + 0.5)
            else:
                self.floats[self.slots[i]] = value


class Timeline:
    """Nothing here is in a checkpoint: it all follows from how far a trial has got."""

    def __init__(self, job: Job, live: Live) -> None:
        self.job, self._live = job, live
        self.schedules = Schedules(live, len(job.agent.settings))

    def move_to(self, steps: int, episodes: int) -> tuple[int, int]:
        """Set the live settings. Return the step and the episode at which to call this again."""
        job, reached = self.job, {"steps": steps, "episodes": episodes}
        values, budget, since = _in_force(job, reached)
        numbers = _live_numbers(job.agent, values)
        for name, number in numbers.items():
            setattr(self._live, name, number)

        moving = [] if job.evaluate else schedules_of(job.agent, values)
        names = [_attribute(schedule.setting) for schedule in moving]
        for i, (name, first, last, length, cosine) in enumerate(moving):
            if name in since and schedule_ends(values[name]):
                # It starts at its change: extend that line back to the trial's start.
                left = budget.size - since[name]
                first = last + (first - last) * budget.size / left if left > 0 else last
            is_whole = type(numbers[names[i]]) is int
            self.schedules.rows[i] = first, last, *_lasts(length, budget), cosine, is_whole
        self.schedules.slots[: len(names)] = locate(self._live, names)[1]
        self.schedules.count = len(names)

        later = [change for change in job.timeline if change.at > reached[change.unit]]
        step, episode = (min((c.at for c in later if c.unit == u), default=NEVER) for u in reached)
        return step, episode


def _lasts(length: int | str, budget: Budget) -> tuple[int, int]:
    """The steps and the episodes that a `Duration` lasts at least."""
    if not isinstance(length, str):
        return length, 0
    steps, percent = (int(length[:-1]), 100.0) if length[-1] == "+" else (0, float(length[:-1]))
    share = max(round(percent * budget.size / 100), 1)
    return (max(steps, share), 0) if budget.unit == "steps" else (steps, share)


def _in_force(job: Job, reached: dict[str, int]) -> tuple[dict[str, Any], Budget, dict[str, int]]:
    """The settings after the changes so far, the budget that schedules follow, and where each
    changed setting took its value."""
    values, budget = dict(job.settings), job.budget
    since: dict[str, int] = {}
    for change in in_order(job.timeline):
        if change.at <= reached[change.unit]:
            values |= change.settings
            since |= dict.fromkeys(change.settings if change.at else (), change.at)
            budget = budget._replace(size=change.budget or budget.size)
    return values, budget, since


def settings_at(job: Job, steps: int, episodes: int) -> dict[str, Any]:
    """With each scheduled setting at the value that it has there."""
    values, *_ = _in_force(job, {"steps": steps, "episodes": episodes})
    live = settings_for(job.agent, job.settings).live
    timeline = Timeline(job, live)
    timeline.move_to(steps, episodes)
    timeline.schedules.apply(steps, episodes)
    moving = (schedule.setting for schedule in schedules_of(job.agent, values))
    return values | {name: getattr(live, _attribute(name)) for name in moving}
