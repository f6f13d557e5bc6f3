"""Planning from a saved run: going on with it, repeating it, and confirming its winners."""

from dataclasses import replace

import numpy as np

from tui_rl import limits, user_code
from tui_rl.agents import catalogue
from tui_rl.envs import lookup
from tui_rl.errors import InputError
from tui_rl.experiment import Budget, Change, Experiment, Guide
from tui_rl.planning.grid import task_for
from tui_rl.planning.plan import check_rows
from tui_rl.planning.provenance import note_provenance
from tui_rl.runs import stats
from tui_rl.runs.aggregates import aggregate_of, contenders_in, spans_envs
from tui_rl.runs.candidates import FINALISTS, candidates, finalists
from tui_rl.runs.model import (
    FAILED,
    FINISHED,
    PRUNED,
    STARTED,
    UNDER_WAY,
    Configuration,
    Confirmation,
    Finalist,
    Header,
    Record,
)
from tui_rl.runs.series import EPISODE_TABLE, EVALUATION_TABLE, STEP_TABLE, Table
from tui_rl.runs.variants import experiment_of
from tui_rl.training import layout
from tui_rl.training.job import CATCH_UP, may_retrain, sources_of
from tui_rl.training.sample_times import drop_final_samples
from tui_rl.training.timeline import schedules_of

FRESH_SEEDS = 10


def reopen(record: Record, budget: Budget | None, saved: dict[tuple[int, int], int]) -> None:
    """Mark the trials that have more to do. `saved` has each checkpoint's steps."""
    ends = {
        (place, config.seeds[trial]): config.steps[trial]
        for place, config in enumerate(record.configs)
        for trial in np.flatnonzero(config.statuses == FINISHED).tolist()
    }
    # Where some seeds have weights, the others could have too.
    with sources_of(record).in_use():
        keeping = {p for p, config in enumerate(record.configs) if not may_retrain(record, config)}
    with_weights = {place for place, _ in saved} & keeping
    behind = any(saved.get(key, 0) < end for key, end in ends.items() if key[0] in with_weights)
    extends = _check_extension(record, budget, behind)
    record.details.decision = None  # it is made again, from the scores that there are then
    if record.experiment.search:  # a kill can come between adding one draw's configurations
        del record.configs[sum(map(len, candidates(record))) :]
    with sources_of(record).in_use():
        if budget and extends:
            _extend(record, budget)
        for place, config in enumerate(record.configs):
            _lay_out(config, len(record.configs) * len(config.seeds))
            kept = np.array([saved.get((place, seed), -1) for seed in config.seeds])
            # A kill can come between saving a trial's last episodes and saving its checkpoint.
            lost = record.header.status in (*UNDER_WAY, "interrupted") or bool(record.header.error)
            could_be_kept = place in (keeping if lost else with_weights)
            stale = (kept < config.steps) & could_be_kept
            failed, finished = config.statuses == FAILED, config.statuses == FINISHED
            again = failed | (finished & (stale | extends))
            if (finished & stale & (kept >= 0)).any() and not lost and CATCH_UP not in config.notes:
                config.notes.append(CATCH_UP)
            config.statuses[again], config.errors = STARTED, {}
            if extends and again[0]:
                drop_final_samples(record, config)
            config.notes += _edits(record, config)
            config.revision += 1


def _check_extension(record: Record, budget: Budget | None, behind: bool) -> bool:
    """Whether the budget is larger than the run's. `behind`: some weights stop short of its end."""
    budgets = {config.budget for config in record.configs if config.budget}
    is_over = record.header.status in ("finished", "diverged")
    for old in budgets:
        if budget and budget.unit != old.unit:
            raise InputError(f"This run's budget is in {old.unit}: raise it with --{old.unit}.")
        if budget and budget.size < old.size:
            raise InputError(f"This run's budget is already {old}. Give the new total.")
    extends = bool(budget and budgets != {budget})
    has_more = extends or behind or record.count_trials(FAILED) or record.header.error
    if is_over and budgets and not has_more:
        unit, size = max(budgets)
        raise InputError(
            f"This run is complete. To extend it, give a total above {size:,} with --{unit}."
        )
    search = record.experiment.search
    if extends and search and search.follows_scores and not is_over:
        raise InputError(
            "Let this search finish before raising its budget: it compares like with like."
        )
    if budget:
        trials = max(len(record.configs), 1) * record.experiment.most_seeds
        check_rows(budget, trials, record.experiment.resolution)
    return extends


