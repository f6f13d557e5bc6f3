"""Successive halving: who goes on, and that pruning changes nothing about those that do."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.forgery import values_in
from support.training import outcome, rerun, resumed, small, stopped, train

import tui_rl
from tui_rl.errors import InputError
from tui_rl.execution.recorder import Recorder
from tui_rl.experiment import Experiment, Search
from tui_rl.planning.repeats import confirmation_of
from tui_rl.planning.search import round_sizes, survivors
from tui_rl.runs import stats
from tui_rl.runs.aggregates import aggregate_of
from tui_rl.runs.candidates import by_algorithm, candidates, finalists, is_pruned
from tui_rl.runs.model import FINISHED, PRUNED, STARTED
from tui_rl.runs.report import summary_rows
from tui_rl.runs.storage import store
from tui_rl.runs.storage.checkpoints import Checkpoints

PRUNING = Search(trials=9, prune=True)
PPO = small("ppo", {"lr": "1e-4..1e-1", "entropy": "0.1~0"}, steps=1000, search=PRUNING)
WALK = Experiment.of("td-lambda", {"alpha": "0.01..0.9"}, episodes=9, seeds=2, search=PRUNING)
EVALUATED = replace(PPO, steps=900, seeds=1, evaluate_every=100, score="eval_reward")
TPE = replace(WALK, seeds=1, search=Search(trials=18, sampler="tpe", prune=True))


def walk(**options):
    return tui_rl.search("td-lambda", **{"alpha": "0.01..0.9", "episodes": 18} | options)


@given(st.lists(st.sampled_from([np.nan, -np.inf, *map(float, range(12))]), max_size=20))
def test_the_best_third_go_on_with_their_ties_and_the_unscored(merits):
    known = sorted((merit for merit in merits if not np.isnan(merit)), reverse=True)
    bar = known[max(round(len(known) / 3), 1) - 1] if known else 0
    assert survivors(merits) == [not merit < bar for merit in merits]


@given(st.integers(1, 2000), st.sampled_from(["random", "tpe"]), st.booleans())
def test_the_rounds_add_up_to_the_trials(trials, sampler, prune):
    sizes = round_sizes(Search(sampler=sampler, prune=prune), trials)
    assert sum(sizes) == trials and min(sizes) > 0


@pytest.mark.parametrize("experiment", [PPO, WALK])
def test_a_survivor_is_the_unpruned_trial_and_the_rest_are_its_start(experiment):
    pruned, whole = train(experiment), train(replace(experiment, search=Search(trials=9)))
    assert pruned.header.status == "finished" and pruned.env_steps < 0.4 * whole.env_steps
    assert not any(config.notes for config in pruned.configs)  # none started again from its seed
    ours, theirs = outcome(pruned)[1], outcome(whole)[1]
    for place, (config, twin) in enumerate(zip(pruned.configs, whole.configs, strict=True)):
        if not config.is_pruned:
            assert ours[place] == theirs[place]
        rewards = config.series("reward", 1)
        assert rewards.tolist() == twin.series("reward", 1)[: len(rewards)].tolist()
    assert 0 < sum(not config.is_pruned for config in pruned.configs) < 3


def test_a_survivor_ends_with_the_unpruned_weights():
    runs = train(PPO), train(replace(PPO, search=Search(trials=9)))
    place = runs[0].configs.index(stats.ranked(runs[0])[0])
    ours, theirs = (
        values_in(Checkpoints(r.path, r.header.id).read(place, 1).content) for r in runs
    )
    # Only the first seed is sampled for replay. A reused trainer leaves its frames in the others.
    read = [name for name in theirs if not name.startswith("frames.")]
    assert any("weights" in name for name in read) and ours.keys() == theirs.keys()
    np.testing.assert_equal([ours[name] for name in read], [theirs[name] for name in read])


def test_each_rung_keeps_those_with_the_lowest_error_so_far():
    errors = np.array([c.series("rms_error") for c in walk(trials=27).configs])
    second = np.argsort(errors[:, :2].mean(axis=1))[:9]
    last = second[np.argsort(errors[second, :6].mean(axis=1))[:3]]
    expected = np.full(27, 2)
    expected[second], expected[last] = 6, 18
    assert [c.episodes[0] for c in walk(trials=27, prune=True).configs] == expected.tolist()


@pytest.mark.parametrize("experiment", [PPO, TPE])
def test_neither_the_workers_nor_a_rerun_change_the_outcome(experiment):
    record = train(experiment, jobs=1)
    assert outcome(record) == outcome(train(experiment, jobs=3))
    assert outcome(record, ["stops"]) == outcome(rerun(record, jobs=2), ["stops"])


@pytest.mark.filterwarnings("ignore:A trial was trained again")
@pytest.mark.parametrize("keep_weights", [True, False])
@pytest.mark.parametrize(("experiment", "slices"), [(PPO, 300), (PPO, 1400), (TPE, 2500)])
def test_a_stopped_search_resumes_to_the_same_outcome(experiment, slices, keep_weights):
    record = stopped(experiment, slices)
    if not keep_weights:
        record.path.with_suffix(".weights").unlink()
    assert outcome(resumed(record)) == outcome(train(experiment))


@pytest.mark.filterwarnings("ignore:A trial was trained again")
def test_it_resumes_from_any_moment_at_which_it_could_be_killed(monkeypatch, tmp_path):
    """The files are copied after each flush, and the journal then loses its end."""
    flush, copies = Recorder.flush, []

    def copying(recorder):
        flush(recorder)
        copies.append(shutil.copytree(recorder.record.path.parent, tmp_path / str(len(copies))))

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "flush", copying)
        record = train(TPE)
    assert len(copies) >= 6
    for number, folder in enumerate(copies):
        path = folder / record.path.name
        journal = path.with_suffix(".journal")
        journal.write_bytes(journal.read_bytes()[: -400 * (number % 3) or None])
        for lease in folder.glob("*.lease"):
            lease.unlink()
        assert store.load(path).header.status == "interrupted"
        assert outcome(tui_rl.resume(path, jobs=1).record) == outcome(record)


@pytest.mark.filterwarnings("ignore:A trial was trained again")
@pytest.mark.parametrize("budget", [{}, {"steps": None, "episodes": 45}], ids=str)
def test_a_kill_before_a_rungs_checkpoints_leaves_no_pruned_trial_behind(
    budget, monkeypatch, tmp_path
):
    """The files are copied when the journal has a flush's results, and the weights do not."""
    write, copies = Recorder._write, []

    def copying(recorder, *arguments, **options):
        copies.append(shutil.copytree(recorder.record.path.parent, tmp_path / str(len(copies))))
        write(recorder, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "_write", copying)
        record = train(replace(PPO, seeds=1, **budget))
    assert len(copies) >= 3
    ends = {(place, c.seeds[0]): c.steps[0] for place, c in enumerate(record.configs)}
    for folder in copies:
        for lease in folder.glob("*.lease"):
            lease.unlink()
        again = tui_rl.resume(folder / record.path.name, jobs=1)
        assert outcome(again.record) == outcome(record)
        assert Checkpoints(again.path, again.id).steps() == ends


