"""The live settings' values at each point of a trial: from changes, and from schedules."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_rl.agents.base import UNLIMITED, Agent, Live, Schedule, Settings
from tui_rl.experiment import Budget, Change, in_order, singular
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.jit.objects import locate
from tui_rl.runs.model import Configuration
from tui_rl.settings import Duration, Number, Setting, Switch, schedule_ends

NEVER = 2**62
FIRST, LAST, STEPS, EPISODES, COSINE, WHOLE, FROM_STEP, FROM_EPISODE = range(8)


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
        self.slots, self.rows = np.zeros(most, np.int64), np.zeros((most, 8))
        self.count = 0

    @unchecked_kernel
    def apply(self, steps: int, episodes: int) -> None:
        for i in range(self.count):
            row = self.rows[i]
            done = min((steps - row[FROM_STEP]) / row[STEPS], 1.0) if row[STEPS] else 1.0
            if row[EPISODES]:
                done = min(max(episodes - row[FROM_EPISODE], 0.0) / row[EPISODES], done)
            if row[COSINE]:
                done = 0.5 - 0.5 * math.cos(math.pi * done)
            value = row[FIRST] + done * (row[LAST] - row[FIRST])
            if row[WHOLE]:
                self.words[self.slots[i]] = int(value + 0.5)
            else:
                self.floats[self.slots[i]] = value


class Course:
    """A configuration's changes, indexed so that a long timeline is as quick to look up as any."""

    def __init__(self, settings: dict[str, Any], budget: Budget, timeline: list[Change]) -> None:
        self._settings, self._budget, self._changes = settings, budget, in_order(timeline)
        # For each unit and each setting (None is the budget): the points at which it changes, and
        # the change that wins from each.
        self._winners: dict[tuple[str, str | None, bool], tuple[list[int], list[int]]] = {}
        for place, change in sorted(enumerate(self._changes), key=lambda pair: pair[1].at):
            for name in [*change.settings, None] if change.budget else change.settings:
                points, places = self._winners.setdefault(
                    (change.unit, name, not change.at), ([], [])
                )
                points.append(change.at)
                places.append(max([place, *places[-1:]]))

    def at(self, reached: dict[str, int]) -> tuple[dict[str, Any], Budget, dict[str, Change]]:
        """The settings after the changes so far, the budget that schedules follow, and where each
        changed setting took its value."""
        winning = {
            places[count - 1]
            for (unit, *_), (points, places) in self._winners.items()
            if (count := bisect_right(points, reached[unit]))
        }
        values, budget = dict(self._settings), self._budget
        since: dict[str, Change] = {}
        for change in map(self._changes.__getitem__, sorted(winning)):
            values |= change.settings
            since |= dict.fromkeys(change.settings if change.at else (), change)
            budget = budget._replace(size=change.budget or budget.size)
        return values, budget, since

    def next_point(self, unit: str, after: int) -> int:
        ahead = (
            points[bisect_right(points, after)]
            for (own, *_), (points, _) in self._winners.items()
            if own == unit and points[-1] > after
        )
        return min(ahead, default=NEVER)


class Timeline:
    """All but `passed` follows from how far a trial has got, so only that is in a checkpoint."""

    def __init__(self, agent: type[Agent], live: Live, has_schedules: bool = True) -> None:
        self._agent, self._live, self._has_schedules = agent, live, has_schedules
        self.schedules = Schedules(live, len(agent.settings))
        # The steps and the episodes that the trial had done at each change that is in force.
        self.passed: dict[str, tuple[int, int]] = {}

    def move_to(self, course: Course, steps: int, episodes: int, unclosed: int = 0) -> None:
        """Set the live settings, which then hold until the course's next point.

        `unclosed` episodes ended with the latest step, but are not yet counted.
        """
        values, budget, since = course.at({"steps": steps, "episodes": episodes})
        here = {"steps": (steps, episodes + unclosed), "episodes": (steps, episodes)}
        self.passed = {_point(c): self.passed.get(_point(c), here[c.unit]) for c in since.values()}
        numbers = _live_numbers(self._agent, values)
        for name, number in numbers.items():
            setattr(self._live, name, number)

        moving = schedules_of(self._agent, values) if self._has_schedules else []
        names = [_attribute(schedule.setting) for schedule in moving]
        for i, (name, first, last, length, cosine) in enumerate(moving):
            # A change starts its setting's schedule there, from the new value.
            start = self.passed[_point(since[name])] if name in since else (0, 0)
            lasts = _lasts(length, budget, spent=start[budget.unit == "episodes"])
            is_whole = type(numbers[names[i]]) is int
            self.schedules.rows[i] = first, last, *lasts, cosine, is_whole, *start
        self.schedules.slots[: len(names)] = locate(self._live, names)[1]
        self.schedules.count = len(names)


def _point(change: Change) -> str:
    return f"{change.at} {change.unit}"


def _lasts(length: int | str, budget: Budget, spent: int) -> tuple[int, int]:
    """The steps and the episodes that a `Duration` lasts at least, if it begins after `spent`."""
    if not isinstance(length, str):
        return length, 0
    steps, percent = (int(length[:-1]), 100.0) if length[-1] == "+" else (0, float(length[:-1]))
    most = max(percent, 100.0) * (budget.size - spent)  # what fits the budget still ends within it
    share = max(round(min(percent * budget.size, most) / 100), 1)
    return (max(steps, share), 0) if budget.unit == "steps" else (steps, share)


def settings_at(
    agent: type[Agent], config: Configuration, trial: int, steps: int, episodes: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings as they are written there, and the value that each scheduled one has."""
    assert config.budget
    course = Course(config.settings, config.budget, config.timeline)
    values, _, since = course.at({"steps": steps, "episodes": episodes})
    if not (moving := [schedule.setting for schedule in schedules_of(agent, values)]):
        return values, {}
    live = settings_for(agent, config.settings).live
    timeline = Timeline(agent, live)
    for change in since.values():
        there = config.position((singular(change.unit), change.at), trial)
        timeline.passed[_point(change)] = int(there["steps"]), int(there["episodes"])
    timeline.move_to(course, steps, episodes)
    timeline.schedules.apply(steps, episodes)
    return values, {name: getattr(live, _attribute(name)) for name in moving}
