"""However a run is cut up, it ends as its uninterrupted twin does."""

import json
import shutil
import sqlite3
import threading
import zlib
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import tui_rl
from tui_rl.agents import BUILT_IN
from tui_rl.errors import InputError
from tui_rl.runs import document, store
from tui_rl.runs.model import Results, Search, Update
from tui_rl.runs.weights import Weights
from tui_rl.training import launch
from tui_rl.training.plan import Experiment
from tui_rl.training.schedule import Share, assign
from tui_rl.training.trust import check_trainable
from tui_rl.training.workers import LocalWorker

SMALL = {
    "a2c": {"n_steps": 5, "twin": True, "tau": 0.5},
    "ppo": {"n_envs": 3, "rollout": 16, "batch_size": 16},
    "dqn": {"learning_starts": 20, "buffer_size": 100, "train_every": 4, "gradient_steps": 1},
    "sac": {"learning_starts": 20, "buffer_size": 100, "hidden": "16", "batch_size": 8},
}
SHORT_EPISODES = {"env.max_episode_steps": 30}


def small(algorithm, **options):
    grid = {"algorithm": algorithm} | SMALL.get(algorithm, {}) | SHORT_EPISODES
    return Experiment(grids=[grid], **{"episodes": 24, "seeds": 2} | options)


def ended(session):
    assert session.ended.wait(600)
    assert session.record.header.error is None
    return store.load(session.record.path)


def train(experiment, jobs=1):
    return ended(launch.start(experiment, store.Store(), launch.workers_for(jobs)))


def stopped_after(slices, begin):
    """Start a session with `begin(workers)`, and stop it after so many slices of one step."""
    started = threading.Event()

    class Stopper(LocalWorker):
        left = slices

        def advance(self, seconds):
            self.left -= 1
            if not self.left:
                started.wait()
                session.stop()
            return super().advance(0.0)

    session = begin(lambda: [Stopper()])
    started.set()
    record = ended(session)
    assert record.header.status == "stopped"
    return record


def stopped(experiment, slices=130):
    return stopped_after(slices, lambda workers: launch.start(experiment, store.Store(), workers))


def resumed(record, **budget):
    return tui_rl.resume(record.path, jobs=2, **budget).record


def outcome(record):
    """All that a run's file holds of its training, but for the times."""
    flat = [document.flatten(config) | {"seconds": 0, "clocks": 0} for config in record.configs]
    return record.header.status, json.loads(document.dumps(flat))


def final_state(record, seed=0):
    content = Weights(record.path, record.header.id).read(0, seed).content
    return safetensors.numpy.load(content)


def continues_from_its_weights(record):
    check_trainable(record, trust=False)
    return assign(record, Share(0, [0]), Weights(record.path, record.header.id)).state is not None


@pytest.mark.parametrize("algorithm", BUILT_IN)
class TestEveryAlgorithm:
    def test_stopped_twice_and_resumed(self, algorithm):
        twin, record = train(small(algorithm)), stopped(small(algorithm))
        assert 0 < record.configs[0].episodes[0] < 24
        assert continues_from_its_weights(record)
        stopped_after(37, lambda workers: launch.resume(record.path, workers))
        assert outcome(resumed(record)) == outcome(twin)

    def test_resumed_without_the_weights_file(self, algorithm):
        record = stopped(small(algorithm))
        record.path.with_suffix(".weights").unlink()
        assert outcome(resumed(record)) == outcome(train(small(algorithm)))

    @pytest.mark.parametrize(
        ("unit", "first", "total"), [("episodes", 11, 27), ("steps", 205, 500)]
    )
    @pytest.mark.parametrize("keep_weights", [True, False])
    def test_extended(self, algorithm, unit, first, total, keep_weights):
        twin = train(small(algorithm, **{"episodes": None, unit: total}))
        record = train(small(algorithm, **{"episodes": None, unit: first}))
        if not keep_weights:
            record.path.with_suffix(".weights").unlink()
        record = resumed(record, **{unit: total})
        assert outcome(record) == outcome(twin)
        ours, theirs = final_state(record), final_state(twin)
        for name in (name for name in theirs if name.startswith("agent.")):
            np.testing.assert_array_equal(ours[name], theirs[name], name)

    def test_a_seed_is_the_same_alone_or_among_others(self, algorithm):
        alone = train(small(algorithm, seeds=1, seed=3)).configs[0]
        for jobs in (1, 3):
            among = train(small(algorithm, seeds=5), jobs).configs[0]
            for metric in alone.metrics:
                np.testing.assert_array_equal(among.series(metric, 3), alone.series(metric))


