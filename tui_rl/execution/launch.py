"""The ways to start training: afresh, from where a run stopped, or again from its settings."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tui_rl import agents, limits
from tui_rl.errors import InputError
from tui_rl.runs import stats, store
from tui_rl.runs.journal import JournalWriter
from tui_rl.runs.labels import grids, identity
from tui_rl.runs.model import FAILED, FINISHED, STARTED, UNDER_WAY, Chart, Record, Results
from tui_rl.runs.store import Store
from tui_rl.runs.weights import Weights
from tui_rl.training.plan import Experiment, budget, new_record, plan
from tui_rl.training.schedule import sampling
from tui_rl.training.session import Session, local_workers
from tui_rl.training.trainer import next_sample
from tui_rl.training.trust import check_run_size, check_trainable, outside_code
from tui_rl.training.workers import Worker, python_command

FINALISTS = 3


def workers_for(jobs: Any = None, cluster: str | None = None) -> Callable[[], list[Worker]]:
    if cluster is None:
        return local_workers(jobs)
    from tui_rl.training.cluster import cluster_workers

    return cluster_workers(cluster, jobs)


def start(
    experiment: Experiment,
    folder: Store,
    workers: Callable[[], list[Worker]],
    after: Sequence[Session] = (),
    group: str | None = None,
) -> Session:
    record = new_record(plan(experiment))
    record.header.group = group
    folder.place(record)
    return Session(record, workers, after)


def resume(
    path: Path,
    workers: Callable[[], list[Worker]],
    episodes: Any = None,
    steps: Any = None,
    trust: bool = False,
    after: Sequence[Session] = (),
) -> Session:
    if path.parent == store.EXAMPLES:
        raise InputError("An example cannot be changed. Load it into the form to train it again.")
    try:
        journal = JournalWriter(path)  # before reading, so that nobody else changes it in between
    except OSError as error:
        raise store.unwritable(path.parent, error) from None
    try:
        record = store.load(path)
        check_trainable(record, trust)
        _reopen(record, *budget(episodes, steps))
    except BaseException:
        journal.close(remove=journal.is_empty)
        raise
    return Session(record, workers, after, journal, trust)


def _reopen(record: Record, episodes: int | None, steps: int | None) -> None:
    """Mark the trials that have more to do."""
    header = record.header
    assert record.path
    unit, old = ("episodes", header.episodes) if header.episodes else ("steps", header.steps or 0)
    if (episodes and unit == "steps") or (steps and unit == "episodes"):
        raise InputError(f"This run's budget is in {unit}: raise it with --{unit}.")
    new = episodes or steps or old
    if new < old:
        raise InputError(f"This run's budget is already {old:,} {unit}. Give the new total.")
    if new == old and header.status in ("finished", "diverged") and not record.count_trials(FAILED):
        raise InputError(
            f"This run is complete. To extend it, give a total above {old:,} with --{unit}."
        )
    check_run_size(record, episodes or header.episodes)
    search = record.details.search
    if new > old and search and search.sampler == "tpe":
        if header.status not in ("finished", "diverged"):
            raise InputError(
                "Let this search finish before raising its budget: TPE compares like with like."
            )
        search.space = {}  # its choices came from the old scores, so they are not made again
    setattr(header, unit, new)

    saved = Weights(record.path, header.id).steps()
    for place, config in enumerate(record.configs):
        agent = agents.find(config.algorithm)
        metrics = ["length", "reward", *agent.reports]
        if set(config.metrics) != set(metrics):
            raise InputError(f"{config.algorithm} no longer reports the metrics that this run has.")
        if config.metrics != metrics:  # an editor has sorted them
            config.table = config.table[[config.metrics.index(name) for name in metrics]]
            config.metrics = metrics
        kept = np.array([saved.get((place, seed), -1) for seed in config.seeds])
        # A kill can come between saving a trial's last episodes and saving its weights.
        stale = (kept < config.steps) & (header.status in UNDER_WAY) & (not agent.predicts)
        failed, finished = config.statuses == FAILED, config.statuses == FINISHED
        again = failed | (finished & (stale | (new > old)))
        config.statuses[again], config.errors = STARTED, {}
        if new > old and again[0]:  # the last episode was sampled only for being the last
            pattern = sampling(record)
            config.samples = {
                k: v for k, v in config.samples.items() if next_sample(k - 1, pattern) == k
            }
        config.revision += 1


def experiment_of(record: Record, configs: Sequence[Results] | None = None) -> Experiment:
    """What would train this run, or just these of its configurations, again."""
    header, search = record.header, record.details.search
    if configs is not None or not (search and search.space):
        search = None
    spaces = [grid | {"algorithm": [name]} for name, grid in search.space.items()] if search else []
    return Experiment(
        grids=spaces or grids(record.configs if configs is None else configs),
        env=header.env,
        episodes=header.episodes,
        steps=header.steps,
        seeds=header.seeds,
        seed=header.first_seed,
        name=header.name,
        question=record.details.question,
        score=header.score_name,
        chart=record.details.chart if configs is None else Chart(),
        search=search and replace(search, space={}),
    )


def confirmation_of(record: Record, finalists: int = FINALISTS) -> Experiment:
    """The best configurations on seeds that played no part in choosing them."""
    header = record.header
    return replace(
        experiment_of(record, stats.ranked(record)[:finalists]),
        seed=header.first_seed + header.seeds,
        seeds=max(header.seeds, 10),
        name=f"fresh seeds: {header.name}"[: limits.NAME_LENGTH],
        question="How good are the best configurations on seeds that did not choose them?",
    )


def first_difference(old: Record, new: Record) -> str | None:
    """Where a repeat first departs from the episodes that the original has, if it does."""
    repeats = {identity(c.algorithm, c.settings): c for c in new.configs}
    for place, config in enumerate(old.configs):
        repeat = repeats.get(identity(config.algorithm, config.settings))
        if repeat is None or repeat.seeds != config.seeds:
            return f"configuration {place + 1} was not repeated"
        width = int(config.episodes.max())
        for metric in config.metrics:
            before, after = config.grid(metric), np.full((len(config.seeds), width), np.nan)
            repeated = repeat.grid(metric, width)
            after[:, : repeated.shape[1]] = repeated
            recorded = np.arange(width) < config.episodes[:, None]
            differs = recorded & (before != after) & ~(np.isnan(before) & np.isnan(after))
            if differs.any():
                trial, episode = np.argwhere(differs)[0]
                return (
                    f"configuration {place + 1}, seed {config.seeds[trial]}, "
                    f"episode {episode + 1}: {metric} was {before[trial, episode]:.9g} "
                    f"and is now {after[trial, episode]:.9g}"
                )
    return None


def leave_running(paths: list[Path], options: list[str]) -> None:
    """Resume stopped runs, in turn, in a process that outlives this one and its terminal."""
    command, environment = python_command("tui_rl")
    if any(outside_code(store.load(path)) for path in paths):  # this process was already running it
        options = [*options, "--trust"]
    subprocess.Popen(
        [*command, "resume", *map(str, paths), "--json", *options],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
