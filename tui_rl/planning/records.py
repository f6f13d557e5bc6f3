"""Making the untrained run that a plan asks for."""

from typing import Any

from tui_rl import limits, user_code
from tui_rl.agents import catalogue
from tui_rl.envs import Task, lookup
from tui_rl.errors import InputError, unknown
from tui_rl.experiment import (
    Chart,
)
from tui_rl.planning.changes import timelines_for
from tui_rl.planning.grid import (
    Options,
    check_configuration,
    first_values,
    task_for,
)
from tui_rl.planning.plan import Plan
from tui_rl.planning.provenance import note_provenance
from tui_rl.runs.decisions import why_not_auto
from tui_rl.runs.labels import identity, short_name
from tui_rl.runs.layout import objection as scene_objection
from tui_rl.runs.model import Configuration, Details, Header, Record
from tui_rl.runs.rungs import RUNGS
from tui_rl.settings import Code, Device, Number
from tui_rl.training import layout
from tui_rl.wrappers import WRAPPERS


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


def new_configurations(
    checked: Plan, options: Options, settings: dict[str, Any]
) -> list[Configuration]:
    """One, unless the timeline has a list of values."""
    agent, env = catalogue.find(options.algorithm), options.env
    task = task_for(agent, env, settings)
    check_configuration(options.algorithm, env, settings)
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


def _check_charted_series(chart: Chart, configs: list[Configuration]) -> None:
    known = dict.fromkeys([*(name for config in configs for name in config.metrics), "episodes"])
    for role, names in (("metric", (chart.metric or "").split(",")), ("also", chart.also)):
        for name in filter(None, map(str.strip, names)):
            if name not in known:
                raise unknown("series to chart", name, known, role)
