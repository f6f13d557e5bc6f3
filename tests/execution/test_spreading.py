"""Idle cores step a slow trial's envs, and its results stay the same."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support.optional import where_installed
from support.training import job_of, rows_of

import tui_rl
from tui_rl.envs import Step, lookup
from tui_rl.errors import TrialError
from tui_rl.execution.workers import LocalWorker
from tui_rl.experiment import Experiment
from tui_rl.runs.model import STARTED
from tui_rl.training.spreading import SharedState, best_count

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks")

SOURCE = """
import os, time
import gymnasium, numpy as np

GENERATOR = np.random.default_rng(0)
TABLE = np.arange(4.0)

class Slow(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-9, 9, (2,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, pause=0.002, log=None):
        self.pause, self.log, self.lived = pause, log, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.normal(size=2).astype("f"), {"action_mask": [1, 1, 0]}

    def step(self, action):
        time.sleep(self.pause)
        self.lived += 1
        if self.log:
            open(os.path.join(self.log, str(os.getpid())), "a").close()
        info = {"action_mask": np.arange(3) != action, f"ended by {action}": self.lived}
        over, reward = self.np_random.random() < 0.2, TABLE[action] + self.luck()
        return self.np_random.normal(size=2).astype("f"), reward, over, False, info

    def luck(self):
        return 0.0

class Global(Slow):
    def luck(self):
        return np.random.random()

class Counting(Slow):
    calls = 0

    def luck(self):
        Counting.calls += 1
        return 0.0

class Late(Slow):
    def luck(self):
        return GENERATOR.random() if self.lived > 70 else 0.0

class Failing(Slow):
    def luck(self):
        return 1 / (self.lived < 70)
"""
PPO = {"n_envs": 5, "rollout": 8, "batch_size": 8, "epochs": 1}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "slow.py").write_text(SOURCE)
    return tmp_path / "slow.py"


def stepping(file):
    return [int(path.name) for path in file.with_name("log").iterdir()]


def experiment(file, name, **settings):
    return Experiment.of("ppo", PPO | settings, env=f"{file}:{name}", steps=450)


@pytest.fixture
def worker():
    worker = LocalWorker()
    worker.cores = 3
    yield worker
    worker.close()


def spread_rows(worker, file, name):
    worker.begin(job_of(experiment(file, name, **{"env.log": str(file.with_name("log"))})))
    updates = [worker.advance(0.02)]
    while updates[-1].statuses == [STARTED]:
        updates.append(worker.advance(0.02))
    if updates[-1].error:
        raise TrialError(updates[-1].error)
    return np.array(list({row[1]: row[:5] for u in updates for row in u.rows["episodes"]}.values()))


@pytest.mark.parametrize("env", where_installed("Slow", "Hopper-v5", "ALE/Breakout-v5"))
def test_every_step_and_checkpoint_is_the_same(file, env):
    own = env == "Slow"
    recipe = lookup.recipe(f"{file}:Slow" if own else env, {"pause": 0} if own else {})
    task, rng, copies = recipe.task.compact, np.random.default_rng(0), 5 if own else 2
    pairs = [(recipe.make(task, copies), Step(task, copies)) for _ in range(2)]
    for t in range(70):
        if t == 10:
            pairs[1][0].spread(min(copies, 3), lambda: True)
        shape = (copies, task.action_size)
        actions = rng.integers(task.actions, size=shape) if task.actions else rng.normal(size=shape)
        for vector, step in pairs:
            for i in np.flatnonzero(step.terminated | step.truncated | (t == 0)):
                step.truncated[i], step.game_goes_on[i], step.true_returns[i] = 0, 0, np.nan
                vector.reset(step, i)
            step.actions[:] = actions
            vector.step(step)
        np.testing.assert_equal(*(vars(step) for _, step in pairs))
    alone, spread = (vector.save_state() for vector, _ in pairs)
    if env.startswith("ALE"):  # RecordEpisodeStatistics notes the time
        alone, spread = (
            {k: v for k, v in s.items() if "attributes" not in k} for s in (alone, spread)
        )
    np.testing.assert_equal(alone, spread)
    for vector, _ in pairs:
        vector.close()


def test_a_slow_trial_spreads_by_itself_or_goes_back_if_its_copies_share_something(worker, file):
    for name, processes in (("Slow", 3), ("Late", 6)):
        alone = rows_of(experiment(file, name, **{"env.pause": 0}))[:, :5]
        vars(tui_rl.user_code.load(str(file)))[
            "GENERATOR"
        ].bit_generator.state = np.random.default_rng(0).bit_generator.state
        np.testing.assert_array_equal(spread_rows(worker, file, name), alone)
        assert len(stepping(file)) == processes


def test_an_error_names_its_line(worker, file):
    line = SOURCE.splitlines().index("        return 1 / (self.lived < 70)") + 1
    with pytest.raises(TrialError, match=rf"ZeroDivisionError.*slow.py, line {line}\)"):
        spread_rows(worker, file, "Failing")
    assert len(stepping(file)) > 2


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_helpers_end_with_their_trainer(worker, file):
    worker.begin(job_of(experiment(file, "Slow", **{"env.log": str(file.with_name("log"))})))
    while len(stepping(file)) < 3:
        worker.advance(0.0)
    os.kill(worker._child._process.pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(map(is_running, stepping(file))):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(("name", "is_apart"), [("Slow", 1), ("Global", 0), ("Counting", 0)])
def test_what_copies_share_is_noticed(file, name, is_apart):
    recipe = lookup.recipe(f"{file}:{name}", {"pause": 0})
    vector, step = recipe.make(recipe.task, 2), Step(recipe.task, 2)
    shared = SharedState(vector.envs)
    for i in range(2):
        vector.reset(step, i)
    vector.step(step)
    assert shared.is_unchanged() == is_apart


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_run_keeps_within_its_jobs(file, jobs, monkeypatch):
    monkeypatch.setattr("tui_rl.execution.dispatcher.usable_cores", lambda: 8)
    log = {"log": str(file.with_name("log"))}
    tui_rl.run("ppo", env=f"{file}:Slow", env_args=log, steps=450, jobs=jobs, **PPO)
    assert len(stepping(file)) == jobs


def test_only_slow_envs_are_worth_it():
    assert best_count(8, 16, seconds=40e-6, resets=0.4) == 1  # CartPole
    assert best_count(128, 16, seconds=600e-6, resets=12) == 1  # MinAtar, in its first episodes
    assert best_count(8, 3, seconds=5e-3, resets=0.01) == 3
