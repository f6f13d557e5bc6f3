"""However a run is cut up, it ends as its uninterrupted twin does."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.forgery import values_in
from support.training import (
    SHORT_EPISODES,
    checkpoint_of,
    is_continuing,
    outcome,
    rerun,
    restarts,
    resumed,
    small,
    small_of_any,
    stopped,
    stopped_after,
    train,
)

import tui_rl
from tui_rl.agents.catalogue import built_in
from tui_rl.errors import InputError
from tui_rl.execution import launch
from tui_rl.experiment import Budget, Experiment, Search
from tui_rl.planning.repeats import first_difference
from tui_rl.runs.model import FINISHED, STARTED, Configuration, Update
from tui_rl.runs.series import Table
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints

pytestmark = pytest.mark.filterwarnings("ignore:A trial was trained again")

WITH_POLICIES = [
    "a2c",
    "dqn",
    "ppo",
    "pqn",
    "reinforce",
    "sac",
    "td3",
    "q-learning",
    "sarsa-lambda",
]


def assert_goes_on_to(record, twin):
    record = resumed(record)
    assert (restarts(record), outcome(record)) == ([], outcome(twin))


def fixed_schedules(algorithm):
    lengths = {"schedule_steps": 300, "exploration_steps": 150}
    return {k: v for k, v in lengths.items() if k in built_in()[algorithm].declared()}


@pytest.mark.parametrize("algorithm", built_in())
class TestEveryAlgorithm:
    def test_stopped_twice_and_resumed(self, algorithm):
        experiment = small_of_any(algorithm)
        twin, record = train(experiment), stopped(experiment)
        assert 0 < record.configs[0].done[0] < twin.configs[0].done[0]
        stopped_after(37, lambda workers: launch.resume(record.path, workers))
        assert_goes_on_to(record, twin)

    def test_resumed_without_the_weights_file(self, algorithm):
        record = stopped(small_of_any(algorithm))
        record.path.with_suffix(".weights").unlink()
        record = resumed(record)
        assert "no checkpoint" in restarts(record)[0]
        assert outcome(record) == outcome(train(small_of_any(algorithm)))

    @pytest.mark.parametrize(
        ("unit", "first", "total", "keep_weights"),
        [("episodes", 11, 27, True), ("episodes", 11, 27, False), ("steps", 205, 500, True)],
    )
    def test_extended(self, algorithm, unit, first, total, keep_weights):
        unit = "steps" if is_continuing(algorithm) else unit
        twin, record = (
            train(small_of_any(algorithm, fixed_schedules(algorithm), **{unit: size}))
            for size in (total, first)
        )
        if not keep_weights:
            record.path.with_suffix(".weights").unlink()
        record = resumed(record, **{unit: total})
        assert bool(restarts(record)) != keep_weights
        assert outcome(record) == outcome(twin)
        ours, theirs = (values_in(checkpoint_of(each).content) for each in (record, twin))
        for name in (name for name in theirs if name.startswith("agent.")):
            np.testing.assert_array_equal(ours[name], theirs[name], name)

    def test_a_seed_is_the_same_alone_or_among_others(self, algorithm):
        alone = train(small_of_any(algorithm, seeds=1, seed=3)).configs[0]
        for jobs in (1, 3):
            among = train(small_of_any(algorithm, seeds=5), jobs).configs[0]
            for metric in alone.metrics:
                np.testing.assert_array_equal(among.series(metric, 3), alone.series(metric))


def test_a_gymnasium_env_that_honours_its_seed_resumes_in_mid_episode():
    experiment = small("a2c", env="gymnasium:CartPole-v1", seeds=1)
    record = stopped(experiment)
    assert_goes_on_to(record, train(experiment))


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
    grids = [{"algorithm": config.algorithm} | config.settings for config in record.configs]
    twin = train(Experiment(grids=grids, episodes=15, seeds=2))
    longer = resumed(record, episodes=15)
    assert [c.settings for c in longer.configs] == [c.settings for c in record.configs]
    assert first_difference(twin, longer) is None


@pytest.mark.parametrize("experiment", [GRID, RANDOM, TPE])
def test_a_rerun_matches_and_names_the_first_difference(experiment):
    record = train(experiment)
    repeat = rerun(record, jobs=3)
    assert first_difference(record, repeat) is None
    record.configs[1].series("reward", 1)[4] += 1
    assert "configuration 2, seed 1, episode 5: reward" in first_difference(record, repeat)


@pytest.mark.parametrize("experiment", [GRID, TPE])
def test_a_run_resumes_after_an_editor_sorted_its_keys_and_wrote_1_for_1_point_0(experiment):
    record = stopped(experiment, 700)
    data = json.loads(
        record.path.read_text(), parse_float=lambda s: int(float(s)) if s[-2:] == ".0" else float(s)
    )
    record.path.write_text(json.dumps(data, sort_keys=True, indent=2))
    assert_goes_on_to(record, train(experiment))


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
    tables = {"episodes": Table("episode", ["length", "reward"], 1)}
    config = Configuration(
        algorithm="a2c", env="", settings={}, seeds=[0], budget=Budget("steps", 70), tables=tables
    )
    for episodes, status, steps in ((5, STARTED, 90), (3, FINISHED, 70)):
        rows = np.array([[0, episode, 10, episodes] for episode in range(episodes)], float)
        moved = {"trials": [0], "statuses": [status], "steps": [steps], "seconds": [1.0]}
        config.apply(Update(config=0, rows={"episodes": rows}, episodes=[episodes], **moved))
    assert (config.series("reward").tolist(), config.steps.tolist()) == ([3, 3, 3], [70])


def test_a_colleague_resumes_from_the_checkpoint(monkeypatch, tmp_path):
    record = stopped(small("ppo"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    assert_goes_on_to(record, train(small("ppo")))


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
@pytest.mark.parametrize(("unit", "sizes"), [("episodes", (9, 17, 30)), ("steps", (205, 333, 600))])
def test_a_run_extended_along_a_schedule_equals_its_rerun_and_its_study(
    algorithm, unit, sizes, tmp_path
):
    record = train(
        small(algorithm, {"schedule": "linear", "schedule_steps": "100%"}, **{unit: sizes[0]})
    )
    for size in sizes[1:]:
        earlier, record = record, resumed(record, **{unit: size})
        assert (first_difference(earlier, record), restarts(record)) == (None, [])
    study = tui_rl.study(tui_rl.Run(record).export(tmp_path / "study.toml"))
    assert outcome(rerun(record)) == outcome(record) == outcome(study.record)
    longer = train(
        small(algorithm, {"schedule": "linear", "schedule_steps": "100%"}, **{unit: sizes[-1]})
    )
    assert first_difference(longer, record)


def test_a_kill_before_the_last_weights_were_saved_loses_no_policy(monkeypatch, tmp_path):
    write = Checkpoints.write

    def copy_then_write(file, *arguments, **options):
        unleased = shutil.ignore_patterns("*.lease")  # which names this living process
        shutil.copytree(file.path.parent, tmp_path / "killed", ignore=unleased, dirs_exist_ok=True)
        write(file, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "write", copy_then_write)
        twin = train(small("a2c"))
    killed = store.load(tmp_path / "killed" / twin.path.name)
    assert killed.header.status == "interrupted"
    record = resumed(killed)
    assert outcome(record) == outcome(twin)
    assert checkpoint_of(record, seed=1).steps == twin.configs[0].steps[1]


@pytest.mark.parametrize("algorithm", WITH_POLICIES)
def test_a_reused_trainer_leaves_no_trace_of_the_last_seed(algorithm, monkeypatch):
    declared = {setting.name for setting in built_in()[algorithm].settings}
    quick = {"hidden": "8", "learning_starts": 20, "batch_size": 8, "rollout": 16, "n_envs": 2}
    settings = {name: value for name, value in quick.items() if name in declared}
    runs = []
    for threshold in (0, 100):
        monkeypatch.setattr("tui_rl.training.trainer.QUICK_TRIAL", threshold)
        runs.append(tui_rl.run(algorithm, steps=700, seeds=4, jobs=1, **settings))
    assert first_difference(runs[0].record, runs[1].record) is None
    fresh, reused = (run.evaluate(2, best=True).sampled for run in runs)
    assert fresh.tolist() == reused.tolist()
