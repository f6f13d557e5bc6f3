"""Saved runs for tests of storage: the frozen files, and runs that are built by hand."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pytest

from tui_rl.experiment import Budget, Experiment
from tui_rl.runs.model import FINISHED, STARTED, Configuration, Header, Record, Update
from tui_rl.runs.series import Table
from tui_rl.runs.storage import store
from tui_rl.runs.storage.journal import JournalWriter

DATA = Path(__file__).parent.parent / "data"
FROZEN = DATA / "v1"


def strict(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def results_of(record):
    """Everything that training added, in a form that can be compared."""
    return [
        (
            [values.tolist() for values in (config.statuses, config.episodes, config.steps)],
            (
                config.clocks,
                config.errors,
                config.samples,
                config.step_samples,
                config.notes,
                config.backend,
            ),
            [
                (name, table.axis, column, repr(table.column(column, trial).tolist()))
                for name, table in config.tables.items()
                for column in table.columns
                for trial in range(len(config.seeds))
            ],
        )
        for config in record.configs
    ]


def new_record(episodes=100, seeds=1):
    tables = {
        "episodes": Table("episode", ["length", "reward"], seeds),
        "steps": Table("step", ["step", "train/loss"], seeds),
    }
    config = Configuration(
        algorithm="a2c",
        env="CartPole-v1",
        settings={"lr": 0.01},
        seeds=list(range(seeds)),
        budget=Budget("episodes", episodes),
        tables=tables,
    )
    grid = {"algorithm": ["a2c"], "lr": [0.01]}
    experiment = Experiment(grids=[grid], env=[config.env], episodes=episodes, seeds=seeds)
    return Record(Header(name="by hand", status="running"), experiment, configs=[config])


def train(record, count, trial=0):
    """Add episodes of 10 steps, each with its own number for a reward. Return the update."""
    config = record.configs[0]
    first = int(config.episodes[trial])
    numbers, done = np.arange(first, first + count), first + count
    row = config.tables["steps"].rows[trial]
    update = Update(
        config=0,
        rows={
            "episodes": np.column_stack([[trial] * count, numbers, [10.0] * count, numbers]),
            "steps": np.array([[trial, row, 10 * done, 1 / done]]),
        },
        trials=[trial],
        statuses=[FINISHED if done == config.budget.size else STARTED],
        episodes=[done],
        steps=[10 * done],
        seconds=[done / 8],
    )
    config.apply(update)
    return update


def begin(record):
    """Save a run as one that is training, and return its journal."""
    writer = JournalWriter(store.Store().place(record))
    store.save(record)
    return writer


def lease_to_another_host(path, silent_for=0):
    lease = path.with_suffix(".lease")
    lease.write_text(json.dumps({"host": "node7", "boot": "other", "pid": 2**22 + 1}) + "\n")
    os.utime(lease, (time.time() - silent_for,) * 2)
    return lease
