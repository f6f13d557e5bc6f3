"""Default settings learn whatever the size of the rewards and of the observations."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.training import load_exported, own_env

import tui_rl
from tui_rl.agents.parts import RewardScaler
from tui_rl.envs import Step, Task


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


class Crash(Cue):
    """Its seventh step ever has a great cost."""

    def __init__(self, settings):
        super().__init__(settings)
        self.total = 0

    def step(self, action):
        self.total += 1
        reward = self.pay * ((action == self.bit) - 1e4 * (self.total == 7))
        self.steps += 1
        return self.show(), reward, self.steps == 10


@pytest.mark.parametrize(("algorithm", "steps"), [("a2c", 10_000), ("ppo", 20_000), ("dqn", 6000)])
def test_one_outlier_does_not_stop_learning(algorithm, steps):
    pays = [1e-6, 1.0, 1e6]
    run = tui_rl.run(algorithm, env=Crash, env_args={"pay": pays}, steps=steps)
    payments = [run.evaluate(10, k).greedy[0, 1:].mean() / pay for k, pay in enumerate(pays)]
    assert payments == pytest.approx([10] * 3)


def scales_for(rewards):
    scaler, step = RewardScaler(), Step(Task(tui_rl.Discrete(1), tui_rl.Discrete(1), 1))
    scales = []
    for step.rewards[0] in rewards:
        scaler.count(step)
        scales.append(scaler.scale(np.nan))
    return scales, scaler


@pytest.mark.parametrize(
    ("rewards", "scale"),
    [
        ([0] * 5, 1),
        ([0] * 2000 + [5000], 1e-4),  # sparse and large
        (([1] * 499 + [-1e4]) * 5, 1),  # a rare crash
        (([-0.001] * 1500 + [1]) * 3, 1),  # a rare goal, found late
        (([-1] * 19 + [1e6]) * 100, 1e-6),  # a usual one
        ([-1, -10, 20] * 400, 1),
        ([1] * 1000 + [1e4] * 1001, 1e-4),
        ([1e-300, 1e300] * 3, 1e-30),
    ],
)
def test_the_scale_suits_the_rewards(rewards, scale):
    assert scales_for(rewards)[0][-1] == pytest.approx(scale, rel=1e-9, abs=0)


def test_a_settled_scale_stays_as_large_rewards_come_and_go():
    assert set(scales_for([1] * 1000 + [1, 1, 1000] * 500)[0]) == {1}
    assert len(set(scales_for([1000] * 1000 + [1] * 3000)[0])) == 1


def test_a_reward_counts_in_full_once_it_recurs():
    limited = [scales_for([1] * 1000 + [-1e4] * n)[1].limited(-1e4) for n in (2, 3)]
    assert limited == [-30, -1e4]


class Sides(gymnasium.Env):
    """Choosing the brighter half pays. Its pixels are floats, or bytes beside another number."""

    action_space = spaces.Discrete(2)

    def __init__(self, in_dict=False):
        self.in_dict, image = in_dict, spaces.Box(0, 255, (2, 18), np.uint8 if in_dict else float)
        both = spaces.Dict(image=image, speed=spaces.Box(0, 9, (1,)))
        self.observation_space = both if in_dict else image

    def show(self):
        self.side, image = self.np_random.integers(2), self.np_random.integers(60, size=(2, 18))
        image[self.side] += 190
        return {"image": image, "speed": np.ones(1)} if self.in_dict else image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def step(self, action):
        reward, self.steps = float(action == self.side), self.steps + 1
        return self.show(), reward, self.steps == 10, False, {}


@pytest.mark.parametrize("in_dict", [False, True])
def test_defaults_learn_from_pixels_that_are_not_plain_bytes(in_dict, tmp_path):
    run = tui_rl.run("a2c", env=Sides, env_args={"in_dict": in_dict}, episodes=500)
    assert np.mean(run.configs[0].series("reward")[-50:]) > 9
    exported = load_exported(run.export(tmp_path / "policy.pt"))
    np.testing.assert_allclose(exported["observation_scale"], [1 / 255] * 36 + [1] * in_dict)
