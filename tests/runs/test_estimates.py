"""Averages, intervals and tests: against SciPy, and by simulation."""

import numpy as np
import pytest
import scipy.stats

from tui_rl.runs import estimates


@pytest.mark.parametrize("window", [1, 2, 7, 20, 60])
def test_the_moving_average_trails_and_skips_gaps(window):
    values = np.random.default_rng(0).normal(size=(2, 45))
    values[0, 0], values[1, 9] = 1e30, np.nan
    expected = [
        [np.nan if np.isnan(v) else np.nanmean(row[: i + 1][-window:]) for i, v in enumerate(row)]
        for row in values
    ]
    np.testing.assert_allclose(estimates.moving_average(values, window), expected)


@pytest.mark.parametrize("window", [1, 4, 20])
def test_a_bin_counts_for_the_episodes_that_it_holds(window):
    means, sizes = np.random.default_rng(0).normal(size=12), np.arange(1, 13)
    episodes, ends = means.repeat(sizes), sizes.cumsum()
    expected = [episodes[:end][-window:].mean() for end in ends]
    np.testing.assert_allclose(estimates.binned_moving_average(means, ends, window), expected)


def test_a_band_needs_every_seed():
    mean, margin = estimates.mean_and_margin(np.array([[1, 2], [2, 7], [6, np.nan]]))
    high = scipy.stats.ttest_1samp([1, 2, 6], 0).confidence_interval().high
    np.testing.assert_allclose([mean, mean + margin], [[3, np.nan], [high, np.nan]])


@pytest.mark.parametrize("paired", [True, False])
def test_telling_two_apart_agrees_with_scipy(paired):
    rng, verdicts = np.random.default_rng(1), set()
    for _ in range(200):
        one, other = rng.normal(0, 1, 4), rng.normal(2, 2, 4 if paired else 3)
        test = scipy.stats.ttest_rel if paired else scipy.stats.ttest_ind
        expected = test(one, other, **({} if paired else {"equal_var": False})).pvalue < 0.05
        assert estimates.apart_from_first([one, other], np.array([True, paired]))[1] == expected
        verdicts.add(expected)
    assert verdicts == {True, False}


def normal(rng, shape):
    return rng.normal(size=shape)


def unequal_spreads(rng, shape):
    return rng.normal(size=shape) * np.exp(rng.normal(size=(shape[0], 1)))


def two_modes(rng, shape):
    """Like CartPole: a seed ends just under 500, or far below it. The mean is then moved to 0."""
    fails = rng.random(shape) < 0.3
    scores = np.where(fails, 10 + rng.exponential(30, shape), 500 - rng.exponential(5, shape))
    return scores - (0.3 * 40 + 0.7 * 495)


@pytest.mark.parametrize(
    ("draw", "seeds"),
    [*((normal, n) for n in (3, 5, 10, 30, 100)), *((two_modes, n) for n in (10, 30, 100))],
)
def test_intervals_cover_95_times_in_100(draw, seeds):
    mean, margin = estimates.mean_and_margin(draw(np.random.default_rng(0), (seeds, 10_000)))
    assert np.mean(abs(mean) <= margin) == pytest.approx(0.95, abs=0.015)


def losers(scores, paired=True):
    order = np.argsort(-scores.mean(axis=1))
    same_seeds = (np.arange(len(scores)) == 0) | paired
    return order[estimates.apart_from_first(list(scores[order]), same_seeds)]


@pytest.mark.parametrize("draw", [normal, unequal_spreads, two_modes])
@pytest.mark.parametrize("configurations", [2, 20, 200])
@pytest.mark.parametrize("seeds", [3, 10, 100])
def test_at_most_one_table_of_equals_in_20_has_a_loser(draw, configurations, seeds):
    rng, repeats = np.random.default_rng(0), 1000 if configurations == 2 else 200
    wrong = sum(len(losers(draw(rng, (configurations, seeds)))) > 0 for _ in range(repeats))
    assert wrong <= scipy.stats.binom.ppf(0.999, repeats, 0.05)


def test_equals_on_different_seeds_seldom_have_a_loser_either():
    rng = np.random.default_rng(0)
    assert sum(len(losers(two_modes(rng, (5, 10)), paired=False)) > 0 for _ in range(300)) <= 15


def test_real_gaps_are_found_even_beside_a_wild_configuration():
    scores = np.random.default_rng(0).normal(size=(20, 10))
    scores[10:] -= 5
    scores[19] = -1e6 * np.arange(1, 11)
    assert set(range(10, 19)) <= set(losers(scores).tolist()) <= set(range(10, 20))
