import numpy as np
import pytest
from support.agents import task_of

import tui_rl
from tui_rl.agents.parts.policy import target_values
from tui_rl.envs.blackjack import state_of


def test_the_values_of_sticking_on_20():
    values = target_values(task_of("Blackjack-v0"), 1.0)
    against_ten = [values[state_of(total, False, 10)] for total in (12, 20, 21)]
    assert against_ten == pytest.approx([-0.57051, 0.43496, 0.88858], abs=5e-6)
    assert values[state_of(13, True, 2)] == pytest.approx(-0.277204, abs=5e-7)


@pytest.mark.parametrize(("natural", "worth"), [(True, -0.35011), (False, -0.35355)])
def test_the_whole_game_when_sticking_on_20(natural, worth):
    task = task_of("Blackjack-v0", natural=natural)
    start = task.transitions.start[task.transitions.reachable]
    assert start @ target_values(task, 1.0) == pytest.approx(worth, abs=5e-6)


def test_figure_5_1_hands_with_an_ace_are_learnt_last(book):
    (config,) = book("fig-5-1").configs
    early, late = (
        (np.array(config.samples[episode].values) - config.true_values[:200]).reshape(2, 100).std(1)
        for episode in (10_000, 500_000)
    )
    assert early[1] > 2 * early[0]
    assert np.all(late < early / 5) and late.max() < 0.05


def test_figure_5_3_weighted_sampling_is_better_at_first(book):
    configs = book("fig-5-3", episodes=1000).configs
    ordinary, weighted = (config.grid("start_squared_error").mean(axis=0) for config in configs)
    assert ordinary[0] > 2 and weighted[0] < 0.4
    assert weighted[:10].max() == pytest.approx(0.6, abs=0.15) and weighted[:10].max() < ordinary[9]
    assert (ordinary[99], weighted[99]) == pytest.approx((0.1, 0.1), abs=0.04)
    assert max(ordinary[-1], weighted[-1]) < 0.02


def test_figure_5_4_ordinary_sampling_does_not_settle(book):
    (config,) = book("fig-5-4", episodes=100_000).configs
    assert config.true_values == [1.0]
    last = config.grid("start_value")[:, -1]
    assert 0.65 < np.median(last) < 0.97 and np.ptp(last) > 0.1
    (weighted,) = tui_rl.study("fig-5-4", episodes=1000, sampling="weighted").configs
    assert np.all(weighted.grid("start_value")[:, -1] == 1)
