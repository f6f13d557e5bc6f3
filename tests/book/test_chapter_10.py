import math

import numpy as np
import pytest
from support.agents import task_of
from support.policies import average_reward, best_actions, epsilon_soft

import tui_rl


def test_the_books_mountain_car_has_its_own_edge_and_no_time_limit():
    env, rng = tui_rl.MountainCarBook.to_gymnasium(), np.random.default_rng(0)
    (x, v), steps, ended = env.reset(seed=0)[0].astype(float), 0, False
    assert -0.6 <= x < -0.4 and v == 0
    while not ended:
        action = rng.integers(3) if steps < 300 else 2 * (v > 0)
        v = np.clip(v + 0.001 * (action - 1) - 0.0025 * math.cos(3 * x), -0.07, 0.07)
        x = np.clip(x + v, -1.2, 0.5)
        v, steps = v * (x > -1.2), steps + 1
        found, reward, ended, is_cut, _ = env.step(action)
        assert (found, reward, is_cut) == (pytest.approx((x, v), abs=1e-4), -1, False)
    assert steps > 300 and found[0] == 0.5


def test_figure_10_1_the_cost_to_go_rises_and_settles(book):
    (config,) = book("fig-10-1").configs
    samples = [config.step_samples[428], *(config.samples[k] for k in (12, 104, 1000, 9000))]
    costs = -np.array([sample.values for sample in samples])
    assert np.all(np.diff(costs.max(axis=1)) > 0) and np.mean(costs[0] == 0) > 0.5
    assert costs.max(axis=1)[:3] == pytest.approx([4, 27, 46], rel=0.35)  # one run, and a guessed α
    assert costs.max(axis=1)[3:] == pytest.approx([104, 120], rel=0.1)


def mean_lengths(run):
    return np.array([config.grid("length").mean(axis=0) for config in run.configs])


def test_figure_10_2_the_largest_step_size_leads(book):
    lengths = mean_lengths(book("fig-10-2", seeds=8))
    assert np.all(np.diff(lengths[:, :100].mean(axis=1)) < -30)
    assert lengths[:, -50:].mean(axis=1) == pytest.approx([135, 123, 117], abs=8)


def test_figure_10_3_eight_steps_beat_one(book):
    one, eight = mean_lengths(book("fig-10-3", seeds=8))
    assert eight[:100].mean() < one[:100].mean() - 15
    assert (one[-100:].mean(), eight[-100:].mean()) == pytest.approx((117, 109), abs=6)


def test_figure_10_4_longer_returns_want_smaller_steps(book):
    rows = book("fig-10-4", seeds=10).summary()
    lines = [[r for r in rows if r["settings"]["n_steps"] == n] for n in (1, 2, 4, 8, 16)]
    best = [min(line, key=lambda row: row["lowest_mean_length"]) for line in lines]
    lengths, alphas = (
        [r["lowest_mean_length"] for r in best],
        [r["settings"]["alpha"] for r in best],
    )
    assert lengths == pytest.approx([230, 227, 222, 227, 234], abs=9)
    assert np.log(alphas) == pytest.approx(np.log([1.4, 1.1, 0.85, 0.57, 0.33]), abs=0.7)
    assert alphas[0] > alphas[2] > alphas[4]


def accepting_from(free_servers):
    return (np.arange(11) >= np.array(free_servers)[:, None]).ravel().astype(int)


def test_what_policies_earn_at_access_control():
    table = task_of("AccessControl-v0").transitions
    best, printed = accepting_from([11, 4, 1, 1]), accepting_from([6, 4, 2, 1])
    assert best_actions(table).tolist() == best.tolist()
    assert average_reward(table, epsilon_soft(table, best)) == pytest.approx(2.74764, abs=5e-6)
    assert average_reward(table, epsilon_soft(table, printed)) == pytest.approx(2.74395, abs=5e-6)
    assert average_reward(table, epsilon_soft(table, printed, 0.1)) == pytest.approx(
        2.637, abs=5e-4
    )


def test_figure_10_5_the_learnt_policy_earns_nearly_the_most(book):
    run, table = book("fig-10-5"), task_of("AccessControl-v0").transitions
    sample = run.configs[0].step_samples[2_000_000]
    assert average_reward(table, epsilon_soft(table, sample.actions)) > 0.97 * 2.74764
    assert run.summary()[0]["final_reward"] == pytest.approx(2.637, abs=0.04)
    assert np.all(np.diff(np.reshape(sample.values, (4, 11))[:, :7]) > 0)
