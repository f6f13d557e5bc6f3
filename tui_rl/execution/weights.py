"""A trial's latest weights: from its checkpoint, or by training it again."""

import math
from dataclasses import replace

import numpy as np

from tui_rl import user_code
from tui_rl.arrays import Flags
from tui_rl.errors import InputError
from tui_rl.execution.workers import Worker
from tui_rl.runs.model import DIVERGED, FINISHED, PRUNED, STARTED, Configuration, Record, Update
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints
from tui_rl.training.job import CATCH_UP, Job, is_restart_note, may_retrain, sources_of

ENDED = (FINISHED, DIVERGED, PRUNED)


def _checkpoints(record: Record) -> Checkpoints:
    assert record.path
    return Checkpoints(record.path, record.header.id)


def _can_repeat(record: Record, config: Configuration) -> Flags:
    """The trials that may have been left without a checkpoint: at their end, or at a rung."""
    has_rungs = bool(config.stops or record.experiment.search)
    statuses = (*ENDED, STARTED) if has_rungs else ENDED
    return np.isin(config.statuses, statuses) & (config.steps > 0)


def trials_with_weights(record: Record, place: int) -> list[int]:
    config, saved = record.configs[place], _checkpoints(record).steps()
    with sources_of(record).in_use():
        can_repeat = _can_repeat(record, config) & may_retrain(record, config)
    return [t for t, seed in enumerate(config.seeds) if can_repeat[t] or (place, seed) in saved]


def final_weights(record: Record, job: Job, worker: Worker) -> Checkpoint:
    """Of the job's one trial. They belong to its recorded results, or else this raises."""
    config, checkpoints = record.configs[job.config], _checkpoints(record)
    trial, seed = job.trials[0], job.seeds[0]
    reached, status = int(config.steps[trial]), config.statuses[trial]
    # A trial that is being trained again keeps its older, later checkpoint until it has caught up.
    end = reached if status == FINISHED else None
    found = checkpoints.read(job.config, seed, at_most=end, to_act=True)
    is_missing = not found or (status in ENDED and found.steps != reached)
    if job.may_retrain and is_missing and _can_repeat(record, config)[trial]:
        with sources_of(record).in_use():
            return _trained_again(config, job, worker)
    if found is None:
        if end and (later := checkpoints.steps().get((job.config, seed), 0)) > end:
            raise InputError(
                f"Seed {seed} ended at step {end:,}, but its saved weights are from step "
                f"{later:,}: they belong to a later save of this run."
            )
        problem = f"Seed {seed} has no saved weights in {checkpoints.path.name} beside the run."
        if user_code.names_code(config.algorithm):
            problem += " An agent that holds something like an open file cannot be saved."
        raise InputError(problem)
    # A checkpoint may be a moment behind the results. One that is catching up is another policy.
    retrained = any(note == CATCH_UP or is_restart_note(note) for note in config.notes)
    if (end or status == PRUNED or (retrained and status == STARTED)) and found.steps < reached:
        remedy = "`rerun` makes a run that has them"
        remedy = remedy if status == PRUNED else "`resume` trains them to the end"
        raise InputError(
            f"Seed {seed} reached step {reached:,}, but its saved weights are from step "
            f"{found.steps:,}. {remedy}."
        )
    return found


def _trained_again(config: Configuration, job: Job, worker: Worker) -> Checkpoint:
    (trial,) = job.trials
    until = int(config.done[trial]) if config.statuses[trial] in (PRUNED, STARTED) else None
    worker.begin(replace(job, sampling=None, until=until))
    update = worker.advance(math.inf)
    if update.error or not _repeats(config, update) or not (found := worker.checkpoint()):
        cause = update.error or "it came out differently"
        raise InputError(
            f"Seed {job.seeds[0]} was quick, so its weights were not saved, and training it again "
            f"did not bring them back: {cause.rstrip('.')}. `rerun` makes a run that has them."
        )
    return found.copied()


def _repeats(config: Configuration, update: Update) -> bool:
    (trial,) = update.trials
    for name, rows in update.rows.items():
        table = config.tables[name]
        recorded = table.values[:, trial, : table.rows[trial]].T
        if not np.array_equal(rows[:, 2:], recorded, equal_nan=True):
            return False
    return update.steps == [config.steps[trial]]
