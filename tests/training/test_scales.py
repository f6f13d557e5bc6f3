"""Default settings learn whatever the size of the rewards and of the observations."""

import numpy as np
import pytest
from support.training import own_env

import tui_rl


class Cue(tui_rl.Environment):
    """Matching the bit that it shows pays. In ten steps, chance is 5 payments."""

    settings = (tui_rl.Number("pay", 1.0, "For a match."),)
    observation_space, action_space = tui_rl.Box(0, 1, (2,)), tui_rl.Discrete(2)

    def __init__(self, settings):
        self.pay, self.bit, self.steps = settings.pay, 0, 0

    def show(self):
        self.bit = self.rng.below(2)
        return 0.0, float(self.bit)

    def reset(self):
        self.steps = 0
        return self.show()

    def step(self, action):
        reward = self.pay * (action == self.bit)
        self.steps += 1
        return self.show(), reward, self.steps == 10


class Dial(Cue):
    action_space = tui_rl.Box(-1, 1, (1,))

    def step(self, action):
        reward = self.pay * ((action[0] > 0) == self.bit)
        self.steps += 1
        return self.show(), reward, self.steps == 10


@pytest.mark.parametrize(
    ("algorithm", "env", "steps"),
    [("a2c", Cue, 10_000), ("ppo", Cue, 20_000), ("dqn", Cue, 6000), ("sac", Dial, 3000)],
)
def test_the_size_of_the_rewards_does_not_decide_whether_defaults_learn(algorithm, env, steps):
    pays = [1e-6, 1.0, 1e6]
    run = tui_rl.run(algorithm, env=env, env_args={"pay": pays}, steps=steps)
    payments = [run.evaluate(10, k).greedy.mean() / pay for k, pay in enumerate(pays)]
    assert payments == pytest.approx([10] * 3)


def test_large_values_are_not_taken_for_divergence():
    run = tui_rl.run("q-learning", env=own_env("Money"), steps=15_000)
    assert run.status == "finished"
    assert 1.5e6 < run.configs[0].series("reward")[-100:].mean() <= 2e6


@pytest.mark.parametrize("algorithm", ["a2c", "dqn"])
def test_defaults_learn_from_bytes(algorithm):
    run = tui_rl.run(algorithm, env=own_env("Pixels"), episodes=500)
    assert np.mean(run.configs[0].series("reward")[-50:]) > 9