def test_a_pruned_policy_is_not_played_from_earlier_weights(monkeypatch):
    write = Recorder._write

    def only_the_first_rung(recorder, checkpoints, *arguments, **options):
        early = {trial: one for trial, one in checkpoints.items() if one.steps < 200}
        write(recorder, early, *arguments, **options)

    monkeypatch.setattr(Recorder, "_write", only_the_first_rung)
    record = train(replace(PPO, seeds=1))
    place = next(p for p, c in enumerate(record.configs) if c.is_pruned and c.steps[0] > 200)
    with pytest.raises(tui_rl.InputError, match=r"saved weights are from step 1\d\d. `rerun`"):
        tui_rl.load(record.path).policy(place)


def test_pruned_rows_have_no_score_and_come_last_by_how_far_they_got():
    rows = sorted(walk(trials=27, prune=True, seeds=3).summary(), key=lambda row: row["rank"])
    assert [row["length"] for row in rows] == [18] * 3 + [6] * 6 + [2] * 18
    assert [row["pruned"] for row in rows] == [not row["ranked"] for row in rows]
    for row in rows[3:]:
        assert row["score"] is row["mean_rms"] is row["iqm"] is row["tied_with_best"] is None
    early = [row["score_when_pruned"] for row in rows[9:]]
    assert early == sorted(early) and rows[0]["score_when_pruned"] is None


def test_exports_say_which_were_pruned_and_import_as_such(tmp_path):
    run = walk(trials=9, prune=True)
    assert run.to_pandas().groupby("config").status.first().value_counts().to_dict() == {
        "pruned": 8,
        "finished": 1,
    }
    (imported,) = tui_rl.import_runs(run.export(tmp_path / "search.csv"))
    assert imported.summary() == run.summary()
    assert outcome(tui_rl.study(run.export(tmp_path / "search.toml")).record) == outcome(run.record)


def test_only_survivors_are_confirmed_extended_and_forked():
    run = walk(trials=18, prune=True)
    kept = [config.settings for config in stats.ranked(run.record)[:2]]
    assert [config.settings for config in confirmation_of(run.record).configs] == kept
    assert len(run.fork(at=10, alpha=0.1, episodes=20).configs) == 2
    longer = tui_rl.resume(run, episodes=30)
    assert sorted(c.episodes[0] for c in longer.configs) == [2] * 12 + [6] * 4 + [30] * 2
    assert outcome(rerun(longer.record), ["stops"]) == outcome(longer.record, ["stops"])


