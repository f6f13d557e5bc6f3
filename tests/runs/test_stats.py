"""Scores, ranks and ties against their definitions."""

import math

import numpy as np
import pytest
import scipy.stats
from support.records import configuration, fill, record

from tui_rl.errors import InputError
from tui_rl.experiment import Budget, Search
from tui_rl.runs import stats
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import DIVERGED, FAILED, FINISHED, STARTED, WAITING, Configuration
from tui_rl.runs.notes import evaluation_caveat
from tui_rl.runs.report import summary_rows
from tui_rl.runs.scores import MEAN_REWARD, MEAN_RMS, POOLED_RMS, Score
from tui_rl.runs.series import Table
from tui_rl.runs.summary import summarise


def summary(curves, score=None, window=20, status="finished", **more):
    config = configuration(*curves, **{"threshold": 100} | more)
    return summarise(record(config, status=status, solved_window=window), config, score)


def test_the_scores_follow_their_definitions():
    curves = [np.arange(20.0), np.arange(20.0) ** 2]
    assert summary(curves).seed_scores.tolist() == [18, (17**2 + 18**2 + 19**2) / 3]
    assert summary([[3.0, 4.0]]).score == 4  # a sixth is at least one episode
    for score in (MEAN_REWARD, MEAN_RMS):
        assert summary(curves, score).score == pytest.approx(np.mean(curves))
    pooled = np.mean([np.sqrt(np.mean(curve**2)) for curve in curves])
    assert summary(curves, POOLED_RMS).score == pytest.approx(pooled)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 31])
def test_the_interval_and_interquartile_mean_match_scipy(seeds):
    scores = np.random.default_rng(seeds).exponential(size=seeds)
    found = summary(scores[:, None])
    low, high = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert (found.score - found.margin, found.score + found.margin) == pytest.approx((low, high))
    assert found.standard_error == pytest.approx(scipy.stats.sem(scores))
    assert found.iqm == pytest.approx(scipy.stats.trim_mean(scores, 0.25))


def test_under_a_budget_of_steps_scores_go_by_steps():
    rewards = [20.0] * 100 + [500.0] * 8  # 2,000 steps of short episodes, then 4,000 of long ones
    given = {"lengths": [rewards], "budget": Budget("steps", 6000)}
    assert summary([rewards], **given).score == 500
    assert summary([rewards], **given).length == Length("step", 6000)
    assert summary([rewards], MEAN_REWARD, **given).score == pytest.approx(20 / 3 + 500 * 2 / 3)


@pytest.mark.parametrize("ended", [[], [13.0] * 30], ids=["from the start", "later"])
def test_a_seed_that_stops_ending_episodes_leaves_no_score(ended):
    good = [13.0] * 100
    found = summary(
        [good, ended], lengths=[good, ended], budget=Budget("steps", 1300), steps=[1300] * 2
    )
    assert (math.isnan(found.score), found.stuck, found.seeds) == (True, 1, 2)


