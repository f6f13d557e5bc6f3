"""Putting a change on a run's timeline: in a fork of it, or in the run itself while it trains."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tui_rl import limits, user_code
from tui_rl.errors import InputError
from tui_rl.experiment import Budget, Change, checked_text, singular
from tui_rl.planning.changes import as_list, checked_change, timelines_for
from tui_rl.planning.plan import plan
from tui_rl.planning.repeats import follows_budget, untrained
from tui_rl.runs.decisions import why_not_auto
from tui_rl.runs.labels import identity, labels
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import FINISHED, Configuration, Parent, Record
from tui_rl.runs.series import EPISODE_TABLE
from tui_rl.runs.variants import experiment_of
from tui_rl.settings import Count, show
from tui_rl.training.job import sources_of
from tui_rl.training.layout import cuts_for
from tui_rl.training.sample_times import drop_final_samples

LISTED = 30  # configurations, in a refusal
TOO_LATE = "That run has no training left to change. Fork it instead."


def read_point(episode: Any, step: Any) -> Length:
    if (episode is None) == (step is None):
        raise InputError("Say where to fork, with either --at EPISODE or --at-step STEP.", "at")
    name, given = ("at", episode) if step is None else ("at_step", step)
    size = Count(name, 0, "", low=0, high=limits.STEPS).one(given)
    return Length("episode" if step is None else "step", size)


def amended(timeline: list[Change], change: Change) -> list[Change]:
    """With a change that holds from there on: later ones keep only what it does not set."""
    if len(timeline) >= limits.CHANGES:
        raise InputError(f"A timeline holds at most {limits.CHANGES:,} changes.")

    def overruled(old: Change) -> Change:
        if old.unit != change.unit or old.at < change.at:
            return old
        settings = {k: v for k, v in old.settings.items() if k not in change.settings}
        return replace(old, settings=settings, budget=None if change.budget else old.budget)

    return [c for c in (*map(overruled, timeline), change) if c.settings or c.budget]


def _timelines(config: Configuration, *changes: Change) -> list[list[Change]]:
    timeline = config.timeline
    for change in changes:
        timeline = amended(timeline, change)
    return timelines_for(timeline, config.algorithm, config.settings)


def fork_of(
    record: Record,
    at: Length,
    changes: Mapping[str, Any],
    config: int | list[int] | None = None,
    budget: Budget | None = None,
    name: str | None = None,
) -> Record:
    """A run that has this one's results up to a point, and is yet to train from there.

    It takes all the configurations, or one, or its twins on several envs. It makes one of each
    for every value in a list.
    """
    if not record.configs:
        raise InputError("This run has trained nothing yet.")
    places = [place for place, one in enumerate(record.configs) if not one.is_pruned]
    if config is not None or not places:
        chosen = config if isinstance(config, list) else [config or 0]
        places = [_place_of(record, place) for place in chosen]
    parents = [record.configs[place] for place in places]
    point = Change(at=int(at.size), unit="steps" if at.axis == "step" else "episodes")

    experiment = replace(record.experiment)
    if config is not None or experiment.search:
        experiment = experiment_of(record, parents)
    if config is not None:
        experiment.env = [parent.env for parent in parents]
        if experiment.env != record.experiment.env or len(parents) == 1:
            experiment.score_bounds = {}
        experiment.chart = experiment.chart.without_settings()
    if size := budget or (config is not None and len(parents) == 1 and parents[0].budget):
        setattr(experiment, size.unit, size.size)
    _check_point(point, parents, budget, bool(changes))
    experiment.max_seeds = None

    sources = sources_of(record)
    with sources.in_use():
        options = plan(experiment, sources).options
        change = checked_change(replace(point, settings=dict(changes)), options)
        added = [*_budget_changes(point, parents, budget), change]
        for one in added:
            experiment.timeline = amended(experiment.timeline, one)
        plan(experiment, sources)  # for its size
        # Configurations that differed only in changes that are now overruled become one.
        forked = {
            (identity(old.algorithm, old.env, old.settings), repr(timeline)): (
                place,
                replace(_with_budget(old, budget, point), timeline=timeline),
            )
            for place, old in zip(places, parents, strict=True)
            for timeline in _timelines(old, *added)
        }
    header = record.header
    experiment.name = checked_text("name", name or _name(header.name, change))
    fork = untrained(record, experiment, [new for _, new in forked.values()])
    experiment.max_seeds = record.experiment.max_seeds
    if why_not_auto(fork):  # it keeps its parent's seeds, and adds none
        experiment.max_seeds = None
    experiment.keep_seeds()
    fork.header.parent = Parent(
        id=header.id,
        name=header.name,
        at=point.at,
        unit=point.unit,
        config=None if config is None else places[0],
        changes={k: as_list(v) for k, v in change.settings.items()},
    )
    origins = [place for place, _ in forked.values()]
    fork.origin = (record.path, origins) if record.path else None
    for place, new in zip(origins, fork.configs, strict=True):
        _copy_past(record.configs[place], new, point, fork)
    return fork


def _with_budget(config: Configuration, budget: Budget | None, point: Change) -> Configuration:
    if budget is None:
        return config
    shared = point.at if point.unit == budget.unit else int(config.done.max())
    return replace(config, budget=budget, cuts=cuts_for(config, budget, shared))


def _place_of(record: Record, config: int) -> int:
    try:
        return Count("config", 0, "", low=0, high=len(record.configs) - 1).one(config)
    except InputError as error:
        named = enumerate(zip(labels(record.configs), record.configs, strict=True))
        known = [f"{i} is {label}{' (pruned)' if c.is_pruned else ''}" for i, (label, c) in named]
        if len(known) > LISTED:
            known[LISTED:] = ["and so on, in the order of `summary` in `show --json`"]
        raise InputError(f"{error} Here {'; '.join(known)}.", "config") from None


def _check_point(
    point: Change, parents: list[Configuration], budget: Budget | None, has_changes: bool
) -> None:
    if point.unit == "episodes" and not any(EPISODE_TABLE in c.tables for c in parents):
        raise InputError("This run has no episodes: say where to fork with --at-step.", "at")
    furthest = max(int(getattr(config, point.unit).max()) for config in parents)
    if point.at > furthest:
        what = "That pruned configuration" if parents[0].is_pruned else "This run"
        raise InputError(f"{what} goes only as far as {singular(point.unit)} {furthest:,}.", "at")
    olds = {config.budget for config in parents if config.budget}
    for old in olds:
        if budget and budget.unit != old.unit:
            raise InputError(f"This run's budget is in {old.unit}: give it with --{old.unit}.")
    end = budget or max(olds, key=lambda old: old.size)
    if end.unit == point.unit and end.size < point.at + has_changes:
        raise InputError(
            f"A budget of {end} leaves nothing to train after that point. Fork earlier, or give "
            f"a larger total with --{end.unit}.",
            "at",
        )


def _budget_changes(
    point: Change, parents: list[Configuration], budget: Budget | None
) -> list[Change]:
    """Up to the point, a schedule keeps to the parent's budget. From there on, to the fork's."""
    olds = {config.budget.size for config in parents if config.budget}
    if not budget or olds == {budget.size} or not any(map(follows_budget, parents)):
        return []
    if len(olds) > 1:
        raise InputError("This run's envs have different budgets, so fork one --config at a time.")
    is_pinned = any(change.budget for change in parents[0].timeline)
    pin = [] if is_pinned else [Change(at=0, unit=budget.unit, budget=olds.pop())]
    return [*pin, replace(point, budget=budget.size)]


def _name(parent: str, change: Change) -> str:
    pairs = (f"{k}={','.join(map(show, as_list(v)))}" for k, v in change.settings.items())
    ending = f", {' '.join(pairs) or 'forked'} at {singular(change.unit)} {change.at}"
    return (parent[: max(limits.NAME_LENGTH - len(ending), 40)] + ending)[: limits.NAME_LENGTH]


def _copy_past(old: Configuration, new: Configuration, point: Change, fork: Record) -> None:
    """Results that are laid out in another way are trained again instead."""
    layouts = [({k: t.columns for k, t in c.tables.items()}, c.binned_after) for c in (old, new)]
    if layouts[0] != layouts[1]:
        return
    # The parent may be training, so read in the opposite order to its writing.
    new.seconds, new.steps, new.episodes = old.seconds.copy(), old.steps.copy(), old.episodes.copy()
    for name, table in new.tables.items():
        table.rows = old.tables[name].rows.copy()
        table.values = old.tables[name].values[:, :, : table.rows.max()].copy()
    new.clocks = {trial: marks[:] for trial, marks in old.clocks.copy().items()}
    new.samples, new.step_samples = old.samples, old.step_samples
    drop_final_samples(fork, new)
    for trial in new.reached(point):
        new.take_back(trial, point)


def checked_steer(
    record: Record, changes: Mapping[str, Any], sources: user_code.Sources
) -> dict[str, Any]:
    if not changes:
        raise InputError("Give a setting to change, such as lr=1e-4.")
    if record.experiment.search and not record.details.search_complete:
        raise InputError("This search is still choosing configurations. Fork it once it is over.")
    options = plan(record.experiment, sources).options
    settings = checked_change(Change(at=0, settings=dict(changes)), options).settings
    for name, value in settings.items():
        if isinstance(value, list):
            raise InputError(f"Give {name} one value. To try several, fork the run.", name)
    return settings


def steering(record: Record, settings: dict[str, Any]) -> tuple[Change, Callable[[], None]]:
    """The change, just ahead of the furthest unfinished trial, and what adds it to the run."""
    ahead = [
        (config.budget.unit, int(at))
        for config in record.configs
        if config.budget
        for at in (config.done + (config.steps > 0))[config.statuses < FINISHED]
        if at < config.budget.size
    ]
    if not ahead:
        raise InputError(TOO_LATE)
    unit = ahead[0][0]
    change = Change(at=max(at for u, at in ahead if u == unit), unit=unit, settings=settings)
    timelines = [_timelines(config, change)[0] for config in record.configs]
    whole = amended(record.experiment.timeline, change)

    def amend() -> None:
        record.experiment.timeline = whole
        record.outdate_choices()
        for config, timeline in zip(record.configs, timelines, strict=True):
            config.timeline = timeline
            if config.statuses[0] < FINISHED:
                drop_final_samples(record, config)
            config.revision += 1

    return change, amend
