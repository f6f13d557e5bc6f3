import numpy as np
import pytest
from support.agents import task_of
from support.policies import best_actions, episode_reward, epsilon_soft


def best_reward(table, epsilon):
    return episode_reward(table, epsilon_soft(table, best_actions(table, epsilon), epsilon))


def scores(run, name):
    return np.array([row[name] for row in run.summary()])


@pytest.mark.parametrize(
    ("arguments", "epsilon", "steps"),
    [
        ({}, 0, 15),
        ({}, 0.1, 17.048),
        ({"moves": 8}, 0, 7),
        ({"moves": 9}, 0, 7),
        ({"moves": 8, "gusts": True}, 0, 10.965),
    ],
)
def test_the_fewest_steps_across_the_wind(arguments, epsilon, steps):
    table = task_of("WindyGridworld-v0", **arguments).transitions
    assert best_reward(table, epsilon) == pytest.approx(-steps, abs=5e-4)


def test_what_policies_earn_on_the_cliff():
    table = task_of("CliffWalking-v1").transitions
    assert best_reward(table, 0) == pytest.approx(-13)
    assert best_reward(table, 0.1) == pytest.approx(-20.71, abs=0.005)
    q = table.action_values(optimal_values(table), 1.0)
    ties = q == q.max(axis=1, keepdims=True)
    along_the_edge = 0.1 / 4 + 0.9 * ties / ties.sum(axis=1, keepdims=True)
    assert episode_reward(table, along_the_edge) == pytest.approx(-50.80, abs=0.005)


def optimal_values(table):
    values = np.zeros(len(table.start))
    for _ in range(20):
        values = table.action_values(values, 1.0).max(axis=1)
    return values


def test_example_6_5_episodes_come_faster_and_faster(book):
    (config,) = book("example-6-5", seeds=20).configs
    assert config.episodes.mean() == pytest.approx(170, abs=20)
    lengths = np.nanmean(config.grid("length")[:, :140], axis=0)
    assert lengths[:10].mean() > 100 and 17.048 < lengths[-20:].mean() < 28


def test_exercise_6_9_diagonals_help_and_staying_does_not(book):
    four, eight, nine = -scores(book("exercise-6-9", seeds=20), "final_reward")
    assert 17.048 < four < 23 and 7 < eight < 13 and eight - 0.5 < nine < 13


def test_exercise_6_10_gusts_favour_a_small_step_size(book):
    small, large = (c.grid("length").mean(axis=0) for c in book("exercise-6-10", seeds=10).configs)
    assert small[:100].mean() > large[:100].mean()
    assert 10.965 < small[-50:].mean() < large[-50:].mean() - 5


def test_example_6_6_sarsa_earns_more_than_q_learning(book):
    sarsa, q_learning = scores(book("example-6-6"), "final_reward")
    assert sarsa == pytest.approx(-25, abs=3) and q_learning == pytest.approx(-50.80, abs=3)


@pytest.mark.filterwarnings("ignore:.*scaled down")
def test_figure_6_3_at_first_expected_sarsa_leads(book):
    rewards = scores(book("fig-6-3-interim", seeds=16), "mean_reward").reshape(3, 19)
    sarsa, expected, q_learning = rewards
    assert np.all(expected[2:] > np.maximum(sarsa, q_learning)[2:])
    assert rewards[:, 0] == pytest.approx([-140, -134, -150], abs=8)
    assert rewards[:, -3:].mean(axis=1) == pytest.approx([-71, -44, -74], abs=5)


@pytest.mark.filterwarnings("ignore:.*scaled down")
def test_figure_6_3_in_the_end_only_sarsa_minds_the_step_size(book):
    run = book("fig-6-3-asymptotic", episodes=4000, seeds=1)
    sarsa, expected, q_learning = scores(run, "mean_reward").reshape(3, 19)
    # The first episodes cost up to 4 at this length, and all step sizes share a seed's luck.
    assert expected == pytest.approx([-20.71] * 19, abs=4.5) and np.ptp(expected[4:]) < 2
    assert q_learning == pytest.approx([-50.80] * 19, abs=5) and np.ptp(q_learning[4:]) < 2
    assert sarsa[[0, 8]] == pytest.approx([-22, -27], abs=4.5)
    assert sarsa[14] < -40 and sarsa[17] < -80


def test_figure_6_5_only_q_learning_is_lured_left(book):
    single, double = book("fig-6-5", seeds=1000).configs
    episodes = single.tables["episodes"].column("episode", 0)
    lured, spared = (config.grid("left_share").mean(axis=0) for config in (single, double))
    assert (lured[0], spared[0]) == pytest.approx((0.5, 0.5), abs=0.05)
    assert lured.max() == pytest.approx(0.94, abs=0.02) and 12 < episodes[lured.argmax()] < 32
    assert spared.max() < 0.56
    assert (lured[-1], spared[-1]) == pytest.approx((0.12, 0.065), abs=0.015)