@pytest.mark.parametrize(("length", "envs"), [(400, 1), (50, 8)])
def test_an_ordinary_episode_under_way_is_not_being_stuck(length, envs):
    lengths = [length] * (800 // length)
    given = {"lengths": [lengths], "budget": Budget("steps", 1100), "steps": [1100], "n_envs": envs}
    assert summary([[7.0] * len(lengths)], **given).score == 7


@pytest.mark.parametrize(("status", "name"), [(FAILED, "failed"), (DIVERGED, "diverged")])
def test_there_is_no_score_from_the_survivors(status, name):
    flaky = configuration([9.0] * 6, [9.0] * 6, [1.0], statuses=[FINISHED, FINISHED, status], lr=1)
    run = record(flaky, configuration(*[[2.0] * 6] * 3, lr=2))
    worse, better = summary_rows(run)
    assert (worse["score"], worse[name], worse["rank"], worse["tied_with_best"]) == (
        None,
        1,
        2,
        False,
    )
    assert (better["score"], better["length"], stats.best_score(run)) == (2, 6, 2)
    assert name in evaluation_caveat(flaky, 3)


def test_an_extension_that_was_stopped_is_scored_over_what_every_seed_has():
    long, short = np.arange(600.0), np.arange(60.0)
    ahead = configuration(long, long, budget=Budget("episodes", 600), lr=1)
    behind = configuration(long[:300], short, statuses=[STARTED] * 2, budget=ahead.budget, lr=2)
    rows = summary_rows(record(ahead, behind, status="stopped"))
    assert [(row["score"], row["length"], row["seeds"]) for row in rows] == [(54.5, 60, 2)] * 2


def test_one_configuration_cut_short_does_not_shorten_a_whole_sweep():
    whole = [configuration(np.arange(60.0) + lr, lr=lr) for lr in range(3)]
    cut = configuration([99.0] * 3, statuses=[STARTED], budget=whole[0].budget, lr=3)
    rows = summary_rows(record(*whole, cut, status="stopped"))
    assert [row["length"] for row in rows] == [60, 60, 60, 3]
    assert [(row["rank"], row["ranked"]) for row in rows[2:]] == [(1, True), (4, False)]


def test_seeds_that_have_not_begun_make_a_score_provisional():
    def config(lr):
        curves = [[100.0 * lr] * 30] * 3 + [[1.0] * 6, []]
        statuses = [FINISHED] * 3 + [STARTED, WAITING]
        return configuration(*curves, statuses=statuses, threshold=100, lr=lr)

    for status, seeds, length, solved in (("running", 3, 30, 3), ("stopped", 4, 6, 0)):
        run = record(config(1), config(2), status=status, solved_window=20)
        for row in summary_rows(run):
            assert (row["seeds"], row["length"], row["solved"]) == (seeds, length, solved)
            assert row["tied_with_best"] is None
        assert stats.best_score(run) is None


def test_while_seeds_train_side_by_side_the_first_to_finish_does_not_stand_for_them():
    curves, statuses = [[9.0] * 60, [90.0] * 12, [90.0] * 18], [FINISHED, STARTED, STARTED]
    found = summary(curves, statuses=statuses, status="running")
    assert (found.score, found.seeds, found.length.size) == (63, 3, 12)


def test_runs_with_different_budgets_compare_over_the_shorter():
    runs = [record(configuration(np.arange(float(count)))) for count in (60, 600, 600)]
    rows = stats.standings({run: (run, run.configs[0]) for run in runs}, MEAN_REWARD)
    assert [(row.summary.score, str(row.summary.length)) for row in rows] == [
        (29.5, "60 episodes")
    ] * 3


@pytest.mark.parametrize(
    ("episodes", "lengths", "common"),
    [
        ((18, 18), (5, 6), (12, "episodes")),
        ((18, 15), (5, 6), (24, "steps")),
        ((18, 18), (5, 5), (24, "steps")),
        ((18,), (5,), (24, "steps")),
    ],
)
def test_a_log_goes_by_episodes_if_its_seeds_show_such_a_budget(episodes, lengths, common):
    ours = configuration([1.0] * 12, [2.0] * 12, lengths=[[2] * 12, [3] * 12])
    steps = [[length] * count for count, length in zip(episodes, lengths, strict=True)]
    log = configuration(*([1.0] * count for count in episodes), lengths=steps)
    log.budget = None
    rows = summary_rows(record(ours, log))
    assert [(row["length"], row["length_unit"]) for row in rows] == [common] * 2


def test_a_budget_of_episodes_compares_with_one_of_steps_by_steps():
    by_episodes = configuration([1.0] * 30 + [5.0] * 30, lengths=[[10] * 60])
    by_steps = configuration([2.0] * 100, lengths=[[3] * 100], budget=Budget("steps", 300))
    rows = summary_rows(record(by_episodes, by_steps))
    assert [(r["score"], r["length"], r["length_unit"]) for r in rows] == [
        (1, 300, "steps"),
        (2, 300, "steps"),
    ]


@pytest.mark.parametrize("other", [{"env": "Acrobot-v1"}, {"env.states": 99}])
def test_each_env_is_ranked_by_itself(other):
    curves = np.random.default_rng(0).normal(size=(5, 12))
    first = configuration(*curves, **{"env.states": 19})
    run = record(first, configuration(*(curves - 100), **{"env.states": 19} | other))
    assert [(row["rank"], row["tied_with_best"]) for row in summary_rows(run)] == [(1, False)] * 2
    assert stats.best_score(run) is None


def test_one_seed_gives_no_verdict():
    rows = summary_rows(record(configuration([96.0], lr=1), configuration([497.0], lr=2)))
    assert [row["tied_with_best"] for row in rows] == [None, None]


def test_at_most_one_sweep_of_identical_configurations_in_20_has_a_loser():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(60):
        run = record(*(configuration(*rng.normal(size=(5, 1)), lr=lr) for lr in range(20)))
        wrong += not all(row.tied for row in stats.standings_of(run)[1:])
    assert wrong <= 3


def test_solving_needs_a_full_window_and_never_counts_as_infinity():
    at_once, late, never = [100] * 60, [0] * 10 + [200] * 10 + [100] * 40, [500] + [0] * 59
    later = [0] * 30 + [100] * 30
    assert summary([at_once]).solved_at == summary([late]).solved_at == 20
    assert (summary([at_once, later, never]).solved_at, summary([later, never]).solved) == (50, 1)
    assert summary([at_once, never]).solved_at == math.inf


def test_a_lucky_streak_does_not_solve_an_env():
    wins = np.random.default_rng(0).random((10, 3000)) < 0.4
    assert summary(wins, threshold=0.7, window=20).solved == 10
    config = configuration(*wins, threshold=0.7)
    assert summarise(record(config), config).solved == 0


@pytest.mark.parametrize(("final", "collapsed"), [(54, 1), (56, 0)])
def test_a_collapse_gives_back_more_than_half_of_the_rise(final, collapsed):
    assert summary([[10] * 20 + [100] * 20 + [final] * 20]).collapsed == collapsed


@pytest.mark.parametrize("episodes", [100, 5000])
@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: 9 + rng.exponential(12, shape),
        lambda rng, shape: rng.random(shape) < 0.01,
        lambda rng, shape: rng.random(shape) < 0.4,
        lambda rng, shape: (rng.random(shape) < 0.4) * (np.arange(shape[1]) > 25),
        lambda rng, shape: -rng.lognormal(5, 1.5, shape),
    ],
    ids=["normal", "random policy", "rare wins", "frequent wins", "learnt wins", "heavy tail"],
)
def test_noise_is_not_a_collapse(noise, episodes):
    assert summary(noise(np.random.default_rng(0), (100, episodes)) * 1.0).collapsed <= 1


