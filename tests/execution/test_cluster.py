"""A real Dask scheduler and real workers, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest
from distributed import Client
from support.manual import RELEASED, assert_same_episodes, write_examples

import tui_rl
from tui_rl import api
from tui_rl.execution import cluster, launch
from tui_rl.experiment import Budget, Experiment
from tui_rl.runs.storage.store import Store

OLD_VERSION = "import tui_rl.version; tui_rl.version.__version__ = '0.0.1'"
CARTPOLE = {"episodes": 300, "seeds": 4}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Dask:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"
        )
        self.client = Client(scheduler_file=str(file), set_as_default=False)
        self.address = self.client.scheduler.address

    def _start(self, *arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"],
            cwd=self.folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )

    def have_workers(self, count, *options):
        options += ("--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0")
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, *options))
        while len(self.workers) > count:
            worker = self.workers.pop()
            worker.kill()
            worker.wait()
        wait_until(lambda: len(self.client.nthreads()) == count)

    def start(self, algorithm="a2c", **options):
        experiment = Experiment(grids=[{"algorithm": algorithm}], **options)
        return launch.start(experiment, Store(None), launch.workers_for(None, self.address))

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    dask = Dask(tmp_path_factory.mktemp("dask"))
    yield dask
    dask.close()


@pytest.fixture
def dask(shared, monkeypatch):
    monkeypatch.setattr(cluster.ClusterWorker, "slice_seconds", 0.002)  # many legs in a short run
    shared.have_workers(2)
    return shared


def outcome(session):
    wait_until(session.ended.is_set)
    return api.load(session.record.path)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("a2c", {"n_steps": [10, "mc"], "episodes": 200, "seeds": 2}),
        ("td-lambda", {"lambda_": [0, 0.9], "episodes": 10, "seeds": 450}),
    ],
)
def test_results_equal_a_local_runs(dask, algorithm, options):
    local = tui_rl.run(algorithm, **options)
    remote = tui_rl.run(algorithm, cluster=dask.address, **options)
    assert_same_episodes(remote, local)
    assert [c.samples for c in remote.configs] == [c.samples for c in local.configs]
    assert remote.env_steps == local.env_steps


def test_a_pruned_search_and_its_confirmation_equal_a_local_ones(dask):
    options = {"alpha": "0.01..0.5", "episodes": 9, "trials": 6, "seeds": 4, "prune": True}
    local = tui_rl.search("td-lambda,n-step-td", **options)
    remote = tui_rl.search("td-lambda,n-step-td", cluster=dask.address, **options)
    assert remote.summary() == local.summary()
    assert sum(row["confirmed_score"] is not None for row in remote.summary()) == 2


def test_evaluations_that_outlast_a_leg_and_a_large_replay_equal_a_local_runs(dask):
    options = {"steps": 70_000, "learning_starts": 69_000, "buffer_size": 70_000}
    options |= {"evaluate_every": 34_700, "evaluate_episodes": 2000}
    local, remote = (tui_rl.run("dqn", cluster=at, **options) for at in (None, dask.address))
    assert_same_episodes(remote, local)
    ours, theirs = (run.configs[0].series("eval_reward").tolist() for run in (remote, local))
    assert ours == theirs and len(ours) == 3 and not remote.configs[0].notes


def test_the_released_manuals_agent_and_env_travel(dask, tmp_path):
    write_examples(tmp_path, RELEASED / "own-code.md")
    agent, env = f"{tmp_path}/my_agent.py:ExpectedSarsa", f"{tmp_path}/my_env.py:Corridor"
    local = tui_rl.run(agent, env=env, episodes=30, seeds=2, jobs=2)
    remote = tui_rl.run(agent, env=env, episodes=30, seeds=2, cluster=dask.address)
    assert_same_episodes(remote, local)


def test_small_trials_travel_together(dask, monkeypatch):
    batches, submit = [], cluster.Cluster._submit
    monkeypatch.setattr(cluster, "SHORTEST_TASK", 600)  # however slow this machine is
    monkeypatch.setattr(cluster.ClusterWorker, "slice_seconds", 600)
    monkeypatch.setattr(cluster.Cluster, "_submit", lambda *a: batches.append(a) or submit(*a))
    options = {"episodes": 3, "seeds": 300}
    remote = tui_rl.run("q-learning", cluster=dask.address, **options)
    assert_same_episodes(remote, tui_rl.run("q-learning", **options))
    assert len(batches) < 150


def test_stop_and_resume(dask):
    session = dask.start(episodes=100_000, seeds=2)
    wait_until(lambda: session.record.configs[0].episodes.min() > 5)
    session.stop()
    stopped = outcome(session)
    assert stopped.status == "stopped"

    # A smaller total than was asked for, so that the test ends.
    stopped.record.experiment.episodes = episodes = stopped.record.longest + 50
    stopped.configs[0].budget = Budget("episodes", episodes)
    api.store.save(stopped.record)
    resumed = tui_rl.resume(stopped, cluster=dask.address)
    local = tui_rl.run("a2c", episodes=episodes, seeds=2)
    assert_same_episodes(resumed, local)
    assert resumed.evaluate(3).greedy.tolist() == local.evaluate(3).greedy.tolist()


OWN = """
import os, random, time, tui_rl

class Counting(tui_rl.Agent):
    settings = (tui_rl.Choice("holds", "dict", "", options=("dict", "file", "view", "bomb")),)
    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.holds, self.seen = settings.holds, {}
        self.file = open(os.devnull) if self.holds == "file" else None
    def act(self, step):
        time.sleep(0.0002)
        if self.holds == "bomb":
            os.abort()
        self.view = step.observations[0] if self.holds == "view" else None
        action = random.randrange(2)
        self.seen[action] = self.seen.get(action, 0) + 1
        step.actions[0] = self.seen[action] % 2
