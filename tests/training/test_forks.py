"""Forks and steered runs are the runs that their timelines describe."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.forgery import values_in
from support.training import (
    checkpoint_of,
    ended,
    is_continuing,
    outcome,
    rerun,
    small,
    small_of_any,
    stopped,
    train,
)

import tui_rl
from tui_rl.agents import catalogue
from tui_rl.cli import execute
from tui_rl.execution import launch, recorder
from tui_rl.execution.workers import LocalWorker
from tui_rl.planning.forks import fork_of
from tui_rl.runs.lengths import Length
from tui_rl.runs.storage import checkpoints, store
from tui_rl.runs.storage.checkpoints import Checkpoint, Checkpoints
from tui_rl.views.shown import shown_of

DATA = Path(__file__).parents[1] / "data"


class Reporter(tui_rl.Agent):
    """Reports the value that its last `observe` of an episode saw."""

    settings = (tui_rl.Number("level", 1.0, "Live.", live=True),)
    reports = ("seen",)

    def observe(self, step):
        self.seen = self.live.level


def reported(**options):
    return tui_rl.run(Reporter, env_args={"max_episode_steps": 1}, seeds=2, **options)


def seen(run, config=0):
    first, second = run.configs[config].grid("seen").tolist()
    assert first == second
    return first


class Stepper(LocalWorker):
    """Takes one step a slice, and calls `then` after so many slices."""

    def __init__(self, slices=0, then=None):
        super().__init__()
        self.slices, self.then, self.taken = slices, then, 0

    def advance(self, seconds):
        self.taken += 1
        if self.taken == self.slices:
            self.then()
        return super().advance(0.0)


def steered(experiment, slices, changes, then=lambda running: None):
    started, made = threading.Event(), []

    def steer():
        started.wait()
        made.append(running.steer(changes))
        made[0].add_done_callback(lambda _: then(running))

    running = launch.start(experiment, store.Store(), lambda _: [Stepper(slices, steer)])
    started.set()
    return ended(running), made[0].result()


def forked(record, axis, at, changes, **options):
    return train(fork_of(record, Length(axis, at), changes, **options))


def weights(record):
    return values_in(checkpoint_of(record).content)


def assert_same(record, twin):
    assert outcome(record) == outcome(twin)
    assert [config.notes for config in record.configs] == [config.notes for config in twin.configs]
    np.testing.assert_equal(weights(record), weights(twin))


def from_study(record, tmp_path):
    return tui_rl.study(tui_rl.Run(record).export(tmp_path / "study.toml")).record


@pytest.fixture
def slow(monkeypatch):
    """Trains a run that counts as slow, with a checkpoint every 20 slices."""
    monkeypatch.setattr(recorder, "SLOW", 0.0)

    def with_history(experiment):
        class Saver(Stepper):
            def advance(self, seconds):
                started.wait()
                if self.taken % 20 == 10:
                    config = running.record.configs[0]
                    seed = int(np.argmax(config.statuses < 2))
                    if found := self.checkpoint():
                        running.recorder.checkpoints.write({(0, seed): found}, room=2**30)
                return super().advance(seconds)

        started = threading.Event()
        running = launch.start(experiment, store.Store(), lambda _: [Saver()])
        started.set()
        return ended(running)

    return with_history


SMALL_FORKS = {"monte-carlo": {"alpha": 0.1}, "mc-control": {"alpha": 0.1}}
# Of these, an algorithm is given the first that it can change while it trains.
LIVE_CHANGES = {"lr": 0.03, "updates": 7, "in_place": False, "alpha": 0.04, "epsilon": 0.5}


@pytest.mark.parametrize("algorithm", catalogue.built_in())
def test_a_fork_equals_its_parent_or_the_steered_run_or_a_fresh_one(algorithm):
    experiment = small_of_any(algorithm, SMALL_FORKS.get(algorithm, {}))
    parent, axis = train(experiment), "step" if is_continuing(algorithm) else "episode"
    assert_same(forked(parent, axis, 9, {}), parent)
    assert_same(forked(parent, "step", 101, {}), parent)

    declared, settings = catalogue.find(algorithm).declared(), parent.configs[0].settings
    for name in [k for k in LIVE_CHANGES if k in settings and declared[k].live][:1]:
        changes = {name: LIVE_CHANGES[name]}
        run, change = steered(experiment, 70, changes)
        assert 0 < change.at < experiment.budget.size
        assert_same(forked(parent, axis, change.at, changes), run)
        assert_same(train(replace(experiment, timeline=[{axis: change.at} | changes])), run)
        with pytest.raises(AssertionError):
            np.testing.assert_equal(weights(parent), weights(run))


@pytest.mark.parametrize(
    ("algorithm", "env"), [("ppo", None), ("dqn", None), ("a2c", "CartPole-v0")]
)
@pytest.mark.parametrize(("axis", "at"), [("episode", 8), ("step", 210)])
def test_a_slow_run_forks_from_its_nearest_checkpoint(slow, algorithm, env, axis, at):
    parent = slow(small(algorithm, env=env, steps=330))
    worker, fork = Stepper(), fork_of(parent, Length(axis, at), {"lr": 0.03})
    past = int(fork.configs[0].steps.sum())
    running = launch.start(fork, store.Store(), lambda _: [worker])
    store.Store().delete(parent.path)
    fork = ended(running)
    assert_same(
        fork, train(small(algorithm, env=env, steps=330, timeline=[{axis: at, "lr": 0.03}]))
    )
    envs = parent.configs[0].settings.get("n_envs", 1)
    assert worker.taken <= (2 * 330 - past) / envs + 2 * 25
    assert Checkpoints(fork.path, fork.header.id).listed()[0][2] < 50  # for forks of this one


def test_earlier_checkpoints_stay_evenly_spread_and_within_their_room(tmp_path):
    saved = Checkpoints(tmp_path / "run.json", "run")
    for steps in range(1, 101):
        saved.write({(0, 0): Checkpoint(steps, bytes(100))}, room=10**6)
        saved.write({(0, 1): Checkpoint(steps, bytes(100))}, room=450)
    roomy, cramped = ([at for _, seed, at in saved.listed() if seed == s] for s in (0, 1))
    assert len(roomy) == checkpoints.MOST_EARLIER + 1
    assert np.diff([0, *roomy]).max() <= 100 / 15
    assert (len(cramped), cramped[-1]) == (5, 100)


def test_lists_and_forks_of_forks_outlive_their_parents(tmp_path):
    parent = reported(episodes=10, level=[1, 2])
    child = parent.fork(4, level=[5, 6])
    store.Store().delete(parent.path)
    assert [seen(child, c) for c in range(4)] == [
        [first] * 4 + [then] * 6 for first in (1, 2) for then in (5, 6)
    ]
    assert child.summary()[1]["config"] == "level=1 level@4=6"
    assert (child.parent.id, child.parent.at, child.parent.unit) == (parent.id, 4, "episodes")

    later, earlier = child.fork(at_step=7, config=3, level=9), child.fork(2, level=8)
    store.Store().delete(child.path)
    assert seen(later) == [2] * 4 + [6] * 3 + [9] * 3
    assert later.configs[0].settings_after(("episode", 5)) == later.configs[0].settings | {
        "level": 6
    }
    assert [seen(earlier, c) for c in range(len(earlier.configs))] == [
        [first] * 2 + [8] * 8 for first in (1, 2)
    ]
    for run in (later, earlier, later.fork(8, level="3,4,5")):
        assert outcome(rerun(run.record)) == outcome(run.record)
        assert outcome(from_study(run.record, tmp_path)) == outcome(run.record)
    assert len(seen(tui_rl.resume(later, episodes=12))) == 12


def test_a_fork_keeps_the_later_changes_that_it_does_not_overrule():
    parent = reported(episodes=6, timeline=[{"episode": 4, "level": 3}])
    assert seen(parent.fork(2)) == [1] * 4 + [3] * 2
    assert (
        seen(parent.fork(2, level=7)) == seen(parent.fork(at_step=2, level=7)) == [1] * 2 + [7] * 4
    )


def test_a_new_schedule_runs_from_the_point_to_the_end_of_the_forks_budget(tmp_path):
    parent = reported(steps=10, level="10~0")
    assert seen(parent.fork(at_step=6, level="8~0")) == pytest.approx(
        [9, 8, 7, 6, 5, 4, 6, 4, 2, 0]
    )
    longer = parent.fork(at_step=6, level="8~0", steps=14)
    assert seen(longer) == pytest.approx([9, 8, 7, 6, 5, 4, 7, 6, 5, 4, 3, 2, 1, 0])
    assert seen(parent.fork(at_step=2, steps=5)) == pytest.approx([9, 8, 4, 2, 0])
    assert outcome(from_study(longer.record, tmp_path)) == outcome(longer.record)


def test_a_stopped_run_forks_with_the_seeds_that_it_had_not_begun():
    fork = forked(stopped(small("a2c")), "episode", 3, {"lr": 0.03})
    assert_same(fork, train(small("a2c", timeline=[{"episode": 3, "lr": 0.03}])))


def test_a_search_forks_as_the_configurations_that_it_chose(tmp_path):
    search = tui_rl.search("td-lambda", alpha="0..1", sampler="tpe", trials=10, episodes=4)
    fork = search.fork(2, lambda_=0.1)
    assert [c.settings for c in fork.configs] == [c.settings for c in search.configs]
    assert outcome(from_study(fork.record, tmp_path)) == outcome(fork.record)


def test_an_extended_tpe_search_exports_as_its_configurations(tmp_path):
    search = tui_rl.search("td-lambda", alpha="0..1", sampler="tpe", trials=12, episodes=3)
    assert from_study(search.record, tmp_path).experiment.search
    longer = tui_rl.resume(search, episodes=20).record
    assert outcome(from_study(longer, tmp_path)) == outcome(longer)


@pytest.mark.parametrize("name", ["a2c", "ppo", "td-lambda"])
def test_a_version_1_run_forks_from_its_seed(name, tmp_path):
    for suffix in (".json", ".weights"):
        shutil.copy(DATA / "v1-agents" / f"{name}{suffix}", tmp_path)
    parent = tui_rl.load(tmp_path / f"{name}.json")
    fork = parent.fork(2)
    assert fork.status == "finished"
    assert outcome(fork.record, ["samples"]) == outcome(rerun(parent.record), ["samples"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"at": 3, "hidden": "8"}, "hidden is structural"),
        ({"at": 3, "env.max_episode_steps": 9}, "max_episode_steps is structural"),
        ({"at": 3, "env.gravity": 9}, "holds for the whole run"),
        ({"at": 3, "evaluate_every": 9}, "holds for the whole run"),
        ({"at": 3, "lrr": 1}, "lr"),
        ({"at": 3, "lr": -1}, "lr must be"),
        ({"at": 3, "lr": "1e-3..1e-2"}, "lr=0.001..0.01/5"),
        ({"at": 25}, "only as far as episode 24"),
        ({"at": 24, "lr": 0.1}, "nothing to train"),
        ({"at": 9, "episodes": 8}, "nothing to train"),
        ({"at": 3, "steps": 900}, "budget is in episodes"),
        ({"at": 3, "config": 1}, "config must be"),
        ({"at": -1}, "at must be"),
        ({"at": 3, "at_step": 9}, "either"),
        ({}, "either"),
    ],
)
def test_a_bad_fork_is_refused_and_leaves_nothing(arguments, complaint):
    parent = tui_rl.Run(train(small("a2c")))
    with pytest.raises(tui_rl.InputError, match=complaint):
        parent.fork(**arguments)
    assert len(store.Store().entries()) == 1


def test_a_fork_needs_trust_and_keeps_to_the_code_that_its_parent_ran(tmp_path, capsys):
    file = tui_rl.new("td-lambda", tmp_path / "mine.py")
    parent = train(small(str(file)))
    file.write_text("raise SystemError")
    assert execute(["fork", "last", "--at", "5"]) == 2
    assert "--trust" in capsys.readouterr().err
    assert outcome(tui_rl.Run(parent).fork(5, trust=True).record) == outcome(parent)


def test_an_imported_run_cannot_be_forked(tmp_path):
    (tmp_path / "log.csv").write_text("episode,reward\n1,3\n2,4\n")
    with pytest.raises(tui_rl.InputError, match="Another tool"):
        tui_rl.import_runs(tmp_path / "log.csv")[0].fork(1)


def test_a_fork_says_if_its_past_came_out_differently():
    parent = train(small("a2c"))
    parent.configs[0].series("reward")[2] += 1
    assert forked(parent, "episode", 9, {}).configs[0].notes == [recorder.OTHER_PAST]


def test_the_fork_command_records_the_family(capsys):
    parent = train(small("a2c"))
    assert execute(["fork", "last", "--at", "5", "lr=0.01,0.02", "--episodes=30", "--json"]) == 0
    fork = json.loads(capsys.readouterr().out)
    assert [row["length"] for row in fork["summary"]] == [30, 30]
    assert execute(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)[0]["parent"]
    assert listed == fork["parent"]
    assert (listed["id"], listed["changes"]) == (parent.header.id, {"lr": [0.01, 0.02]})


def test_steering_gives_finished_running_and_waiting_seeds_one_timeline(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "SLOW", 1e-9)
    experiment = small("a2c", steps=200, seeds=3)
    run, change = steered(experiment, 290, {"lr": "0.03~0"})
    assert (change.at, change.unit) == (91, "steps")
    assert_same(
        run, train(small("a2c", steps=200, seeds=3, timeline=[{"step": 91, "lr": "0.03~0"}]))
    )
    assert outcome(rerun(run)) == outcome(from_study(run, tmp_path)) == outcome(run)

    (kept,) = (e for e in store.Store().entries() if e.header.parent)
    assert store.load(kept.path).configs[0].steps.tolist() == [200, 90, 0]
    assert_same(tui_rl.resume(kept.path).record, train(experiment))


def test_a_steered_run_survives_a_kill(tmp_path):
    def copy_files(running):
        shutil.copytree(running.record.path.parent, tmp_path / "killed")
        next((tmp_path / "killed").glob("*.lease")).unlink()

    run, _ = steered(small("a2c", steps=200, seeds=3), 290, {"lr": 0.03}, copy_files)
    killed = tui_rl.load(tmp_path / "killed" / run.path.name)
    assert killed.status == "interrupted"
    assert_same(tui_rl.resume(killed).record, run)


def test_a_paused_run_takes_requests_by_file_in_turn():
    running = launch.start(small("a2c", steps=3000), store.Store(), lambda _: [Stepper()])
    running.paused = True
    run = tui_rl.load(running.record.path)
    try:
        for changes, complaint in (({"hidden": 8}, "structural"), ({"lr": [1, 2]}, "one value")):
            with pytest.raises(tui_rl.InputError, match=complaint):
                run.set(**changes)
        with ThreadPoolExecutor() as pool:
            made = list(
                pool.map(lambda changes: run.set(**changes), [{"lr": 0.03}, {"gamma": 0.5}])
            )
        assert [change.settings for change in made] == [{"lr": 0.03}, {"gamma": 0.5}]
        assert len(store.load(run.path).experiment.timeline) == 2
    finally:
        running.paused = False
    record = ended(running)
    assert_same(rerun(record), record)
    assert not list(run.path.parent.glob("*.steer"))
    with pytest.raises(tui_rl.InputError, match="not training"):
        run.set(lr=0.1)
    assert "no training left" in str(running.steer({"lr": 0.1}).exception())


def test_a_number_takes_over_from_a_schedule_of_epsilon():
    parent = tui_rl.run("q-learning", env="FrozenLake-v1", episodes=200, epsilon="1~0")
    assert parent.fork(100, epsilon=0.3).configs[0].series("epsilon")[100] == 0.3


def test_a_wrong_config_lists_the_right_ones():
    with pytest.raises(tui_rl.InputError, match="0 is level=1; 1 is level=2"):
        reported(steps=10, level=[1, 2]).fork(5, config=2)


def test_a_fork_shown_alone_names_the_change_that_all_of_it_has():
    fork = reported(steps=10, level=[1, 2]).fork(5, level=7)
    names = [str(one.label) for one in shown_of([fork.record])]
    assert names == ["level=1 level@5=7", "level=2 level@5=7"]


def test_a_trial_that_ends_before_a_change_says_so():
    parent = reported(steps=10)
    assert parent.fork(9, level=7).summary()[0]["notes"] == []
    late = parent.fork(10, level=7)
    assert seen(late) == [1] * 10
    assert late.summary()[0]["notes"] == ["It ended by episode 10, so never took the new level."]
