"""Whole runs on environments that go through the adapter."""

import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from support.manual import assert_same_episodes

import tui_rl
from tui_rl import envs
from tui_rl.envs import adapter
from tui_rl.envs.task import Step


class Curriculum(CartPoleEnv):
    """Pays more with each episode, which playing one episode again cannot know."""

    episodes = 0

    def reset(self, **options):
        self.episodes += 1
        return super().reset(**options)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.episodes, *rest


class Gusty(CartPoleEnv):
    """Ignores its seed, and draws from NumPy's global generator."""

    def step(self, action):
        return super().step(action if np.random.random() < 0.7 else 1 - action)


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        ("ppo", "gymnasium:CartPole-v1", {"n_envs": 3, "rollout": 16}),
        ("a2c", Curriculum, {}),
        ("a2c", Gusty, {}),
    ],
)
def test_a_resumed_run_equals_a_longer_one(algorithm, env, options):
    resumed = tui_rl.resume(tui_rl.run(algorithm, env=env, steps=201, **options), steps=600)
    assert_same_episodes(resumed, tui_rl.run(algorithm, env=env, steps=600, **options))


@pytest.mark.parametrize(
    "name",
    [
        *("Blackjack-v1", "MountainCarContinuous-v0", "gymnasium:CartPole-v1"),
        *("gymnasium:Pendulum-v1", "gymnasium:Acrobot-v1", "gymnasium:Taxi-v4"),
        "gymnasium:FrozenLake-v1",
    ],
)
def test_gymnasiums_own_envs_are_restored_at_any_step(name):
    task, spec = envs.describe(name, {"max_episode_steps": 12}), adapter.recipe(name)
    env, copy = (adapter.GymnasiumEnvironment(spec, {}, task, 1) for _ in range(2))
    step, echo = Step(task), Step(task)
    for t in range(40):
        if t % 10 == 0 or step.terminated[0]:
            env.reset(step)
        copy.load_state(env.save_state())
        step.actions[0] = echo.actions[0] = t % 2
        env.move(step)
        copy.move(echo)
        np.testing.assert_array_equal(echo.next_observations, step.next_observations)


def test_arguments_reach_the_env_and_make_a_grid():
    arguments = {"sutton_barto_reward": [False, True]}
    run = tui_rl.run("reinforce", env="CartPole-v1", env_args=arguments, episodes=3, jobs=1)
    usual, sparse = run.configs
    np.testing.assert_array_equal(usual.series("reward"), usual.series("length"))
    assert sparse.series("reward").tolist() == [-1, -1, -1]


def test_a_policy_takes_and_gives_gymnasiums_own_types():
    policy = tui_rl.run("q-learning", env="Blackjack-v1", episodes=3000, alpha=0.1).policy()
    env = gymnasium.make("Blackjack-v1")
    assert env.action_space.contains(policy(env.reset(seed=0)[0]))
    assert [policy((20, dealer, 0)) for dealer in range(2, 11)].count(0) >= 8  # it sticks on 20


@pytest.mark.parametrize(
    ("algorithm", "env", "message"),
    [
        ("ppo", "CartPol-v1", "Did you mean: `CartPole`"),
        ("ppo", "CartPole-v9", "v1"),
        ("ppo", "CartPole", "v1"),
        ("ppo", "LunarLander-v2", "LunarLander-v3"),
        ("ppo", "LunarLander-v3", r"gymnasium\[box2d\]"),
        ("ppo", "no_such_module:Env-v0", "No module named 'no_such_module'"),
        ("dqn", "MountainCarContinuous-v0", "needs a choice of discrete actions"),
    ],
)
def test_what_cannot_run_is_explained_before_launch(folder, monkeypatch, algorithm, env, message):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    with pytest.raises(tui_rl.InputError, match=message):
        tui_rl.run(algorithm, env=env)
    assert not list(folder.glob("*"))