def _extend(record: Record, budget: Budget) -> None:
    """Up to the old budget, a schedule stays as it was. From there on, it is the longer run's."""
    experiment = record.experiment
    olds = sorted({config.budget.size for config in record.configs if config.budget})
    follows = any(map(follows_budget, record.configs))
    if follows and len(olds) > 1:
        raise InputError("This run's envs have different budgets, so it cannot be extended.")
    if follows:
        changes = [Change(at=olds[0], unit=budget.unit, budget=budget.size)]
        if not any(change.budget for change in experiment.timeline):
            changes.insert(0, Change(at=0, unit=budget.unit, budget=olds[0]))
        experiment.timeline = [*experiment.timeline, *changes]
    setattr(experiment, budget.unit, budget.size)
    record.outdate_choices()
    for config in record.configs:
        config.budget, config.cuts = budget, layout.cuts_for(config, budget, config.done.max())
        config.timeline = [*config.timeline, *changes] if follows else config.timeline


def follows_budget(config: Configuration) -> bool:
    agent, values = catalogue.find(config.algorithm), dict(config.settings)
    for change in (Change(at=0), *config.timeline):
        values |= change.settings
        if any(isinstance(schedule.length, str) for schedule in schedules_of(agent, values)):
            return True
    return False


def _lay_out(config: Configuration, trials: int) -> None:
    """Give it the tables and columns that training now fills."""
    assert config.budget
    agent = catalogue.find(config.algorithm)
    task = task_for(agent, config.env, config.settings)
    exact = layout.binned_after(config.budget, trials, config.resolution)
    if exact is not None and config.binned_after is None and not task.continuing:
        config.binned_after = max(exact, int(config.episodes.max()))
    only = config.metrics if config.only_scored else None
    tables = layout.new_tables(agent, task, config, EVALUATION_TABLE in config.tables, only)
    if lookup.recipe_for(config.env, config.settings).uses_gymnasium:
        for key in {EPISODE_TABLE, EVALUATION_TABLE} & config.tables.keys():
            ours = tables[key].columns
            from_info = [name for name in config.tables[key].names if name not in ours]
            tables[key] = Table(tables[key].axis, ours + from_info, len(config.seeds))
    old, new = config.tables.get(main := _main_table(tables)), tables[main]
    if old is None or set(old.names) != set(new.names):
        raise InputError(f"{config.algorithm} no longer reports the metrics that this run has.")
    if old.columns != new.columns:
        new.values, new.rows = np.zeros((len(new.columns), *old.values.shape[1:])), old.rows
        for column, name in zip(new.values, new.columns, strict=True):
            for trial in np.flatnonzero(old.rows).tolist():
                found = old.column(name, trial) if name in old.names else old.positions(name, trial)  # type: ignore[arg-type]
                column[trial, : old.rows[trial]] = found
        config.tables[main] = new
    # A table that it has trained without would lack its first rows.
    kept = {
        k: t for k, t in config.tables.items() if k in tables and t.columns == tables[k].columns
    }
    config.tables = kept if config.steps.any() else tables


def _main_table(tables: dict[str, Table]) -> str:
    return EPISODE_TABLE if EPISODE_TABLE in tables else STEP_TABLE


def _edits(record: Record, config: Configuration) -> list[str]:
    notes = (
        f"{path} has changed or gone. This run goes on with the code that it began with."
        for path in user_code.changed(record.details.sources)
    )
    return [note for note in notes if note not in config.notes]


