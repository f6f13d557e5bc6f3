"""Checking an experiment, and filling in its defaults."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tui_rl import limits, user_code
from tui_rl.agents import catalogue
from tui_rl.envs import Task, lookup
from tui_rl.errors import InputError, unknown
from tui_rl.experiment import (
    EVALUATE_EPISODES,
    Budget,
    Chart,
    Experiment,
    Grid,
    check_bounded,
)
from tui_rl.planning.changes import checked_change
from tui_rl.planning.grid import (
    Options,
    algorithms_in,
    read_grid,
    tuned_for,
)
from tui_rl.planning.scores import scores_of
from tui_rl.runs.decisions import NOTHING_TO_COMPARE
from tui_rl.runs.labels import distinct, short_name
from tui_rl.runs.rungs import RUNGS, rung_at
from tui_rl.runs.scores import (
    Score,
)
from tui_rl.settings import Number, Span, show
from tui_rl.training import layout


@dataclass(frozen=True)
class Plan:
    """Making one is quick whatever its size, so the form can as you type."""

    experiment: Experiment  # checked, with its defaults filled in
    options: list[Options]
    budgets: dict[str, Budget]  # by env
    scores: list[Score]
    configurations: int
    sources: user_code.Sources

    @cached_property
    def seeds(self) -> list[int]:
        """One list, which all its configurations share."""
        return list(self.experiment.seed_range)


def plan(experiment: Experiment, sources: user_code.Sources | None = None) -> Plan:
    sources = sources or user_code.Sources()
    with sources.in_use():
        return _plan(experiment, sources)


def _plan(experiment: Experiment, sources: user_code.Sources) -> Plan:
    if not experiment.grids:
        raise InputError("This run has nothing to train.")
    first = algorithms_in(experiment.grids[0])[0]
    envs = distinct(map(lookup.in_full, experiment.env or [catalogue.find(first).default_env]))
    options: list[Options] = []
    grids, size = [], 0
    for grid in experiment.grids:
        check_size(size, 1)  # a huge study is refused before all of it has been read
        added = read_grid(grid, envs, experiment.defaults)
        options += added
        if experiment.search and _choose_ranges(added):  # each algorithm now has its own
            names = distinct(found.algorithm for found in added)
            grids += [_checked_grid([o for o in added if o.algorithm == name]) for name in names]
        else:
            grids.append(_checked_grid(added))
        size += sum(1 if experiment.search else found.count() for found in added)
    timeline = [checked_change(change, options) for change in experiment.timeline]
    lists = [(k, v) for c in timeline for k, v in c.settings.items() if isinstance(v, list)]
    if experiment.search:
        _check_search(options)
        if lists:
            raise InputError("In a search, each change takes one value.", lists[0][0])
        size = experiment.search.trials_each(len(options) // len(envs)) * len(options)
    else:
        _refuse_spans(options)
        size = sum(
            found.count() * math.prod(len(values) for k, values in lists if k in found.declared)
            for found in options
        )
    check_size(size, experiment.most_seeds)
    if experiment.max_seeds and experiment.search:
        raise InputError("A search takes a number of seeds, not auto.", "seeds")
    if experiment.max_seeds and size < 2 * len(envs):
        raise InputError(NOTHING_TO_COMPARE, "seeds")
    _check_chart(experiment.chart, options)
    check_bounded(experiment.score_bounds, [short_name(e.removeprefix("gymnasium:")) for e in envs])

    budgets = {env: _budget(experiment, next(o for o in options if o.env == env)) for env in envs}
    for budget in budgets.values():
        check_rows(budget, size * experiment.most_seeds, experiment.resolution)
        _check_evaluations(experiment, budget, size * experiment.most_seeds)
    checked = replace(
        experiment,
        grids=grids,
        env=envs,
        name=experiment.name or _default_name(options, bool(experiment.search)),
        timeline=timeline,
        defaults=_defaults(options, {} if experiment.budget else budgets),
    )
    return Plan(checked, options, budgets, scores_of(experiment, options, budgets), size, sources)


def default_budget(algorithm: str, env: str, task: Task | None = None) -> Budget:
    agent, tuned = catalogue.find(algorithm), tuned_for(algorithm, env, task)
    with suppress(InputError):  # it may need arguments
        task = task or lookup.recipe(env, {}).task
    if task and task.continuing and (kind := lookup.find(env)):
        return Budget("steps", tuned.get("steps", kind.default_steps))
    if "steps" in tuned and "episodes" not in tuned:
        return Budget("steps", tuned["steps"])
    return Budget("episodes", tuned.get("episodes", agent.default_episodes))


def _budget(experiment: Experiment, options: Options) -> Budget:
    algorithm, env = options.algorithm, options.env
    pinned = experiment.defaults.get(env, {}).get(algorithm, {})
    if pinned.keys() & {"episodes", "steps"} - catalogue.find(algorithm).declared().keys():
        return experiment.budget or Budget.read(pinned.get("episodes"), pinned.get("steps"))  # type: ignore[return-value]
    return experiment.budget or default_budget(algorithm, env, options.task)


def _checked_grid(options: list[Options]) -> Grid:
    """What was given, as lists of values that JSON can hold."""
    grid: Grid = {"algorithm": distinct(found.algorithm for found in options)}
    for found in options:
        for name in found.given:
            grid[name] = [show(v) if isinstance(v, Span) else v for v in found.values[name]]
    return grid


def _defaults(options: list[Options], budgets: dict[str, Budget]) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for found in options:
        own = defaults.setdefault(found.env, {}).setdefault(found.algorithm, {})
        applicable = found.applicable()
        own |= {
            k: v[0] for k, v in found.values.items() if k in applicable and k not in found.given
        }
        if (budget := budgets.get(found.env)) and found.algorithm == options[0].algorithm:
            own[budget.unit] = budget.size
    return defaults


def _check_chart(chart: Chart, options: list[Options]) -> None:
    known = dict.fromkeys(
        name for found in options for name in ("algorithm", "env", *found.declared)
    )
    for role in ("x", "lines", "panels"):
        names = getattr(chart, role) or ""
        for name in map(str.strip, names.split(",")) if role != "panels" else [names]:
            if name and name not in known:
                raise unknown("setting to chart", name, known, role)


def _refuse_spans(options: list[Options]) -> None:
    for found in options:
        for name, values in found.values.items():
            for value in values:
                if isinstance(value, Span):
                    raise InputError(
                        f"{name}={show(value)} is a range for a search, which is off. For a grid, "
                        f"say how many values: {name}={show(value)}/5.",
                        name,
                    )


def _choose_ranges(options: list[Options]) -> bool:
    """Given nothing to sample, a search samples the first setting that suggests a range.

    Return whether any algorithm needed that.
    """
    chosen = False
    for found in options:
        if found.count() == 1 and not any(isinstance(v[0], Span) for v in found.values.values()):
            free = [s for s in found.declared.values() if s.name not in found.given]
            setting = next((s for s in free if isinstance(s, Number) and s.search), None)
            if setting is None:
                raise InputError("Give the search a range to sample, such as lr=1e-4..1e-2.")
            found.values[setting.name] = setting.read(show(Span(*setting.search or ())))
            found.given.append(setting.name)
            chosen = True
    return chosen


def _check_search(options: list[Options]) -> None:
    if len({(found.algorithm, found.env) for found in options}) < len(options):
        raise InputError("A search takes one grid for each algorithm.")


def check_size(configurations: int, seeds: int) -> None:
    for size, limit, unit, culprit in (
        (configurations, limits.CONFIGURATIONS, "configurations", None),
        (configurations * seeds, limits.TRIALS, "trials", "seeds"),
    ):
        if size > limit:
            raise InputError(f"That makes {size:,} {unit}; a run holds at most {limit:,}.", culprit)


def check_rows(budget: Budget, trials: int, resolution: int | None) -> None:
    exact = layout.binned_after(budget, trials) if resolution is None else resolution
    if exact and (resolution or budget.unit == "episodes"):
        exact = min(exact, budget.size)
        rows = trials * exact * (1 + math.log(budget.size / exact))  # bins grow steadily
        if rows > limits.ROWS:
            raise InputError(
                f"That makes {rows:,.0f} rows of results, even with {budget.unit} binned; a run "
                f"holds at most {limits.ROWS:,}. Give a lower resolution than {exact:,}.",
                "resolution" if resolution else "episodes",
            )


def _check_evaluations(experiment: Experiment, budget: Budget, trials: int) -> None:
    every = experiment.evaluate_every
    if not every and experiment.evaluate_episodes != EVALUATE_EPISODES.default:
        raise InputError("Say how often to evaluate, with --evaluate-every.", "evaluate_episodes")
    prunes = experiment.search and experiment.search.prune and budget.unit == "steps"
    if prunes and every and "eval_" in (experiment.score or ""):
        rung = rung_at(budget, RUNGS[-1])
        if every > rung:
            raise InputError(
                f"Pruning makes its last choice at step {rung:,}, so evaluate at least that often.",
                "evaluate_every",
            )
    if every and (rows := trials * (budget.size // every)) > limits.ROWS:
        raise InputError(
            f"That makes {rows:,} evaluations; a run holds at most {limits.ROWS:,}.",
            "evaluate_every",
        )


def _default_name(options: list[Options], is_search: bool) -> str:
    """The algorithms, and the settings that are not at their defaults."""
    changed: dict[str, str] = {}
    for found in options:
        for name, values in found.values.items():
            if values != [found.declared[name].default]:
                listed = ",".join(short_name(show(value)) for value in values[:4])
                changed[name] = f"{name}={listed}" if len(values) <= 4 else f"{name}×{len(values)}"
    algorithms = ",".join(distinct(short_name(found.algorithm) for found in options))
    title = " ".join([algorithms, *changed.values()])
    return (f"search {title}" if is_search else title)[: limits.NAME_LENGTH]
