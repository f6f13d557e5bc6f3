"""Scores against their definitions, and uncertainty against SciPy."""

import math

import numpy as np
import pytest
import scipy.stats

from tui_rl.runs import stats
from tui_rl.runs.model import (
    DIVERGED,
    FAILED,
    FINISHED,
    STARTED,
    Details,
    Header,
    Record,
    Results,
    Search,
    Update,
)


def results(curves, statuses=None):
    """Each curve is one seed's rewards, and also its errors."""
    trials = list(range(len(curves)))
    config = Results("a2c", {}, trials, ["length", "reward", "rms_error"])
    rows = [[t, e, 1, v, v] for t, curve in enumerate(curves) for e, v in enumerate(curve)]
    config.apply(
        Update(
            config=0,
            rows=np.array(rows, float),
            trials=trials,
            statuses=statuses or [FINISHED] * len(curves),
            steps=[len(curve) for curve in curves],
            seconds=[1.0] * len(curves),
        )
    )
    return config


def summary(curves, score=None, statuses=None):
    record = Record(Header(name="", env=""), Details(threshold=100))
    return stats.summarise(record, results(curves, statuses), score)


@pytest.mark.parametrize("window", [1, 2, 7, 20, 60])
def test_the_moving_average_trails_and_skips_gaps(window):
    values = np.random.default_rng(0).normal(size=(2, 45))
    values[0, 0], values[1, 9] = 1e30, np.nan
    expected = [
        [np.nan if np.isnan(v) else np.nanmean(row[: i + 1][-window:]) for i, v in enumerate(row)]
        for row in values
    ]
    np.testing.assert_allclose(stats.moving_average(values, window), expected)


def test_the_scores_follow_their_definitions():
    curves = [np.arange(12.0), np.arange(20.0), np.array([3.0, 4.0])]
    assert summary(curves).seed_scores.tolist() == [10.5, 18, 4]  # the last sixth
    for name in ("mean_reward", "mean_rms"):
        assert summary(curves, name).score == pytest.approx((5.5 + 9.5 + 3.5) / 3)
    pooled = np.mean([np.sqrt(np.mean(curve**2)) for curve in curves])
    assert summary(curves, "pooled_rms").score == pytest.approx(pooled)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 31])
def test_the_interval_and_interquartile_mean_match_scipy(seeds):
    scores = np.random.default_rng(seeds).exponential(size=seeds)
    found = summary(scores[:, None])
    low, high = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert (found.score - found.margin, found.score + found.margin) == pytest.approx((low, high))
    assert found.standard_error == pytest.approx(scipy.stats.sem(scores))
    assert found.iqm == pytest.approx(scipy.stats.trim_mean(scores, 0.25))


def test_a_band_uses_the_seeds_that_reach_each_episode():
    values = np.array([[1, 2, 5], [2, 7, np.nan], [6, np.nan, np.nan]])
    mean, margin = stats.mean_and_margin(values)
    highs = [scipy.stats.ttest_1samp(c, 0).confidence_interval().high for c in ([1, 2, 6], [2, 7])]
    np.testing.assert_allclose(mean, [3, 4.5, 5])
    np.testing.assert_allclose(mean + margin, [*highs, np.nan])


@pytest.mark.parametrize("paired", [True, False])
def test_telling_apart_agrees_with_scipy(paired):
    rng, verdicts = np.random.default_rng(1), set()
    for _ in range(200):
        one, other = rng.normal(0, 1, 4), rng.normal(2, 2, 4 if paired else 3)
        test = scipy.stats.ttest_rel if paired else scipy.stats.ttest_ind
        expected = test(one, other, **({} if paired else {"equal_var": False})).pvalue < 0.05
        assert (
            stats.can_tell_apart(summary(one[:, None]), summary(other[:, None]), paired) == expected
        )
        verdicts.add(expected)
    assert verdicts == {True, False}


def test_solving_needs_a_full_window_and_never_counts_as_infinity():
    at_once, late, never = [100] * 60, [0] * 10 + [200] * 10 + [100] * 40, [500] + [0] * 59
    later = [0] * 30 + [100] * 30
    assert summary([at_once]).solved_at == summary([late]).solved_at == 20
    assert (summary([at_once, later, never]).solved_at, summary([later, never]).solved) == (50, 1)
    assert summary([at_once, never]).solved_at == math.inf


@pytest.mark.parametrize(("final", "collapsed"), [(54, 1), (56, 0)])
def test_a_collapse_gives_back_more_than_half_of_the_rise(final, collapsed):
    assert summary([[10] * 20 + [100] * 20 + [final] * 20]).collapsed == collapsed


def test_only_whole_seeds_are_scored_and_never_just_the_survivors():
    curves = [[1.0], [3.0], [90.0]]
    for status in (FAILED, STARTED):
        assert summary(curves, statuses=[FINISHED, FINISHED, status]).score == 2
    found = summary(curves, statuses=[FINISHED, FINISHED, DIVERGED])
    assert (math.isnan(found.score), found.diverged) == (True, 1)


def test_a_search_ranks_by_the_mean_less_one_standard_error():
    lucky, steady = results([[0.0], [22.0]]), results([[9.0], [11.0]])
    record = Record(Header(name="", env=""), configs=[lucky, steady])
    assert stats.ranked(record) == [lucky, steady]
    record.details.search = Search()
    assert stats.ranked(record) == [steady, lucky]
