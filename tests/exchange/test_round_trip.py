"""Exporting a run and importing it again changes no score, rank, verdict or status."""

import numpy as np
import pytest
from support.exchange import LOGS, make_config, make_record, make_table, read

from tui_rl.exchange.export import export
from tui_rl.experiment import Budget, Search
from tui_rl.runs import stats
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, WAITING
from tui_rl.runs.scores import REWARD_SCORES, Score
from tui_rl.runs.storage import store

pytestmark = pytest.mark.parametrize("target", ["out.csv", "out.tensorboard"])


def verdicts(record):
    rows = [
        (row.config.algorithm, row.config.settings, row.task, row.rank, row.tied, vars(row.summary))
        for score in record.details.scores
        for row in stats.standings_of(record, score)
    ]
    trials = [(c.seeds, c.statuses, c.episodes, c.steps, c.errors) for c in record.configs]
    return record.header.status, record.details.scores, rows, trials


def check_round_trip(records, path):
    back = read(export(records, path))
    np.testing.assert_equal(list(map(verdicts, back)), list(map(verdicts, records)))
    return back


def ragged_config(random, budget, lr, binned):
    """Its seeds take steps in several envs at once, and any of them may have been cut short."""
    statuses = random.choice([FINISHED] * 12 + [WAITING, STARTED, DIVERGED, FAILED], 3)
    trials, ends = [], []
    for status in statuses:
        size = budget.size if status == FINISHED else random.integers(budget.size) * bool(status)
        lengths = random.integers(1, 2000 if random.random() < 0.1 else 20, 600)
        steps = np.cumsum(lengths) + 7
        count = size if budget.unit == "episodes" else np.searchsorted(steps, size, "right")
        episodes = np.arange(1, count + 1)
        rows = np.column_stack([lengths, random.normal(lr, 1, 600), np.ones(600), steps])[:count]
        kept = (episodes % 3 == 0) | (episodes == count) | (not binned)
        trials.append(np.column_stack([rows, episodes][: 1 + binned])[kept])
        ends.append((count, size if budget.unit == "steps" else lengths[:count].sum()))
    config = make_config(
        "ppo",
        {"lr": lr, "n_envs": 4},
        dict(enumerate(trials)),
        ["constant", "step", *["episode"] * binned],
        env=str(random.choice(["CartPole-v1", "mine.py:Maze"], p=[0.8, 0.2])),
        budget=budget,
        threshold=0.6,
        binned_after=10 if binned else None,
    )
    config.tables["steps"] = make_table("step", ["step", "train/loss"], [[[5, 0.1]]] * 3)
    config.statuses[:], (config.episodes[:], config.steps[:]) = statuses, np.transpose(ends)
    config.errors = dict.fromkeys(np.flatnonzero(statuses == FAILED).tolist(), 'It "broke";\n=1')
    return config


@pytest.mark.parametrize("seed", range(24))
def test_ragged_runs(target, seed, tmp_path):
    random = np.random.default_rng(seed)
    budget = Budget("steps", 900) if seed % 2 else Budget("episodes", 60)
    configs = [ragged_config(random, budget, lr, seed % 3 == 0) for lr in (0.1, 0.5, 0.6, 1)]
    record = make_record(*configs, status=str(random.choice(["finished", "stopped", "failed"])))
    record.experiment.solved_window = int(random.choice([5, 20]))
    record.experiment.search = Search() if seed % 5 == 0 else None
    own = Score("steadiness", "constant", "rms", lower_is_better=True)
    record.details.scores = [[*REWARD_SCORES], [*REWARD_SCORES[::-1]], [own], [*REWARD_SCORES]][
        seed % 4
    ]
    check_round_trip([record], tmp_path / target)


def test_a_configuration_with_no_episode_keeps_its_row(target, tmp_path):
    sound = make_config("a2c", {"lr": 0.1}, {0: [[5, 5]], 1: [[6, 6]]})
    broken = make_config("a2c", {"lr": 9}, {0: [], 1: []})
    broken.statuses[:], broken.steps[:] = DIVERGED, 3
    (back,) = check_round_trip([make_record(broken, sound)], tmp_path / target)
    assert [row.summary.diverged for row in stats.standings_of(back)] == [0, 2]


def test_runs_with_other_budgets_stay_apart(target, tmp_path):
    def run(name, episodes):
        rows = [[1, reward] for reward in range(episodes)]
        config = make_config("a2c", {}, {0: rows}, budget=Budget("episodes", episodes))
        return make_record(config, id=name)

    back = check_round_trip([run("a", 6), run("b", 12)], tmp_path / target)
    assert list(map(stats.best_score, back)) == [5, 10.5]


def test_an_export_holds_no_notes_or_code(target, tmp_path):
    record = make_record(make_config("a2c", {}, {0: [[1, 1]]}), notes="private")
    record.details.sources, record.details.folder = {"mine.py": "private"}, "/private"
    export([record], tmp_path / target)
    assert not any(
        b"private" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("name", ["diverged", "finished", "grid", "interrupted", "search"])
def test_saved_runs(target, name, tmp_path):
    check_round_trip([store.load(LOGS.parent / "v1" / f"{name}.json")], tmp_path / target)


@pytest.mark.parametrize("name", ["monitor.csv", "progress.csv", "every_100.csv", "env_step.csv"])
def test_imported_logs(target, name, tmp_path):
    check_round_trip(read(LOGS / name), tmp_path / target)
