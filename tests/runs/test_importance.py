"""Which settings mattered, against functions whose answers are known."""

import numpy as np
import pytest
from scipy.stats import rankdata

import tui_rl
from tui_rl.runs.sensitivity import percentiles, total_effects


def effects(columns, results):
    return total_effects(tuple(tuple(np.asarray(c).tolist()) for c in columns), tuple(results))


def test_percentiles_are_average_ranks():
    values = np.random.default_rng(0).integers(8, size=30).tolist()
    assert percentiles(values) == pytest.approx((rankdata(values) - 1) / 29)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_total_indices_of_the_ishigami_function(seed):
    """Its third input acts only together with the first. The indices are from its formula."""
    x = np.random.default_rng(seed).uniform(-np.pi, np.pi, (4, 200))
    y = np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2
    assert effects(x, y) == pytest.approx([0.558, 0.442, 0.244, 0], abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_noise_goes_to_no_setting_and_a_planted_one_comes_last(seed):
    rng = np.random.default_rng(seed)
    (rate, planted), choice = rng.random((2, 80)), rng.choice(["a", "b"], 80)
    y = np.sqrt(12) * rate + 2 * (choice == "a") + rng.normal(size=80)  # a third from each
    found = effects([10**rate, choice, planted], y)
    assert found[:2] == pytest.approx([1 / 3, 1 / 3], abs=0.17) and found[2] == 0
    assert effects([rate, choice, planted], rng.normal(size=80)) == (0, 0, 0)


def test_few_idle_settings_get_any_share():
    idle = []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.random((6, 40))
        found = effects(x, 6 * x[0] + 4 * x[1] + rng.normal(size=40))
        assert min(found[:2]) > 0
        idle += found[2:]
    assert np.count_nonzero(idle) <= 0.05 * len(idle)


def test_a_setting_that_only_follows_another_gets_no_credit():
    """As when TPE settles on good values of one, and on whatever came with them."""
    rng = np.random.default_rng(0)
    real = rng.random(60)
    found = effects([real, real + rng.normal(0, 0.2, 60)], real + rng.normal(0, 0.05, 60))
    assert found[0] > 0.8 > 0.02 > found[1]


@pytest.mark.parametrize("options", [{}, {"prune": True}, {"sampler": "tpe"}])
def test_a_time_limit_that_is_never_met_matters_least(options):
    space = {"alpha": "0.01..1", "lambda_": "0..1", "env.max_episode_steps": "50000..90000"}
    rows = tui_rl.search("td-lambda", trials=45, episodes=9, **space, **options).importance()
    assert rows[-1]["setting"] == "env.max_episode_steps"
    assert rows[-1]["importance"] < 0.1 < 0.3 < rows[1]["importance"]


def test_levels_hold_the_scores_of_the_draws_with_those_values():
    run = tui_rl.search("td-lambda", alpha="0.01..0.3", lambda_=[0, 0.8], trials=12, episodes=5)
    levels, rows = {r["setting"]: r["levels"] for r in run.importance()}, run.summary()
    assert [level["configs"] for level in levels["alpha"]] == [4, 4, 4]
    assert [level["values"] for level in levels["lambda"]] == [[0], [0.8]]
    for name, level in ((name, level) for name, own in levels.items() for level in own):
        low, high = level["values"][0], level["values"][-1]
        own = [row for row in rows if low <= row["settings"][name] <= high]
        assert level["best_score"] == pytest.approx(min(row["score"] for row in own))
        assert level["median_score"] == pytest.approx(np.median([row["score"] for row in own]))
        assert level["beats"] == pytest.approx(np.mean([(12 - row["rank"]) / 11 for row in own]))


def test_too_few_draws_give_no_importance_and_a_grid_no_rows():
    rows = tui_rl.search("td-lambda", alpha="0..1", lambda_="0..1", trials=4).importance()
    assert [row["importance"] for row in rows] == [None, None]
    assert tui_rl.run("td-lambda", alpha=[0.1, 0.2]).importance() == []
