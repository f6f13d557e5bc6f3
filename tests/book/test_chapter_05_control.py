import numpy as np
import pytest
from support.agents import task_of
from support.policies import best_actions, episode_reward, epsilon_soft

from tui_rl.maths.bellman import exact_values

# By the dealer's card: the lowest sum at which to stick, without a usable ace and with one.
STICKS_FROM = [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]]
HITS = (np.arange(12, 22)[:, None] < np.array(STICKS_FROM)[:, None]).ravel()


@pytest.mark.parametrize(("natural", "worth"), [(True, -0.04311), (False, -0.04656)])
def test_the_best_way_to_play_blackjack(natural, worth):
    table = task_of("Blackjack-v0", natural=natural).transitions
    best = best_actions(table)
    assert best[:200].tolist() == HITS.tolist()
    assert episode_reward(table, epsilon_soft(table, best)) == pytest.approx(worth, abs=5e-6)


def test_figure_5_2_exploring_starts_find_that_policy_but_for_near_ties(book):
    (config,) = book("fig-5-2", episodes=400_000).configs
    learnt, table = config.samples[max(config.samples)].actions, task_of("Blackjack-v0").transitions
    assert np.sum(learnt != HITS) <= 8
    assert episode_reward(table, epsilon_soft(table, [*learnt, 0])) > -0.04311 - 0.004


def test_figure_5_5_the_greedy_driver_nears_the_best_time(book):
    run = book("fig-5-5", episodes=40_000)
    for k, config in enumerate(run.configs):
        table = task_of("Racetrack-v0", track=config.settings["env.track"]).transitions
        best = table.start[table.reachable] @ exact_values(table, 1.0)
        greedy = run.evaluate(200, config=k).greedy.mean()
        assert 1.6 * best < greedy < 0.95 * best
        assert greedy > config.series("reward")[-20:].mean()  # which had random actions
