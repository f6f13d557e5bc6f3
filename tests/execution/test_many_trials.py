"""Quick trials go many to a job and keep no checkpoints, and the user loses nothing by it."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.training import job_of, outcome, rerun, restarts, resumed, small, stopped, train

import tui_rl
from tui_rl import limits
from tui_rl.errors import InputError
from tui_rl.execution.workers import LocalWorker
from tui_rl.planning.repeats import first_difference
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints
from tui_rl.runs.summary import summarise
from tui_rl.training import job
from tui_rl.training.trainer import Trainer


@pytest.fixture(autouse=True)
def all_are_quick(monkeypatch):
    """However busy the machine is, and whatever has yet to be compiled."""
    monkeypatch.setattr(job, "QUICK_TRIAL", 1e9)
    monkeypatch.setattr("tui_rl.execution.job_queue.QUICK_TRIAL", 1e9)
    monkeypatch.setattr(LocalWorker, "job_seconds", 1e6)


def saved(record):
    return Checkpoints(record.path, record.header.id).steps()


def one_by_one(experiment, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(job, "FEW_TRIALS", 10**9)
        return train(experiment)


@pytest.mark.parametrize(
    "options",
    [
        {"episodes": 12},
        {"steps": 300, "resolution": 5},
        {"episodes": 4, "env": "MountainCar-v0"},
        {"episodes": 12, "evaluate_every": 200, "timeline": [{"episode": 5, "alpha": 0.1}]},
    ],
)
def test_trials_that_go_together_equal_those_that_go_alone(options, monkeypatch):
    experiment, sizes = small("q-learning", seeds=22, **options), []
    alone, begin = one_by_one(experiment, monkeypatch), LocalWorker.begin
    monkeypatch.setattr(
        LocalWorker, "begin", lambda self, one: (sizes.append(len(one.seeds)), begin(self, one))
    )
    together = train(experiment)
    assert sizes == [1, 21] and not saved(together) and len(saved(alone)) == 22
    assert outcome(together) == outcome(alone)


@pytest.mark.parametrize("algorithm", ["q-learning", "a2c"])
def test_seeds_that_play_in_one_trainer_play_as_they_do_alone(algorithm, monkeypatch):
    monkeypatch.setattr("tui_rl.training.trainer.QUICK_TRIAL", 1e9)
    setting = {"alpha": "0.5~0.1", "env": "Taxi-v4"} if algorithm == "q-learning" else {}
    run, built, build = tui_rl.run(algorithm, episodes=30, seeds=4, **setting), [], Trainer._build
    monkeypatch.setattr(Trainer, "_build", lambda *both: built.append(build(*both)))
    together = run.evaluate(3, best=True)
    assert len(built) == 2  # greedy and sampled
    for seed in range(4):
        alone = tui_rl.run(algorithm, episodes=30, seed=seed, **setting).evaluate(3, best=True)
        assert (alone.greedy[0] == together.greedy[seed]).all()
        assert (alone.sampled[0] == together.sampled[seed]).all()


def test_dropped_weights_are_trained_again(monkeypatch, tmp_path):
    experiment = small("q-learning", {"env.max_episode_steps": 200}, seeds=21, episodes=40)
    kept, dropped = tui_rl.Run(one_by_one(experiment, monkeypatch)), tui_rl.Run(train(experiment))
    ours, theirs = (run.evaluate(2, best=True) for run in (dropped, kept))
    assert ours.seeds == [*range(21)] and (ours.sampled == theirs.sampled).all()
    ours, theirs = (run.policy(seed=7) for run in (dropped, kept))
    assert [*map(ours, range(48))] == [*map(theirs, range(48))]
    forks = [run.fork(at=20, alpha=0.1).record for run in (dropped, kept)]
    assert outcome(forks[0]) == outcome(forks[1])
    with pytest.raises(InputError, match="complete"):
        resumed(dropped.record)
    longer = resumed(dropped.record, episodes=50)
    assert outcome(longer) == outcome(resumed(kept.record, episodes=50)) and not restarts(longer)

    longer.configs[0].tables["episodes"].values[1, 3, 0] += 1
    with pytest.raises(InputError, match="came out differently"):
        tui_rl.Run(longer).policy(seed=3)


def test_a_stop_in_the_middle_of_a_job_loses_nothing():
    experiment = small("q-learning", seeds=22, episodes=3)
    halfway = stopped(experiment, 200)
    assert 1 < (halfway.configs[0].steps > 0).sum() < 22
    assert outcome(resumed(halfway)) == outcome(train(experiment))


def test_a_huge_run_keeps_only_what_its_scores_need(monkeypatch):
    exact = train(small("q-learning", seeds=120))
    monkeypatch.setattr(limits, "FULLY_RECORDED_TRIALS", 100)
    huge = train(small("q-learning", seeds=120, resolution=0))
    (config,) = huge.configs
    assert config.metrics == ["reward"]
    assert config.tables["episodes"].positions("episode", 119).tolist() == [12, 20, 24]
    for score in exact.details.scores:
        ours, theirs = (summarise(r, r.configs[0], score).seed_scores for r in (huge, exact))
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)
    (table,) = json.loads(huge.path.read_bytes())["configurations"][0]["tables"]
    assert table["columns"][-1] == {"name": "episode", "shared": True, "values": [[12, 20, 24]]}
    longer = resumed(store.load(huge.path), episodes=48)
    assert longer.configs[0].tables["episodes"].positions("episode").tolist() == [
        12,
        20,
        24,
        40,
        48,
    ]
    assert first_difference(longer, rerun(longer)) is None


def test_a_trainer_that_was_left_in_the_middle_of_a_trial_can_take_another():
    changing = small("q-learning", timeline=[{"step": 5, "alpha": "0.9~0.1"}])
    first, worker = job_of(changing), LocalWorker()
    worker.begin(first)
    for _ in range(40):
        worker.advance(0.0)
    used, second = worker._trainer, replace(pickle.loads(pickle.dumps(first)), seeds=[1])
    worker.begin(second)
    assert worker._trainer is used
    ours, fresh = (trainer.advance(1e9).rows for trainer in (worker, Trainer(second, True)))
    np.testing.assert_array_equal(ours["episodes"], fresh["episodes"])


@pytest.mark.parametrize(
    "budget",
    [
        {"episodes": 18},
        {"steps": 900, "evaluate_every": 100},
        {"steps": 9000, "resolution": 5},
        {"episodes": 18, "timeline": [{"episode": 1, "epsilon": 0.5}]},
    ],
)
def test_a_pruned_search_of_quick_trials_saves_none_and_plays_the_same(budget, monkeypatch):
    def search(quick_rung):
        monkeypatch.setattr(job, "QUICK_RUNG", quick_rung)
        monkeypatch.setattr("tui_rl.execution.job_queue.QUICK_RUNG", quick_rung)
        options = {"env": "Taxi-v4", "alpha": "0.01..1", "seeds": 4, "trials": 9, "prune": True}
        return tui_rl.search("q-learning", **options, **budget)

    def leave_paused(trainer, leave=Trainer._leave_paused):
        left.append(trainer.job.until)
        leave(trainer)

    left = []
    monkeypatch.setattr(Trainer, "_leave_paused", leave_paused)
    slow = search(0)
    assert not left
    quick = search(1e9)
    assert len(set(left)) == 2  # seeds shared a job up to each rung
    assert first_difference(slow.record, rerun(quick.record)) is None
    assert not saved(quick.record) and saved(slow.record)
    assert outcome(quick.record) == outcome(slow.record)
    place = [config.is_pruned for config in quick.configs].index(True)
    ours, theirs = (run.evaluate(episodes=2, config=place).sampled for run in (quick, slow))
    assert ours.shape == (4, 2) and (ours == theirs).all()
