"""The table against cards that Gymnasium deals one by one."""

import gymnasium
import numpy as np
import pytest
from support.agents import task_of

from tui_rl.maths.bellman import policy_values

GAMES = 4000


@pytest.mark.parametrize("natural", [True, False])
def test_games_of_gymnasiums_are_worth_what_the_table_says(natural):
    task, env = (
        task_of("Blackjack-v0", natural=natural),
        gymnasium.make("Blackjack-v1", sab=natural).unwrapped,
    )
    values = policy_values(task.transitions, task.target_policy, 1.0)
    env.reset(seed=0)
    firsts, rewards = [], []
    for _ in range(GAMES):
        (total, showing, usable), over, states = env.reset()[0], False, []
        while not over:
            if total >= 12:
                is_natural = natural and total == 21 and len(env.player) == 2
                states.append(200 if is_natural else 100 * usable + 10 * (total - 12) + showing - 1)
            (total, showing, usable), reward, over, *_ = env.step(int(total < 20))
        firsts.append(states[0])
        rewards.append(reward)

    expected = GAMES * task.transitions.start[task.transitions.reachable]
    counts = np.bincount(firsts, minlength=len(expected))
    assert np.all(np.abs(counts - expected) < 5 * np.sqrt(expected) + 1)
    surprises = np.bincount(firsts, rewards - values[firsts]) / np.sqrt(counts.clip(1))
    assert np.abs(surprises).max() < 4 and abs(surprises.mean()) < 0.2
