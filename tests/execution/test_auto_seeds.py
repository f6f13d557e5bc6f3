"""Runs that add seeds until their comparison is decided."""

import json
import shlex

import pytest
from support.manual import assert_same_episodes

import tui_rl
from tui_rl.app.train.form_state import FormState
from tui_rl.cli import execute
from tui_rl.execution import launch
from tui_rl.execution.recorder import Recorder
from tui_rl.execution.session import Session
from tui_rl.experiment import Experiment
from tui_rl.planning.repeats import confirmation_of, repeat_of
from tui_rl.runs import decisions
from tui_rl.runs.storage import store
from tui_rl.views.command import reproducing

WALK = {"episodes": 5, "jobs": 1}
CLEAR, EQUAL = {"alpha": [0.0, 0.1]}, {"alpha": 0.0, "lambda_": [0.0, 0.5]}  # α = 0 learns nothing


def auto(settings, **more):
    return tui_rl.run("td-lambda", seeds="auto", **WALK | settings | more)


def train(record):
    session = launch.start(record, store.Store(), launch.workers_for(1))
    assert session.ended.wait(120)
    return tui_rl.Run(session.record)


def test_a_clear_gap_stops_early():
    run = tui_rl.load(auto(CLEAR, env_args={"states": [5, 9]}).path)
    assert run.decision == {
        "outcome": "decided",
        "seeds": 10,
        "best": "alpha=0.1",
        "ahead_of": ["alpha=0"],
        "tied_with": [],
        "unscored": [],
        "max_seeds": 30,
        "error_rate": 0.05,
    }
    assert [row["rank"] for row in run.aggregate()] == [2, 1]
    assert {row["tied_with_best"] for row in run.summary()} == {None}  # no env was tested alone


def test_seeds_that_are_added_train_as_any_others():
    run = auto(EQUAL, max_seeds=17)
    assert (run.decision["outcome"], run.decision["seeds"]) == ("undecided", 17)
    assert sorted(row["tied_with_best"] for row in run.summary()) == [False, True]
    fixed = tui_rl.run("td-lambda", seeds=17, **WALK | EQUAL)
    assert_same_episodes(tui_rl.load(run.path), fixed)


@pytest.mark.parametrize("progress", [0, 1], ids=["after a look", "before a look"])
def test_stopping_and_resuming_changes_nothing(progress, monkeypatch):
    experiment = Experiment.of("td-lambda", EQUAL, episodes=5, seeds="auto", max_seeds=20)
    seen = []
    with monkeypatch.context() as patch:

        def stop_was_requested(recorder):
            record = recorder.record
            seen.append(store.load(record.path).experiment.seeds)
            return record.experiment.seeds == 15 and record.progress >= progress

        patch.setattr(Recorder, "stop_was_requested", stop_was_requested)
        stopped = train(experiment)
    assert (stopped.status, stopped.decision, seen[-1]) == ("stopped", None, 15)
    resumed, whole = tui_rl.resume(stopped, jobs=1), auto(EQUAL, max_seeds=20)
    assert resumed.decision == whole.decision and whole.decision["seeds"] == 20
    assert_same_episodes(resumed, whole)


def test_it_is_kept_by_every_way_of_repeating_a_run(tmp_path, capsys):
    run = auto(CLEAR, max_seeds=15, score_bounds={"RandomWalk-v0": (0, 1)})
    assert train(repeat_of(run.record)).decision == run.decision
    study = run.export(tmp_path / "again.toml")
    assert 'seeds = "auto"' in study.read_text()
    again = tui_rl.study(study, jobs=1)
    assert again.decision == run.decision
    assert again.record.experiment.score_bounds == {"RandomWalk-v0": (0, 1)}
    assert tui_rl.study(study, seeds=12, jobs=1).decision is None
    assert execute([*shlex.split(reproducing(run.record))[1:], "--json", "--jobs=1"]) == 0
    assert json.loads(capsys.readouterr().out)["decision"] == run.decision
    loaded = FormState.of(run.record.experiment)
    assert (loaded.edited["seeds"], loaded.experiment().max_seeds) == ("auto", 15)
    assert confirmation_of(run.record).experiment.max_seeds is None


def test_new_scores_get_a_new_decision():
    run = auto(EQUAL, max_seeds=15)
    longer = tui_rl.resume(run, episodes=6, jobs=1)
    assert longer.record.details.decision == decisions.decide(longer.record)
    forked = longer.fork(0, config=0, alpha=[0.0, 0.1], jobs=1)
    assert (run.decision["outcome"], forked.decision["outcome"]) == ("undecided", "decided")
    assert longer.fork(1, config=0, alpha=0.1, jobs=1).decision is None  # nothing to compare


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "need configurations to compare"),
        ({"env_args": {"states": [5, 9]}}, "need configurations to compare"),
        ({"alpha": "0..1/11"}, "up to 10 configurations"),
        ({"alpha": "0..1/10", "max_seeds": 10}, "Allow 12 or more"),
        (CLEAR | {"max_seeds": 3}, "from 10 to 200"),
        (CLEAR | {"seeds": 3, "max_seeds": 20}, "goes with seeds set to auto"),
    ],
)
def test_what_cannot_be_decided_is_refused(settings, message):
    with pytest.raises(tui_rl.InputError, match=message):
        tui_rl.run("td-lambda", **{"seeds": "auto"} | settings)


def test_a_search_takes_a_number():
    with pytest.raises(tui_rl.InputError, match="not auto"):
        tui_rl.search("td-lambda", seeds="auto")


def test_a_forks_study_starts_with_the_seeds_that_it_inherited(tmp_path):
    fork = auto(EQUAL, max_seeds=15).fork(0, config=0, alpha=[0.0, 0.1], jobs=1)
    again = tui_rl.study(fork.export(tmp_path / "fork.toml"), jobs=1)
    assert again.decision == fork.decision and fork.decision["seeds"] == 15
    assert_same_episodes(again, fork)
    with pytest.raises(tui_rl.InputError, match=r"min_seeds must be .* 10 to 12"):
        auto(EQUAL, min_seeds=15, max_seeds=12)


def test_a_forks_verdict_names_its_change():
    decision = auto(CLEAR).fork(4, alpha=0.05, jobs=1).decision
    assert decision["best"] == "alpha=0.1 alpha@4=0.05"
    assert decision["ahead_of"] == ["alpha=0 alpha@4=0.05"]


def test_a_change_that_comes_between_batches_is_taken_and_repeats(monkeypatch, tmp_path):
    train_batch, made = Session._train, []

    def then_steer(session, *stage):
        train_batch(session, *stage)
        if not made:
            made.append(session.steer({"alpha": 0.1}))

    with monkeypatch.context() as patch:
        patch.setattr(Session, "_train", then_steer)
        run = auto(EQUAL, max_seeds=15)
    assert made[0].result().settings == {"alpha": 0.1}
    assert_same_episodes(tui_rl.study(run.export(tmp_path / "steered.toml"), jobs=1), run)
