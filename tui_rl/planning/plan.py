"""Checking an experiment, and making the untrained run that it asks for."""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from tui_rl import limits, user_code
from tui_rl.agents import catalogue
from tui_rl.envs import Task, lookup
from tui_rl.errors import InputError, quoted, unknown
from tui_rl.experiment import (
    EVALUATE_EPISODES,
    OPTIONS,
    Budget,
    Change,
    Chart,
    Experiment,
    Grid,
    check_bounded,
)
from tui_rl.planning.grid import (
    Options,
    algorithms_in,
    check_pairing,
    first_values,
    read_grid,
    refuse_unused,
    task_for,
    tuned_for,
)
from tui_rl.planning.provenance import note_provenance
from tui_rl.runs.decisions import NOTHING_TO_COMPARE, why_not_auto
from tui_rl.runs.labels import distinct, identity, short_name
from tui_rl.runs.layout import objection as scene_objection
from tui_rl.runs.model import Configuration, Details, Header, Record
from tui_rl.runs.rungs import RUNGS, rung_at
from tui_rl.runs.scores import (
    ERROR_SCORES,
    EVALUATION_SCORES,
    FINAL_REWARD,
    MEAN_LENGTH,
    MEAN_PER_STEP,
    Score,
    of_series,
)
from tui_rl.runs.series import AXES, EPISODE_TABLE, STEP_TABLE
from tui_rl.settings import Choice, Code, Device, Number, Span, show
from tui_rl.training import layout
from tui_rl.training.timeline import schedules_of
from tui_rl.wrappers import WRAPPERS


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
    return Plan(checked, options, budgets, _scores(experiment, options, budgets), size, sources)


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


def declared_scores(algorithm: str, units: Mapping[str, str]) -> list[Score]:
    """The one that ranks comes first. `units` has the unit of each env's budget."""
    scores, kinds = catalogue.find(algorithm).scores, map(lookup.find, units)
    if scores[0] == FINAL_REWARD and all(kind and kind.ranked_by_speed for kind in kinds):
        # Under a budget of steps, an agent that stops arriving would keep its short episodes.
        return distinct((MEAN_PER_STEP if {*units.values()} == {"steps"} else MEAN_LENGTH, *scores))
    return list(scores)


def _scores(
    experiment: Experiment, options: list[Options], budgets: dict[str, Budget]
) -> list[Score]:
    """Those that every algorithm declares, with the one that ranks first."""
    units = {env: budget.unit for env, budget in budgets.items()}
    first, *others = (declared_scores(a, units) for a in distinct(o.algorithm for o in options))
    shared = {score.name: score for score in first if all(score in scores for scores in others)}
    if not shared:
        raise InputError(
            "These algorithms have no score in common, so they cannot share a run.", "algorithm"
        )
    name = experiment.score
    shared |= {score.name: score for score in EVALUATION_SCORES if experiment.evaluate_every}
    if name and name not in shared:
        own = of_series(name)
        is_recorded = _may_be_recorded(own, shared, options)
        if own.series.startswith("eval_") and not is_recorded:
            if not experiment.evaluate_every:
                raise InputError(f"{name} needs evaluations: give --evaluate-every too.", "score")
            played = of_series(f"final_{own.series.removeprefix('eval_')}")
            is_agents = any(played.series in catalogue.find(o.algorithm).reports for o in options)
            is_recorded = not is_agents and _may_be_recorded(played, shared, options)
        if is_recorded:
            shared[name := own.name] = own
    ranking = Choice("score", None, "", options=tuple(shared)).one(name or next(iter(shared)))
    return sorted(shared.values(), key=lambda score: score.name != ranking)


def _may_be_recorded(score: Score, declared: dict[str, Score], options: list[Options]) -> bool:
    """Nobody knows what a Gymnasium env will put in its `info`, but a slip of ours can be told."""
    ours = [*declared, *(known.name for known in ERROR_SCORES)]
    similar = get_close_matches(score.name.lower(), ours, cutoff=0.9)
    is_slip = any(abs(len(name) - len(score.name)) <= 1 for name in similar)
    is_slip |= score.series.startswith("eval_") or len(score.name) > limits.NAME_LENGTH
    for found in options:
        env = lookup.recipe_for(found.env, first_values(found.values))
        columns = layout.recorded_columns(catalogue.find(found.algorithm), env.task)
        by_episode = [] if env.task.continuing else columns[EPISODE_TABLE][2:]
        is_known = score.series in (*by_episode, *columns[STEP_TABLE][2:])
        if not (is_known or (env.uses_gymnasium and not is_slip and score.series not in AXES)):
            return False
    return True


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


def _check_chart(chart: Chart, options: list[Options]) -> None:
    known = dict.fromkeys(
        name for found in options for name in ("algorithm", "env", *found.declared)
    )
    for role in ("x", "lines", "panels"):
        names = getattr(chart, role) or ""
        for name in map(str.strip, names.split(",")) if role != "panels" else [names]:
            if name and name not in known:
                raise unknown("setting to chart", name, known, role)


