"""A time limit ends an episode, but not the task.

Each episode here starts in one of two states and stays in it for ever. The rich one pays 1 a step
and is worth 1/(1−γ); the poor one pays nothing. Treating the limit as an ending lowers the first
value. A return that leaks across it, or a reset learnt as a move, pulls the two together.
"""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from support.agents import label, train

from tui_rl import Agent, Count, Discrete, Environment
from tui_rl.agents import catalogue
from tui_rl.agents.prediction.base import Predictor
from tui_rl.envs import lookup
from tui_rl.envs.base import task_of
from tui_rl.maths.bellman import Transitions

GAMMA, LIMIT = 0.9, 5
VALUES = [0, 1 / (1 - GAMMA)]
PPO = {"n_envs": 4, "rollout": 8, "epochs": 2, "lr": 0.005, "hidden": "16"}


class PoorOrRich(Environment):
    settings = (Count("actions", 2, "How many actions there are. They all do the same."),)
    observation_space, time_limit = Discrete(2), LIMIT

    def __init__(self, settings):
        self.action_space, self.state = Discrete(settings.actions), 0

    def reset(self):
        self.state = self.rng.below(2)
        return self.state

    def step(self, action):
        return self.state, float(self.state), False

    def transitions(self):
        state = np.arange(2).repeat(self.action_space.n).reshape(2, -1, 1)
        return Transitions(np.ones(state.shape), state, state * 1.0, state < 0, np.full(2, 0.5))


class GymnasiumPoorOrRich(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        return self.state, self.state, False, False, {}


def learnt_values(algorithm, spec=None, episodes=6000, **changes):
    predicts = issubclass(catalogue.find(algorithm), Predictor)
    arguments = {"actions": 1 if predicts else 2}
    task = task_of(PoorOrRich.made_with(arguments))
    env = (
        lookup.EnvRecipe(spec, {}, task) if spec else lookup.EnvRecipe(PoorOrRich, arguments, task)
    )
    trained = train(algorithm, env, episodes=episodes, gamma=GAMMA, **changes)
    assert set(trained.episodes["length"]) == {LIMIT}
    assert set(trained.episodes["reward"]) == {0, LIMIT}
    return trained.agent.state_values(np.float32([[0], [1]]))


@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        ("a2c", {"n_steps": 1}),
        ("a2c", {"n_steps": 3, "twin": True, "tau": 0.2}),
        ("a2c", {"n_steps": "mc"}),
        ("a2c", {"n_steps": "mc", "terminal_reward": -100}),
        ("ppo", PPO),
        ("ppo", PPO | {"gae_lambda": 0, "normalise": False}),
        ("ppo", PPO | {"gae_lambda": 1, "rollout": LIMIT, "reward_scale": 0.1}),
        ("dqn", {"hidden": "16", "batch_size": 8, "target_every": 50}),
        ("q-learning", {}),
        ("sarsa-lambda", {"trace": "accumulating", "alpha": 0.1}),
        ("sarsa-lambda", {"trace": "replacing"}),
        ("sarsa-lambda", {"trace": "true-online"}),
        ("td-lambda", {}),
        ("true-online-td-lambda", {}),
        ("offline-lambda", {}),
        ("n-step-td", {"n_steps": 2}),
        ("n-step-td", {"n_steps": "mc"}),
    ],
    ids=label,
)
def test_an_endless_task_is_worth_one_over_one_minus_gamma(algorithm, changes):
    assert learnt_values(algorithm, **changes) == pytest.approx(VALUES, abs=0.2)


def test_so_it_is_through_gymnasium_with_several_envs():
    spec = EnvSpec("PoorOrRich-v0", GymnasiumPoorOrRich, max_episode_steps=LIMIT)
    assert learnt_values("ppo", spec, 3000, **PPO) == pytest.approx(VALUES, abs=0.2)


def test_without_bootstrapping_the_value_is_that_of_the_steps_left():
    returns = [sum(GAMMA**k for k in range(left)) for left in range(1, LIMIT + 1)]
    assert learnt_values("a2c", bootstrap=False) == pytest.approx([0, np.mean(returns)], abs=0.1)


class Witness(Agent):
    """Keeps all that the loop shows it, env by env."""

    settings = (Count("n_envs", 3, "Copies of the env."),)

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.seen = [[] for _ in range(settings.n_envs)]
        self.coin = np.random.default_rng(seed)

    def act(self, step):
        step.actions[:, 0] = self.coin.integers(2, size=len(step.actions))

    def observe(self, step):
        fields = ("observations", "actions", "next_observations", "terminated", "truncated")
        for env, seen in enumerate(self.seen):
            seen.append([getattr(step, field)[env].copy() for field in fields])
            assert step.ended[env] == (step.terminated[env] or step.truncated[env])


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnasium:CartPole-v1"])
def test_agents_are_shown_real_moves_and_never_a_reset(env):
    limit, physics = 15, gymnasium.make("CartPole-v1").unwrapped
    trained = train(Witness, lookup.recipe(env, {"max_episode_steps": limit}), steps=1500)

    endings = set()
    for seen in trained.agent.seen:
        elapsed = 0
        for (observation, action, reached, terminated, truncated), following in pairwise(seen):
            physics.reset(seed=0)
            physics.state, elapsed = observation.astype(float), elapsed + 1
            expected, _, fallen, _, _ = physics.step(int(action[0]))
            np.testing.assert_allclose(reached, expected, atol=1e-5)
            assert (terminated, truncated) == (fallen, elapsed == limit)
            if terminated or truncated:
                assert np.abs(following[0]).max() <= 0.05  # where episodes start
                endings.add((terminated, truncated))
                elapsed = 0
            else:
                np.testing.assert_array_equal(following[0], reached)
    assert endings == {(True, False), (False, True), (True, True)}