def test_a_fork_takes_a_pruned_configuration_to_the_end():
    run = walk(trials=9, prune=True)
    place = next(place for place, config in enumerate(run.configs) if config.is_pruned)
    (revived,) = run.fork(at=2, config=place).configs
    whole = walk(trials=9).configs[place]
    assert revived.series("rms_error").tolist() == whole.series("rms_error").tolist()


@pytest.mark.parametrize("budget", [{}, {"steps": None, "episodes": 90}])
def test_evaluations_can_be_what_it_prunes_by(budget):
    experiment = replace(EVALUATED, **budget)
    record, whole = train(experiment), train(replace(experiment, search=Search(trials=9)))
    assert outcome(resumed(stopped(experiment, 500))) == outcome(record)
    assert sum(config.is_pruned for config in record.configs) > 4
    place = record.configs.index(stats.ranked(record)[0])
    assert outcome(record)[1][place] == outcome(whole)[1][place]
    if not budget:  # the first evaluation is at the very step of the first rung
        first = np.array([config.series("eval_reward")[0] for config in whole.configs])
        went_on = [config.steps[0] > 102 for config in record.configs]
        assert went_on == (first >= np.sort(first)[-3]).tolist()


def test_evaluations_too_rare_to_prune_by_are_refused():
    with pytest.raises(InputError, match="last choice at step 300"):
        train(replace(EVALUATED, evaluate_every=400))


def test_a_round_under_way_does_not_take_the_ranking_back_to_its_rung():
    record = train(TPE)
    for config in record.configs[9:]:
        config.statuses[:], config.revision = STARTED, config.revision + 1
    assert [row["length"] for row in summary_rows(record) if row["ranked"]] == [9, 9]


def test_an_unfinished_one_cannot_be_extended():
    with pytest.raises(InputError, match="Let this search finish"):
        resumed(stopped(WALK, 50), episodes=20)


def test_each_algorithm_is_tuned_as_it_would_be_alone_and_its_best_is_confirmed():
    options = {"alpha": "0.01..0.9", "episodes": 9, "prune": True, "sampler": "tpe"}
    run = tui_rl.search("td-lambda,n-step-td", trials=35, **options)
    assert tui_rl.load("last").id == run.id
    for algorithm, drawn in by_algorithm(run.record).items():
        alone = tui_rl.search(algorithm, trials=18, **options).configs
        assert [(c.settings, c.episodes[0]) for (c,) in drawn] == [
            (c.settings, c.episodes[0]) for c in alone
        ]
    fresh, rows = run.confirmation, [row for row in run.summary() if row["confirmed_score"]]
    assert {config.algorithm for config in fresh.configs} == {"td-lambda", "n-step-td"}
    assert fresh.configs[0].seeds == list(range(1, 11))
    for row in rows:
        rivals = (r["rank"] for r in run.summary() if r["algorithm"] == row["algorithm"])
        assert row["rank"] == min(rivals)
    assert {row["confirmed_score"] for row in rows} == {row["score"] for row in fresh.summary()}


def test_a_search_that_is_stopped_while_it_confirms_does_that_on_resume():
    grid = {"algorithm": "td-lambda,n-step-td", "alpha": "0.01..0.5", "env.max_episode_steps": 10}
    experiment = Experiment(grids=[grid], episodes=3, search=Search(trials=2))
    record = stopped(experiment, 200)
    assert all((config.statuses == FINISHED).all() for config in record.configs)
    assert summary_rows(resumed(record)) == summary_rows(train(experiment))


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_several_envs_share_each_draw_and_are_pruned_together(sampler):
    search = Search(trials=18, prune=True, sampler=sampler)
    record = train(replace(PPO, env=["CartPole-v1", "Pendulum-v1"], seeds=1, search=search))
    drawn = candidates(record)
    assert len(drawn) > 15 and sum(not is_pruned(one) for one in drawn) in (2, 3)
    for cartpole, pendulum in drawn:
        assert cartpole.settings["lr"] == pendulum.settings["lr"]
        assert cartpole.settings["gamma"] != pendulum.settings["gamma"]  # each env's own default
        assert (cartpole.statuses == PRUNED).tolist() == (pendulum.statuses == PRUNED).tolist()
    best = [row.variant.settings["lr"] for row in aggregate_of(record).ranked[:3] if row.scores]
    assert [one[0].settings["lr"] for one in finalists(record)] == best
    assert [c.settings["lr"] for c in confirmation_of(record).configs[::2]] == best
