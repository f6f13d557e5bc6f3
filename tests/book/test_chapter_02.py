"""Bandits. Numbers read from the book's figures are good to about 2% of their axes."""

import math

import numpy as np
import pytest
from scipy import stats

import tui_rl
from tui_rl.errors import InputError
from tui_rl.jit import kernel
from tui_rl.maths.random import Random
from tui_rl.maths.ziggurat import TAIL, quick_normal

BEST_MEAN = 1.53875  # the expected largest of ten standard normal numbers


def curve(config, metric):
    """The mean over seeds, by the step at which each row ends."""
    steps = config.tables["steps"].positions("step")
    return dict(zip(steps.astype(int).tolist(), config.grid(metric).mean(axis=0), strict=True))


def ends(run, metric):
    """Each configuration's mean over the last sixth, give or take 4 standard errors and 0.02."""
    found = []
    for config in run.configs:
        last = config.grid(metric)[:, config.tables["steps"].positions("step") > 833].mean(axis=1)
        found.append(pytest.approx(last.mean(), abs=4 * stats.sem(last) + 0.02))
    return found


@kernel
def fill(rng, numbers):
    for i in range(len(numbers)):
        numbers[i] = quick_normal(rng)


def test_the_ziggurat_draws_standard_normal_numbers():
    rng, numbers = Random(), np.zeros(4_000_000)
    fill(rng, numbers)
    edges = np.array([-np.inf, -4.2, -TAIL, *np.linspace(-3.4, 3.4, 137), TAIL, 4.2, np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(numbers)
    assert stats.chisquare(np.histogram(numbers, edges)[0], expected).pvalue > 0.001


def test_the_best_arm_is_worth_the_largest_of_ten_normal_numbers():
    """Without noise, an optimist knows every arm after ten pulls."""
    settings = {"epsilon": 0, "initial_value": 100, "env_args": {"noise": 0}}
    run = tui_rl.run("epsilon-greedy", steps=11, seeds=4000, resolution=11, **settings)
    rewards, best = (run.configs[0].grid(name) for name in ("reward", "best_action_share"))
    assert (rewards[:, 10] == rewards[:, :10].max(axis=1)).all()
    assert (best[:, :10].sum(axis=1) == 1).all() and best[:, 10].all()
    assert rewards[:, 10].mean() == pytest.approx(BEST_MEAN, abs=4 * stats.sem(rewards[:, 10]))


def test_the_means_drift_as_a_random_walk():
    arguments = {"spread": 0, "noise": 0, "drift": 0.5, "mean": 3}
    run = tui_rl.run("ucb", steps=10, seeds=2000, resolution=10, env_args=arguments)
    rewards = run.configs[0].grid("reward")  # of ten arms in turn, so chosen blindly
    assert rewards.mean() == pytest.approx(3, abs=0.05)
    np.testing.assert_allclose(rewards.var(axis=0), 0.25 * np.arange(10), rtol=0.15)


@pytest.mark.parametrize("algorithm", ["ucb", "gradient-bandit"])
def test_a_trial_follows_the_books_equations(algorithm):
    """Without noise a reward names its arm, so the trial can be worked through again."""
    run = tui_rl.run(algorithm, steps=200, resolution=200, env_args={"noise": 0, "arms": 4})
    (config,) = run.configs
    last = config.step_samples[200]
    means, rewards = np.array(last.scene["means"]), config.series("reward")
    w, pulls = np.zeros(4), np.zeros(4)
    for t, reward in enumerate(rewards, 1):
        arm = np.abs(means - reward).argmin()
        if algorithm == "ucb":
            assert (
                pulls[arm] == 0
                if t <= 4
                else arm == np.argmax(w + 2 * np.sqrt(math.log(t) / pulls))
            )
            pulls[arm] += 1
            w[arm] += (reward - w[arm]) / pulls[arm]
        else:
            w += (
                0.1 * (reward - rewards[:t].mean()) * (np.eye(4)[arm] - np.exp(w) / np.exp(w).sum())
            )
    np.testing.assert_allclose(last.weights, w, atol=1e-3)


def test_a_bandit_is_not_evaluated_on_arms_that_it_never_met():
    with pytest.raises(InputError, match="draws a new task"):
        tui_rl.run("ucb", evaluate_every=10)
    run = tui_rl.run("ucb", steps=20, env_args={"noise": 0})
    with pytest.raises(InputError, match="draws a new task"):
        run.evaluate()
    assert run.policy()(0) == np.argmax(run.configs[0].step_samples[20].scene["means"])


def test_figure_2_2(book):
    run = book("fig-2-2", seeds=500)
    assert ends(run, "reward") == [1.04, 1.31, 1.41]
    assert ends(run, "best_action_share") == [0.36, 0.54, 0.82]
    assert max(curve(run.configs[2], "best_action_share").values()) < 0.91


def test_figure_2_3(book):
    run = book("fig-2-3", seeds=800)
    assert ends(run, "best_action_share") == [0.86, 0.75]
    optimist, realist = (curve(config, "best_action_share") for config in run.configs)
    assert optimist[11] == pytest.approx(0.42, abs=0.07)
    assert optimist[11] > optimist[13] + 0.15 and optimist[10] == pytest.approx(0.1, abs=0.04)
    assert 100 < max(step for step in optimist if optimist[step] < realist[step]) < 220


def test_figure_2_4(book):
    run = book("fig-2-4", seeds=800)
    assert ends(run, "reward") == [1.48, 1.36]
    ucb, greedy = (curve(config, "reward") for config in run.configs)
    assert ucb[11] == pytest.approx(1.08, abs=0.17) and ucb[11] > ucb[15] + 0.2
    assert all(ucb[step] > greedy[step] for step in ucb if step > 150)


def test_figure_2_5(book):
    run = book("fig-2-5", seeds=400)
    assert ends(run, "best_action_share") == [0.85, 0.48, 0.74, 0.28]


def test_figure_2_6(book):
    printed = [1.14, 1.24, 1.29, 1.31, 1.27, 1.10]  # ε-greedy
    printed += [1.08, 1.27, 1.36, 1.38, 1.36, 1.26, 1.11, None]  # gradient: the last is under 1
    printed += [1.39, 1.41, 1.43, 1.47, 1.46, 1.37, 1.15]  # UCB
    printed += [1.31, 1.38, 1.44, 1.39, 1.31]  # optimistic
    run = book("fig-2-6", seeds=300)
    ours = np.array([row["mean_reward"] for row in run.summary()])
    gaps = np.delete(ours - np.array(printed, float), 13)
    # All meet the same arms, so they share the error of the best mean, whose deviation is 0.59.
    seeds = len(run.configs[0].seeds)
    assert abs(gaps.mean()) < 0.02 + 3 * 0.59 / seeds**0.5
    assert np.abs(gaps - gaps.mean()).max() < 0.025 + 1 / seeds**0.5
    assert ours[13] - gaps.mean() < 1 and run.configs[ours.argmax()].algorithm == "ucb"


def test_exercise_2_5(book):
    average, constant = book("exercise-2-5", seeds=100).summary()
    assert constant["final_best_action_share"] > average["final_best_action_share"] + 0.15


def test_exercise_2_11(book):
    rows = book("exercise-2-11", seeds=4, steps=40_000).summary()
    best = max(rows, key=lambda row: row["last_half_reward"])["settings"]
    assert best["alpha"] == 0.1 and 0 < best["epsilon"] < 0.1