def test_a_gymnasium_env_that_honours_its_seed_resumes_in_mid_episode():
    experiment = small("a2c", env="gymnasium:CartPole-v1", seeds=1)
    record = stopped(experiment)
    assert continues_from_its_weights(record)
    assert outcome(resumed(record)) == outcome(train(experiment))


GRID = Experiment(
    grids=[{"algorithm": "a2c,reinforce", "lr": "1e-3,1e-2"} | SHORT_EPISODES], episodes=8, seeds=2
)
RANDOM = replace(
    GRID,
    grids=[{"algorithm": "reinforce,a2c", "lr": "1e-3..1e-1", "gamma": "0.9,1"} | SHORT_EPISODES],
    search=Search(trials=14),
)
TPE = replace(RANDOM, search=Search(trials=14, sampler="tpe"))


@pytest.mark.parametrize("keep_weights", [True, False])
@pytest.mark.parametrize(
    ("experiment", "slices"), [(GRID, 700), (RANDOM, 2000), (TPE, 500), (TPE, 3000)]
)
def test_a_grid_or_search_resumes(experiment, slices, keep_weights):
    record = stopped(experiment, slices)
    if not keep_weights:
        record.path.with_suffix(".weights").unlink()
    assert outcome(resumed(record)) == outcome(train(experiment))


@pytest.mark.parametrize("experiment", [GRID, RANDOM])
def test_a_grid_or_random_search_extends(experiment):
    twin = train(replace(experiment, episodes=15))
    assert outcome(resumed(train(experiment), episodes=15)) == outcome(twin)


def test_an_extended_tpe_search_trains_the_same_configurations_for_longer():
    record = train(TPE)
    twin = train(replace(launch.experiment_of(record, record.configs), episodes=15))
    longer = resumed(record, episodes=15)
    assert [c.settings for c in longer.configs] == [c.settings for c in record.configs]
    assert launch.first_difference(twin, longer) is None


@pytest.mark.parametrize("experiment", [GRID, RANDOM, TPE])
def test_a_rerun_matches_and_names_the_first_difference(experiment):
    record = train(experiment)
    repeat = train(launch.experiment_of(record), jobs=3)
    assert launch.first_difference(record, repeat) is None
    record.configs[1].series("reward", 1)[4] += 1
    assert "configuration 2, seed 1, episode 5: reward" in launch.first_difference(record, repeat)


@pytest.mark.parametrize("experiment", [GRID, TPE])
def test_a_run_resumes_after_an_editor_sorted_its_keys_and_wrote_1_for_1_point_0(experiment):
    record = stopped(experiment, 700)
    data = json.loads(
        record.path.read_text(), parse_float=lambda s: int(float(s)) if s[-2:] == ".0" else float(s)
    )
    record.path.write_text(json.dumps(data, sort_keys=True, indent=2))
    assert continues_from_its_weights(store.load(record.path))
    assert outcome(resumed(record)) == outcome(train(experiment))


