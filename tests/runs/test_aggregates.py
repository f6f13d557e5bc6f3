"""Scores over several envs: against rliable's answers, identities, and incomplete results."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.records import configuration, over_envs, record

import tui_rl
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment, read_bounds
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record
from tui_rl.planning.repeats import confirmation_of
from tui_rl.runs import bootstrap
from tui_rl.runs.aggregates import aggregate, aggregate_of, contenders_in
from tui_rl.runs.scores import FINAL_REWARD, MEAN_RMS
from tui_rl.runs.variants import variants_of

CASES = json.loads((Path(__file__).parents[1] / "data/rliable.json").read_text())["cases"]
POLE, ARM = "CartPole-v1", "Acrobot-v1"
UNIT = {"A": (0, 1), "B": (0, 1), "C": (0, 1)}


def together(*records):
    return aggregate(contenders_in(records), FINAL_REWARD)


def by_label(found):
    return {str(row.variant.label): row for row in found.rows}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_statistics_are_rliables(case):
    ours, theirs = (list(np.array(case[name])) for name in ("ours", "theirs"))
    for name, found in (
        ("iqm", bootstrap.iqm_estimate(ours)),
        ("improvement", bootstrap.improvement(ours, theirs)),
    ):
        value, low, high = case[name]
        assert found.value == pytest.approx(value, abs=1e-9)
        assert found[1:] == pytest.approx((low, high), abs=0.07 * (high - low))
    shares = bootstrap.profile(ours, np.array(case["levels"]))
    assert shares[0] == pytest.approx(case["profile"][0], abs=1e-6)
    one_seed = 1 / np.size(ours)
    np.testing.assert_allclose(shares[1:], case["profile"][1:], atol=1.01 * one_seed)


def test_an_env_with_more_seeds_counts_no_more():
    a, b = np.array([0.1, 0.5, 0.6, 0.9]), np.array([0.2, 0.3, 0.7, 1.4])
    assert bootstrap.iqm([a, b.repeat(5)]) == pytest.approx(np.mean([0.3, 0.5, 0.6, 0.7]))
    assert bootstrap.profile([a, b.repeat(5)], np.array([0.8]))[0] == pytest.approx(0.25)
    assert bootstrap.improvement([a, a], [a - 9, a.repeat(5) + 9]).value == 0.5


def test_one_seed_gives_no_interval():
    value, low, high = bootstrap.iqm_estimate([np.array([1.0]), np.array([3.0, 3.0])])
    assert value == 2 and np.isnan([low, high]).all()


def test_known_envs_have_a_scale_that_no_other_configuration_moves():
    scores = {"a": {POLE: [475, 475], ARM: [-100, -100]}}
    alone = aggregate_of(over_envs(scores))
    beside = aggregate_of(over_envs(scores | {"b": {POLE: [9, 500], ARM: [-500, -70]}}))
    assert alone.rows[0].iqm == beside.rows[0].iqm == 1
    assert alone.scales == beside.scales and 20 < alone.scales[POLE].zero < 25


def test_other_envs_take_given_bounds_or_else_the_range_of_the_seeds():
    scores = {"a": {"A": [2, 4], "B": [10, 20]}, "b": {"A": [0, 1], "B": [30, 50]}}
    run = over_envs(scores, score_bounds="A=0..8")
    assert aggregate_of(run).scales == {"A": (0, 8, "given"), "B": (10, 50, "observed")}
    errors = aggregate_of(run, MEAN_RMS)  # the bounds were for rewards, and here lower is better
    assert errors.scales == {"A": (4, 0, "observed"), "B": (50, 10, "observed")}


def test_an_argument_makes_it_another_env():
    short = configuration([5], [9], env=POLE, **{"env.max_episode_steps": 10})
    assert aggregate_of(record(short)).scales[POLE].source == "observed"


def test_a_diverged_seed_or_a_missing_env_leaves_no_score():
    scores = {"a": {"A": [1, 1], "B": [1, np.nan]}, "b": {"A": [0, 0], "B": [0, 0]}}
    rows = aggregate_of(over_envs(scores | {"c": {"A": [1, 1]}}, score_bounds=UNIT)).ranked
    assert [(row.variant.algorithm, row.trouble) for row in rows] == [
        ("b", ""),
        ("a", "diverged on B"),
        ("c", "not run on B"),
    ]
    assert np.isnan([row.iqm for row in rows[1:]]).all()


def test_runs_are_joined_over_the_envs_that_they_share():
    ours = over_envs({"a": {"A": [1, 1], "B": [1, 1], "C": [0, 0]}}, score_bounds=UNIT)
    theirs = [over_envs({"b": {env: [0.5] * 3}}) for env in "AB"]
    found = together(ours, *theirs)
    assert (found.tasks, found.left_out) == (["A", "B"], ["C"])
    assert {label: row.iqm for label, row in by_label(found).items()} == {"a": 1, "b": 0.5}


def test_runs_that_repeat_an_env_are_not_pooled():
    runs = [
        over_envs({"a": {env: [score] * 2}}, name=f"{name} {env}", score_bounds=UNIT)
        for env in "AB"
        for name, score in (("old", 0.25), ("new", 0.75))
    ]
    found = {label: row.iqm for label, row in by_label(together(*runs)).items()}
    assert found == {"a run=old": 0.25, "a run=new": 0.75}


def planned(envs, *grids):
    run = new_record(plan(Experiment(grids=list(grids), env=envs)))
    variants = variants_of(contenders_in([run]))
    return {str(v.label): [run.configs[place] for place in v.entries.values()] for v in variants}


def test_tuned_defaults_do_not_split_a_configuration():
    found = planned([POLE, ARM], {"algorithm": "ppo"}, {"algorithm": "ppo", "lr": "0.003,0.02"})
    assert list(found) == ["ppo", "lr=0.003", "lr=0.02"]
    assert all(len(configs) == 2 for configs in found.values())
    assert len({*found["ppo"]} & {*found["lr=0.003"]}) == 1  # it is Acrobot's own default
    assert found["ppo"][0].budget != found["ppo"][1].budget


def test_a_setting_that_one_env_lacks():
    found = planned(["Taxi-v4", POLE], {"algorithm": "q-learning", "tiles": "4,8"})
    assert {label: len(configs) for label, configs in found.items()} == {"tiles=4": 2, "tiles=8": 2}


def test_bounds_are_read_as_typed_and_checked():
    typed = read_bounds(" gymnasium:A = −5..1e3, dir/my.py:B=1..0,")
    assert typed == read_bounds({"A": [-5, 1000], "B": "0..1"}) == {"A": (-5, 1000), "B": (0, 1)}
    for wrong in ("0..1", "A=1", "A=1..1", "A=0..nan", "A=0..1,A=0..2", "A=0,5..1", 3, {"A": 1}):
        with pytest.raises(InputError):
            read_bounds(wrong)
    with pytest.raises(InputError, match="Unknown env in the score bounds 'Cartpole'"):
        plan(Experiment.of("ppo", env=POLE, score_bounds="Cartpole=0..500"))


def test_confirming_takes_the_best_three_over_all_the_envs():
    grid = {"algorithm": "td-lambda", "alpha": "0,0.01,0.05,0.1", "env.states": "5,9"}
    run = tui_rl.run(**grid, seeds=3, episodes=5, jobs=1)
    fresh = confirmation_of(run.record)
    labels = [str(variant.label) for variant in variants_of(contenders_in([fresh]))]
    assert labels == ["alpha=0.01", "alpha=0.05", "alpha=0.1"] and len(fresh.configs) == 6