def untrained(record: Record, experiment: Experiment, configs: list[Configuration]) -> Record:
    """A new run of these configurations, with the code that `record` has."""
    details = replace(record.details, sources=dict(record.details.sources), confirmation=None)
    repeat = Record(Header(name=experiment.name or ""), experiment, details)
    details.decision = None
    with sources_of(record).in_use():
        for config in configs:
            fresh = replace(config, seeds=list(experiment.seed_range), stops=[]).untrained()
            _lay_out(fresh, len(configs) * experiment.seeds)
            fresh.notes = _edits(record, fresh)
            repeat.configs.append(fresh)
        envs = [lookup.recipe_for(c.env, c.settings) for c in configs]
    note_provenance(details, envs)
    return repeat


def repeat_of(record: Record) -> Record:
    """A search's repeat takes each trial as far as it went, however long that takes now."""
    repeat = untrained(record, replace(record.experiment, name=record.header.name), record.configs)
    repeat.header.parent = record.header.parent  # it branches from the same run, at the same point
    for old, new in zip(record.configs, repeat.configs, strict=True):
        if old.is_pruned:
            new.stops = np.where(old.statuses == PRUNED, old.done, limits.STEPS).tolist()
    if (search := record.experiment.search) and search.minutes and record.configs:
        repeat.details.search_complete = True
    if confirmation := record.details.confirmation:
        unscored = [Finalist(config=one.config) for one in confirmation.finalists]
        repeat.details.confirmation = Confirmation(finalists=unscored, seeds=confirmation.seeds)
    return repeat


def fresh_seeds(record: Record) -> int:
    return max(record.experiment.seeds, FRESH_SEEDS)


def confirmation_of(
    record: Record, configs: list[Configuration] | None = None, seeds: int | None = None
) -> Record:
    """The best configurations, on seeds that played no part in choosing them."""
    if not configs and record.experiment.search:
        configs = [config for candidate in finalists(record) for config in candidate]
    if not configs and spans_envs(contenders_in([record])):
        best_overall = aggregate_of(record).ranked[:FINALISTS]
        places = {place for row in best_overall for place in row.variant.entries.values()}
        configs = [record.configs[place] for place in sorted(places)]
    if not configs:
        best = [row.config for row in stats.standings_of(record) if row.rank <= FINALISTS]
        configs = best or record.configs[:FINALISTS]
    old = record.experiment
    experiment = replace(
        experiment_of(record, configs),
        max_seeds=None,
        min_seeds=None,
        seed=old.seed + old.seeds,
        seeds=seeds or fresh_seeds(record),
        name=f"fresh seeds: {record.header.name}"[: limits.NAME_LENGTH],
        question="How good are the best configurations on seeds that did not choose them?",
        guide=Guide(),
        chart=old.chart.without_settings(),
    )
    return untrained(record, experiment, configs)


def first_difference(old: Record, new: Record) -> str | None:
    """Where a repeat first departs from the episodes that the original has, if it does."""
    for place, config in enumerate(old.configs):
        repeat = new.configs[place] if place < len(new.configs) else None
        if repeat is None or (repeat.settings, repeat.seeds) != (config.settings, config.seeds):
            return f"configuration {place + 1} was not repeated"
        main = _main_table(repeat.tables)
        if found := _first_difference(config.tables[main], repeat.tables[main]):
            trial, where = found
            return f"configuration {place + 1}, seed {config.seeds[trial]}, {where}"
    return None


def _first_difference(old: Table, new: Table) -> tuple[int, str] | None:
    width = int(old.rows.max())
    recorded = np.arange(width) < old.rows[:, None]
    for name in old.names:
        before, after = old.grid(name), np.full(recorded.shape, np.nan)
        repeated = new.grid(name)[:, :width] if name in new.columns else after
        after[:, : repeated.shape[1]] = repeated
        differs = recorded & (before != after) & ~(np.isnan(before) & np.isnan(after))
        if differs.any():
            trial, row = np.argwhere(differs)[0]
            position = old.positions(old.axis, trial)[row]  # type: ignore[index]
            change = f"was {before[trial, row]:.9g} and is now {after[trial, row]:.9g}"
            return trial, f"{old.axis} {position:.0f}: {name} {change}"
    return None