def test_a_collapse_shows_through_noise():
    trend = np.interp(np.arange(600), [0, 200, 300, 400], [20, 200, 200, 20])
    assert summary(trend * np.random.default_rng(0).gamma(4, 1 / 4, (20, 600))).collapsed == 20


def test_a_search_ranks_by_the_mean_less_one_standard_error():
    lucky, steady = configuration([0.0], [22.0]), configuration([9.0], [11.0])
    assert stats.ranked(record(lucky, steady)) == [lucky, steady]
    assert stats.ranked(record(lucky, steady, search=Search())) == [steady, lucky]


def test_a_search_does_not_prefer_a_sample_that_has_only_one_lucky_seed():
    whole = [configuration([lr], [lr + 1], [lr + 2], lr=lr) for lr in (1.0, 2.0)]
    begun = configuration([50.0], [], [], statuses=[FINISHED, WAITING, WAITING], lr=3.0)
    assert stats.ranked(record(*whole, begun, search=Search(), status="stopped"))[-1] is begun


def test_a_declared_score_can_be_on_any_series():
    def config(scale):
        table = Table("step", ["step", "regret"], 1)
        made = Configuration(
            algorithm="mine", env="e", settings={"k": scale}, seeds=[0], tables={"t": table}
        )
        fill(made, 0, {"t": [[10, 8 * scale], [100, scale]]}, FINISHED, 0, 100)
        return made

    run = record(config(2), config(1))
    run.details.scores = [Score("regret", "regret", "mean", lower_is_better=True)]
    assert [(row["regret"], row["rank"]) for row in summary_rows(run, "regret")] == [
        (3.4, 2),
        (1.7, 1),
    ]
    with pytest.raises(InputError, match="regret"):
        summary_rows(run, "final_reward")