"""


def test_own_agents_finish_whatever_they_hold_and_a_crash_fails_one_trial(dask, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    agent, holds = f"{tmp_path}/own.py:Counting", ["dict", "file", "view"]
    remote = tui_rl.run(agent, holds=holds, episodes=10, cluster=dask.address)
    assert_same_episodes(remote, tui_rl.run(agent, holds=holds, episodes=10, jobs=1))
    with pytest.warns(UserWarning, match="1 of 2 trials failed: its process ended"):
        tui_rl.run(agent, holds=["bomb", "dict"], episodes=1, cluster=dask.address)


COUNTED = """
import pathlib, time, gymnasium

class Counted(gymnasium.Env):
    "One long episode, and a mark in a file for each step that is ever taken."

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def __init__(self, marks):
        self.marks = open(marks, "ab", buffering=0)

    def reset(self, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        time.sleep(0.001)
        self.marks.write(b".")
        self.steps += 1
        return self.steps % 2, float(action), self.steps == 300, False, {}
"""


def test_an_episode_under_way_is_not_replayed_for_each_leg(dask, tmp_path, monkeypatch):
    (tmp_path / "counted.py").write_text(COUNTED)
    monkeypatch.setattr(cluster, "SHORTEST_TASK", 1e-9)  # these legs are short, but not the trials
    legs, submit = [], cluster.Cluster._submit
    monkeypatch.setattr(cluster.Cluster, "_submit", lambda *a: legs.append(a) or submit(*a))

    def run(marks, **options):
        env, arguments = f"{tmp_path}/counted.py:Counted", {"marks": str(tmp_path / marks)}
        return tui_rl.run("q-learning", env=env, env_args=arguments, episodes=1, seeds=3, **options)

    assert_same_episodes(run("remote", cluster=dask.address), run("local", jobs=1))
    assert len(legs) > 12
    assert (tmp_path / "remote").stat().st_size <= 1.2 * (tmp_path / "local").stat().st_size


def test_a_run_says_that_its_workers_have_left_and_goes_on_with_new_ones(dask, caplog):
    session = dask.start(**CARTPOLE)
    wait_until(lambda: session.record.longest > 5)
    dask.have_workers(0)
    wait_until(lambda: "has no workers left" in caplog.text)
    assert session.waiting
    dask.have_workers(1)
    assert_same_episodes(outcome(session), tui_rl.run("a2c", **CARTPOLE))


def test_killing_a_worker_loses_no_trial(dask):
    session = dask.start(**CARTPOLE)
    wait_until(lambda: session.record.longest > 5)
    dask.workers[-1].send_signal(
        signal.SIGSTOP
    )  # frozen first, so that it surely dies holding a leg
    assert not session.ended.is_set()
    dask.have_workers(1)
    assert_same_episodes(outcome(session), tui_rl.run("a2c", **CARTPOLE))


def test_a_run_waits_for_workers_and_names_one_on_another_version(shared, folder, caplog):
    shared.have_workers(0)
    session = shared.start(episodes=5)
    assert "has no workers yet" in caplog.text
    shared.have_workers(1, "--preload", OLD_VERSION)
    failed = outcome(session)
    assert failed.status == "failed"
    assert (
        f"has tui-rl 0.0.1, but this is tui-rl {tui_rl.__version__}" in failed.record.header.error
    )

    with pytest.raises(tui_rl.InputError, match=r"Worker tcp://127\S+ has tui-rl 0\.0\.1"):
        tui_rl.run("a2c", cluster=shared.address)
    assert len(list(folder.glob("*.json"))) == 1

    shared.have_workers(0)
    session = launch.resume(failed.path, launch.workers_for(None, shared.address))
    shared.have_workers(1)
    assert_same_episodes(outcome(session), tui_rl.run("a2c", episodes=5))


def test_losing_the_scheduler_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3.0)
    with closing(Dask(tmp_path)) as dask:
        dask.have_workers(1)
        session = dask.start(episodes=1_000_000, seeds=8)
        wait_until(lambda: session.record.longest)
        dask.client.close()
        dask.scheduler.kill()
        run = outcome(session)
    assert run.status == "failed"
    assert "Lost the Dask scheduler" in run.record.header.error


def test_an_unreachable_scheduler_is_named_before_anything_is_saved(folder, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(tui_rl.InputError, match=f"No Dask scheduler answers at '{address}'"):
            tui_rl.run("a2c", cluster=address)
    assert not list(folder.glob("*"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tui_rl.InputError, match=r"tui-rl\[cluster\]"):
        tui_rl.run("a2c", cluster="never used")


@pytest.mark.parametrize("env", ["CartPole-v1", "CartPole-v0"])
def test_a_run_steered_on_a_cluster_equals_a_local_one_with_its_timeline(shared, env, monkeypatch):
    monkeypatch.setattr(cluster.ClusterWorker, "slice_seconds", 0.002)
    shared.have_workers(1)
    session = shared.start(env=env, steps=4000, seeds=5)
    wait_until(lambda: session.record.env_steps)
    change = session.steer({"lr": 0.01}).result(120)
    assert session.ended.wait(120)
    local = tui_rl.run("a2c", env=env, steps=4000, seeds=5, timeline=[change])
    assert_same_episodes(tui_rl.load(session.record.path), local)
