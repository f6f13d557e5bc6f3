"""What a search samples, and that nothing but its seed decides it."""

import numpy as np
import pytest
from support.training import resumed, stopped

import tui_rl
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment, Search
from tui_rl.planning import sampler as sampling
from tui_rl.planning.pacing import Clock
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import confirmation_of
from tui_rl.planning.search import Searcher
from tui_rl.runs import stats
from tui_rl.runs.aggregates import aggregate_of


def unsampled(trials, **grid):
    return new_record(plan(Experiment(grids=[grid], search=Search(trials=trials))))


def stages(record, should_stop=lambda: False):
    return Searcher(record, print, Clock(float, 1), should_stop).stages()


def samples(trials, **grid):
    return [config.settings for config in next(stages(unsampled(trials, **grid))).configs]


def test_each_setting_is_sampled_on_its_own_scale():
    drawn = samples(200, algorithm="a2c", lr="1e-5..1e-1", gamma="0..1", n_steps="1..100,mc")
    rates, gammas = (np.array([each[name] for each in drawn]) for name in ("lr", "gamma"))
    assert 1e-5 <= rates.min() < rates.max() <= 1e-1
    assert 0.35 < (rates < 1e-3).mean() < 0.65
    assert 0.35 < (gammas < 0.5).mean() < 0.65
    assert {type(each["n_steps"]) for each in drawn} == {int, str}


def test_with_no_range_it_samples_the_declared_one():
    assert len({each["lr"] for each in samples(5, algorithm="a2c")}) == 5


def test_a_repeated_sample_is_trained_once():
    run = tui_rl.search("td-lambda", alpha=[0.1, 0.2], trials=12)
    assert (run.status, len(run.configs)) == ("finished", 2)


def test_a_stop_does_not_wait_for_all_the_sampling():
    record = unsampled(20_000, algorithm="a2c")
    assert list(stages(record, lambda: len(record.configs) == 3)) == []


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_only_the_seed_decides_the_samples(sampler):
    def drawn(**options):
        run = tui_rl.search("td-lambda", alpha="0..1", trials=14, sampler=sampler, **options)
        return [config.settings for config in run.configs]

    assert drawn(jobs=1) == drawn(jobs=3) != drawn(seed=1)


def test_tpe_moves_towards_better_scores_past_diverged_samples():
    run = tui_rl.search("td-lambda", alpha="0..1", lambda_=0.95, trials=40, sampler="tpe", seeds=3)
    scores = [row["score"] or np.inf for row in run.summary()]
    assert np.inf in scores
    assert np.median(scores[-16:]) < np.median(scores[:8])


@pytest.mark.parametrize(("sampler", "slices"), [("tpe", 1100), ("tpe", 50), ("random", 300)])
def test_saved_configurations_count_when_the_sampler_would_now_draw_others(
    monkeypatch, sampler, slices
):
    grid = {"algorithm": "td-lambda,n-step-td", "alpha": "0.01..0.5", "env.max_episode_steps": 10}
    record = stopped(
        Experiment(grids=[grid], episodes=10, search=Search(trials=24, sampler=sampler)), slices
    )
    saved, make_sampler = [config.settings for config in record.configs], sampling._sampler
    monkeypatch.setattr(sampling, "_sampler", lambda name, seed: make_sampler(name, seed + 1))
    record = resumed(record)
    assert (record.header.status, len(record.configs)) == ("finished", 24)
    assert [config.settings for config in record.configs[: len(saved)]] == saved
    assert all(config.episodes.tolist() == [10] for config in record.configs)


def test_the_best_are_confirmed_on_seeds_that_did_not_choose_them():
    record = tui_rl.search("td-lambda", alpha="0..0.5", trials=6, seeds=2).record
    fresh = confirmation_of(record)
    best = stats.ranked(record)[:3]
    assert [config.settings for config in fresh.configs] == [config.settings for config in best]
    assert not set(fresh.configs[0].seeds) & set(best[0].seeds)


def test_a_confirmation_on_several_envs_plans_to_its_own_configurations():
    run = tui_rl.run("ppo", lr=[1e-3, 1e-2], env="CartPole-v1,Pendulum-v1", steps=2000)
    fresh = confirmation_of(run.record)
    planned = new_record(plan(fresh.experiment))
    ours, theirs = ({repr((c.env, c.settings)) for c in r.configs} for r in (fresh, planned))
    assert ours == theirs and len(ours) == 4


@pytest.mark.parametrize("options", [{"trials": 0}, {"sampler": "grid"}, {"alpha": "0..1e9"}])
def test_a_bad_search_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        tui_rl.search("td-lambda", **options)


TWO_ENVS = {"env": ["Taxi-v4", "FrozenLake-v1"], "steps": 1000}  # whose default alphas differ


def chosen(run):
    return sorted((row["algorithm"], *row["settings"], row["ranked"]) for row in run.aggregate())


def test_each_envs_own_defaults_survive_a_search_of_several_algorithms():
    run = tui_rl.search("q-learning,sarsa-lambda", lambda_="0..1", trials=2, **TWO_ENVS)
    expected = [("q-learning", "alpha", True), ("sarsa-lambda", "lambda", True)]
    assert chosen(run.confirmation) == expected
    assert chosen(run.fork(at_step=500)) == expected


def test_a_grid_of_defaults_is_confirmed_as_one_beside_a_grid_of_values():
    grids = [{"algorithm": "q-learning"}, {"algorithm": "q-learning", "alpha": [0.1, 0.5]}]
    fresh = confirmation_of(new_record(plan(Experiment(grids=grids, **TWO_ENVS))))
    names = [str(row.variant.label) for row in aggregate_of(fresh).rows]
    assert sorted(names) == ["alpha=0.1", "alpha=0.5", "q-learning"]
    assert len(new_record(plan(fresh.experiment)).configs) == len(fresh.configs) == 5