def _check_charted_series(chart: Chart, configs: list[Configuration]) -> None:
    known = dict.fromkeys([*(name for config in configs for name in config.metrics), "episodes"])
    for role, names in (("metric", (chart.metric or "").split(",")), ("also", chart.also)):
        for name in filter(None, map(str.strip, names)):
            if name not in known:
                raise unknown("series to chart", name, known, role)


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


def new_configurations(
    checked: Plan, options: Options, settings: dict[str, Any]
) -> list[Configuration]:
    """One, unless the timeline has a list of values."""
    agent, env = catalogue.find(options.algorithm), options.env
    task = task_for(agent, env, settings)
    check_pairing(options.algorithm, env, settings)
    for name, value in settings.items():
        if isinstance(options.declared[name], Code) and value:
            user_code.resolve(value)
        if isinstance(options.declared[name], Device) and value not in (None, "cpu"):
            from tui_rl.nets.devices import check_device

            check_device(value)

    if reason := scene_objection(task.scene, task.actions):
        raise InputError(f"The scene of {short_name(env)} cannot be drawn: {reason}.", "env")

    budget, seeds = checked.budgets[env], checked.seeds
    if task.continuing and budget.unit == "episodes":
        raise InputError(
            f"{short_name(env)} has no episodes: give it a budget of steps, or cut it into "
            "episodes with env.max_episode_steps=N.",
            "episodes",
        )
    experiment = checked.experiment
    trials = checked.configurations * experiment.most_seeds
    resolution = layout.resolution_for(agent, task, experiment.resolution, trials)
    exact = None if task.continuing else layout.binned_after(budget, trials, resolution)
    timelines = timelines_for(experiment.timeline, options.algorithm, settings)
    shares = agent.time_shares(settings, task)
    scene = task.scene if shares is None else task.scene | {"shares": shares.round(8).tolist()}
    configs = [
        Configuration(
            algorithm=options.algorithm,
            env=env,
            settings=settings,
            seeds=seeds,
            budget=budget,
            timeline=timeline,
            tables={},
            binned_after=exact,
            resolution=resolution,
            threshold=task.threshold,
            scene=scene,
            step_name=agent.step_name,
            true_values=_by_state(agent.true_values(settings, task), task),
        )
        for timeline in timelines
    ]
    is_huge = trials > limits.FULLY_RECORDED_TRIALS
    only = {"reward", *(score.series for score in checked.scores)} if is_huge else None
    rungs = RUNGS if experiment.search and experiment.search.prune else ()
    for config in configs:
        config.only_scored = is_huge
        config.notes = [caveat] if (caveat := agent.caveat(task)) else []
        config.cuts = layout.cuts_for(config, budget, shares=rungs)
        config.tables = layout.new_tables(
            agent, task, config, bool(experiment.evaluate_every), only
        )
    return configs


def _by_state(values: Any, task: Task) -> list[float | None]:
    if values is None or task.transitions is None:
        return []
    known = dict(zip(task.transitions.reachable.tolist(), values.round(6).tolist(), strict=True))
    return [known.get(state) for state in range(task.states)]


def new_record(checked: Plan) -> Record:
    """The run, with no results yet. A search's configurations are added as it goes."""
    experiment, sources = checked.experiment, checked.sources
    wanted = {
        identity(found.algorithm, found.env, settings): (found, settings)
        for found in ([] if experiment.search else checked.options)
        for settings in found.combinations()
    }
    with sources.in_use():
        configs = [c for pair in wanted.values() for c in new_configurations(checked, *pair)]
        for found in checked.options if experiment.search else ():  # so that their code is kept
            for chain in found.values.get(WRAPPERS.name, ()):
                first = first_values(found.values) | {WRAPPERS.name: chain}
                lookup.recipe_for(found.env, first)
            named = (found.values[k] for k, s in found.declared.items() if isinstance(s, Code))
            for name in filter(None, (name for names in named for name in names)):
                user_code.resolve(name)
        arguments = ((o.env, lookup.arguments_in(first_values(o.values))) for o in checked.options)
        recipes = [lookup.recipe(*pair) for pair in arguments]
    if configs and not any(recipe.uses_gymnasium for recipe in recipes):  # its info can add any
        _check_charted_series(experiment.chart, configs)
    declared = {name: s for found in checked.options for name, s in found.declared.items()}
    details = Details(
        scores=checked.scores,
        log_settings=[name for name, s in declared.items() if isinstance(s, Number) and s.log],
        sources=dict(sources.texts),
        folder=sources.folder if sources.texts else None,
    )
    note_provenance(details, recipes)
    record = Record(Header(name=experiment.name or ""), experiment, details, configs)
    if reason := why_not_auto(record):
        raise InputError(reason, "seeds")
    return record
