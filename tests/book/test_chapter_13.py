import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from support.agents import task_of
from support.policies import episode_reward


def formula(p):
    return (2 * p - 4) / (p * (1 - p))


@pytest.mark.parametrize(
    ("p", "worth"), [(2 - 2**0.5, -11.6569), (0.95, -44.211), (0.05, -82.105), (0.5, -12)]
)
def test_the_corridor_by_the_chance_of_going_right(p, worth):
    found = episode_reward(task_of("ShortCorridor-v0").transitions, np.tile([1 - p, p], (4, 1)))
    assert found == pytest.approx(worth, abs=5e-4) and found == pytest.approx(formula(p))


def test_the_best_chance_of_going_right():
    table = task_of("ShortCorridor-v0").transitions
    best = minimize_scalar(
        lambda p: -episode_reward(table, np.tile([1 - p, p], (4, 1))), bounds=(0.1, 0.9)
    )
    assert best.x == pytest.approx(0.58579, abs=2e-5)


def test_example_13_1_the_sampled_curve_is_the_formula(book):
    rows = book("example-13-1", seeds=5).summary()
    chances = np.array([row["settings"]["initial_chance"] for row in rows])
    np.testing.assert_allclose([row["mean_reward"] for row in rows], formula(chances), rtol=0.06)


def test_figure_13_1_reinforce_climbs_faster_with_larger_steps(book):
    rewards = np.array([config.grid("reward") for config in book("fig-13-1", seeds=40).configs])
    assert rewards[:, :, 0].mean() == pytest.approx(-82.105, abs=20)
    large, middle, small = np.median(rewards[:, :, -200:].mean(axis=2), axis=1)
    assert -11.6569 > large > middle > small > -30


def test_figure_13_2_a_baseline_is_much_faster(book):
    baseline, plain = (c.grid("reward").mean(axis=0) for c in book("fig-13-2", seeds=30).configs)
    assert baseline[100:200].mean() > -16 and plain[100:200].mean() < -22
    assert baseline[-200:].mean() == pytest.approx(-11.6569, abs=1.5)