@pytest.mark.parametrize(
    ("budget", "cause"),
    [({}, "complete"), ({"episodes": 3}, "already 24"), ({"steps": 9999}, "in episodes")],
)
def test_a_refused_resume_changes_nothing(budget, cause, folder):
    record = train(small("a2c"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=cause):
        resumed(record, **budget)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_damaged_weights_are_set_aside():
    record = stopped(small("a2c"))
    record.path.with_suffix(".weights").write_bytes(b"not a database" * 100)
    assert outcome(resumed(record)) == outcome(train(small("a2c")))
    assert record.path.with_suffix(".weights-damaged").read_bytes() == b"not a database" * 100


def test_a_trial_that_ends_sooner_when_retrained_keeps_no_old_episodes():
    config = Results("a2c", {}, [0], ["length", "reward"])
    for episodes, status, steps in ((5, 1, 90), (3, 2, 70)):
        rows = np.array([[0, episode, 10, episodes] for episode in range(episodes)], float)
        moved = {"trials": [0], "statuses": [status], "steps": [steps], "seconds": [1.0]}
        config.apply(Update(config=0, rows=rows, **moved))
    assert (config.series("reward").tolist(), config.steps.tolist()) == ([3, 3, 3], [70])


def forge(record, change):
    """Rewrite the first trial's state, with a checksum that fits."""
    content = safetensors.numpy.save({k: change(v) for k, v in final_state(record).items()})
    with closing(sqlite3.connect(record.path.with_suffix(".weights"))) as database, database:
        database.execute(
            "update states set state = ?, checksum = ? where seed = 0",
            (content, zlib.crc32(content)),
        )


def wild_integers(array):
    return np.full_like(array, -(2**30)) if array.dtype.kind == "i" else array


@pytest.mark.parametrize("algorithm", [name for name, a in BUILT_IN.items() if not a.predicts])
def test_made_up_weights_reach_no_buffer_position(algorithm):
    record = train(small(algorithm, seeds=1))
    honest = tui_rl.load(record.path).evaluate(2).greedy
    forge(record, wild_integers)
    np.testing.assert_array_equal(tui_rl.load(record.path).evaluate(2).greedy, honest)
    for wild in (np.nan, -1e30, np.inf):
        forge(record, lambda a, wild=wild: np.full_like(a, wild) if a.dtype.kind == "f" else a)
        assert tui_rl.load(record.path).evaluate(1).sampled.shape == (1, 1)
    twin = train(small(algorithm, seeds=1, episodes=30))
    assert outcome(resumed(record, episodes=30)) == outcome(twin)


def test_weights_of_the_wrong_shape_are_refused():
    record = train(small("a2c", seeds=1))
    forge(record, lambda array: np.zeros((9999, 2)))
    with pytest.raises(InputError, match="do not fit"):
        tui_rl.load(record.path).policy()


def test_a_state_is_taken_only_by_its_own_user_and_settings(monkeypatch, tmp_path):
    record = stopped(small("dqn"))
    smaller = store.load(record.path)
    smaller.configs[0].settings["buffer_size"] = 50
    assert continues_from_its_weights(record)
    assert not continues_from_its_weights(smaller)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    assert not continues_from_its_weights(record)
    assert assign(record, Share(0, [0]), Weights(record.path, record.header.id), trust=True).state


def test_a_kill_before_the_last_weights_were_saved_loses_no_policy(monkeypatch, tmp_path):
    write = Weights.write

    def copy_then_write(weights, states):
        shutil.copytree(weights.path.parent, tmp_path / "killed", dirs_exist_ok=True)
        write(weights, states)

    with monkeypatch.context() as patch:
        patch.setattr(Weights, "write", copy_then_write)
        twin = train(small("a2c"))
    killed = store.load(tmp_path / "killed" / twin.path.name)
    assert killed.header.status == "interrupted"
    record = resumed(killed)
    assert outcome(record) == outcome(twin)
    assert final_state(record, seed=1)["step.count"] == twin.configs[0].steps[1]


@pytest.mark.parametrize("algorithm", [n for n, agent in BUILT_IN.items() if not agent.predicts])
def test_a_reused_trainer_leaves_no_trace_of_the_last_seed(algorithm, monkeypatch):
    declared = {setting.name for setting in BUILT_IN[algorithm].settings}
    quick = {"hidden": "8", "learning_starts": 20, "batch_size": 8, "rollout": 16, "n_envs": 2}
    settings = {name: value for name, value in quick.items() if name in declared}
    runs = []
    for threshold in (0, 100):
        monkeypatch.setattr("tui_rl.training.trainer.QUICK", threshold)
        runs.append(tui_rl.run(algorithm, steps=700, seeds=4, jobs=1, **settings))
    assert launch.first_difference(runs[0].record, runs[1].record) is None
    fresh, reused = (run.evaluate(2, best=True).sampled for run in runs)
    assert fresh.tolist() == reused.tolist()
