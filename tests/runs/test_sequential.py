"""The sequential test, by simulation. benchmarks/auto_seeds.py has the full one."""

import numpy as np
import pytest
from scipy.stats import permutation_test
from support.records import over_envs

from tui_rl.runs import decisions, sequential, stats
from tui_rl.runs.scores import MEAN_REWARD
from tui_rl.views.shown import shown_of, standings
from tui_rl.views.verdict import verdicts
from tui_rl.views.view import View

CAP = 30
DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape),
    "two modes": lambda rng, shape: 2 * (rng.random(shape) < 0.7) + rng.normal(0, 0.05, shape),
}


def compare(pair, cap=CAP, rate=0.05):
    return sequential.compare(np.array(pair), cap, rate, lambda scores: scores)


def test_equals_are_seldom_told_apart():
    """Over 600 runs, 5% is 30 ± 5. A plain test at each look would give about 75."""
    rng = np.random.default_rng(0)
    errors = sum(abs(compare(draw(rng, (2, 1, CAP)))) for draw in [*DRAWS.values()] * 200)
    assert 15 <= errors <= 40


def test_envs_that_move_together_count_once():
    rng = np.random.default_rng(0)
    pairs = (rng.normal(size=(2, 1, 15)).repeat(4, axis=1) for _ in range(150))
    assert sum(abs(compare(pair, cap=15)) for pair in pairs) <= 14


@pytest.mark.parametrize("envs", [1, 3])
@pytest.mark.parametrize("kind", DRAWS)
def test_a_clear_gap_takes_half_the_cap(kind, envs):
    rng = np.random.default_rng(1)
    pairs = DRAWS[kind](rng, (20, 2, envs, 15)) + np.array([0, 2.5])[:, None, None]
    assert sum(compare(pair) == -1 for pair in pairs) >= 19


def test_a_single_look_is_scipys_exact_test():
    rng, seen = np.random.default_rng(2), set()
    for _ in range(25):
        a, b = rng.normal([[0.9], [0]], size=(2, 10))
        p = permutation_test((a - b,), np.mean, permutation_type="samples").pvalue
        if abs(p - 0.05) > 0.015:  # ours samples the permutations
            seen.add(found := compare([[a], [b]], cap=10))
            assert found == (p < 0.05)
    assert seen == {0, 1}


def test_scores_with_no_noise():
    ones = np.ones((3, CAP))
    assert compare([ones, ones]) == 0
    assert compare([ones[:, :10], 0 * ones[:, :10]]) == 1


def test_the_looks_end_at_the_cap():
    assert sequential.looks(30) == [10, 15, 20, 25, 30]
    assert (sequential.looks(10), sequential.looks(12)) == ([10], [10, 12])
    assert len(sequential.looks(200)) < 15


def auto(cap=CAP, **scores):
    by_env = {name: {"A": own} for name, own in scores.items()}
    return over_envs(by_env, seeds=len(scores["a"]), max_seeds=cap)


def said(*runs, **view):
    return " ".join(verdicts(standings(shown_of(runs), View(**view))))


def test_the_verdict_is_the_procedures_where_a_plain_test_would_differ():
    a = [2, 1, 2, 1, 2, 1, 2, -1, -1, 2]
    scores = {"a": {"A": a}, "b": {"A": [0] * 10}}
    assert "The best is ahead" in said(over_envs(scores))
    run = auto(a=a, b=[0] * 10)
    assert decisions.decide(run) is None and "Undecided so far" in said(run)
    assert [row.tied for row in stats.standings_of(run)] == [None, None]


def test_it_names_who_is_beaten_and_who_is_not_at_the_cap():
    noise = np.random.default_rng(0).normal(size=CAP)
    run = auto(a=noise + 0.01, b=noise[::-1], c=noise - 9, d=[np.nan] * CAP)
    assert not decisions.advance(run)
    assert said(run).startswith(
        "Undecided at the cap of 30 seeds: a is ahead of c, and cannot be told apart from b"
    )
    assert [row.tied for row in stats.standings_of(run)] == [False, True, False, False]
    assert "No verdict" in said(run, score=MEAN_REWARD)
    assert "No verdict" in said(run, over_envs({"e": {"A": noise}}))


def test_it_stops_when_only_one_has_a_score():
    found = decisions.decide(auto(a=[1] * 10, b=[0] * 9 + [np.nan]))
    assert (found.outcome, found.best, found.unscored) == ("unscored", None, ["b"])


def test_a_glance_at_a_few_histories_changes_no_answer(monkeypatch):
    rng = np.random.default_rng(5)
    gaps = np.linspace(0, 1, 40)
    pairs = [
        draw(rng, (2, 2, CAP)) + np.array([[[gap]], [[0]]])
        for gap, draw in zip(gaps, [*DRAWS.values()] * 14, strict=False)
    ]
    answers = [compare(pair) for pair in pairs]
    monkeypatch.setattr(sequential, "_may_strike", lambda *_: True)
    assert [compare(pair) for pair in pairs] == answers and {0, 1} <= set(answers)
