"""A time limit ends an episode, but not the task.

Each episode here starts in one of two states and stays in it for ever. The rich one pays 1 a step
and is worth 1/(1−γ); the poor one pays nothing. Treating the limit as an ending lowers the first
value. A return that leaks across it, or a reset learnt as a move, pulls the two together.
"""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from support.agents import label, settings_of, train
from gymnasium.envs.registration import EnvSpec

from tui_rl import agents, envs
from tui_rl.agents.base import Agent
from tui_rl.envs.cartpole import CartPole
from tui_rl.envs.table import TableEnvironment
from tui_rl.envs.task import Task
from tui_rl.maths.bellman import Transitions

GAMMA, LIMIT = 0.9, 5
VALUES = [0, 1 / (1 - GAMMA)]
PPO = {"n_envs": 4, "rollout": 8, "epochs": 2, "lr": 0.005, "hidden": "16"}


class PoorOrRich(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        return self.state, self.state, False, False, {}


def poor_or_rich(actions):
    state = np.arange(2).repeat(actions).reshape(2, actions, 1)
    table = Transitions(np.ones(state.shape), state, state * 1.0, state < 0, np.full(2, 0.5))
    return Task(np.zeros(2), np.ones(2), LIMIT, actions, states=2, transitions=table)


def learnt_values(algorithm, env=TableEnvironment, episodes=6000, **changes):
    kind, settings = agents.find(algorithm), settings_of(algorithm, gamma=GAMMA, **changes)
    task = poor_or_rich(1 if kind.predicts else 2)
    trainer, update = train(kind, settings, task, env, episodes=episodes)
    assert set(update.rows[:, 2]) == {LIMIT}
    assert set(update.rows[:, 3]) == {0, LIMIT}
    states = np.float32([[[0]], [[1]]] if kind.tabular else [[[1, 0]], [[0, 1]]])
    return [trainer.trial.agent.state_values(state)[0] for state in states]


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
    spec = EnvSpec("PoorOrRich-v0", PoorOrRich, max_episode_steps=LIMIT)
    assert learnt_values("ppo", spec, 3000, **PPO) == pytest.approx(VALUES, abs=0.2)


def test_without_bootstrapping_the_value_is_that_of_the_steps_left():
    returns = [sum(GAMMA**k for k in range(left)) for left in range(1, LIMIT + 1)]
    assert learnt_values("a2c", bootstrap=False) == pytest.approx([0, np.mean(returns)], abs=0.1)


class Witness(Agent):
    """Keeps all that the loop shows it, env by env."""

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


@pytest.mark.parametrize("env", [CartPole, gymnasium.spec("CartPole-v1")], ids=["own", "gymnasium"])
def test_agents_are_shown_real_moves_and_never_a_reset(env):
    limit, physics = 15, gymnasium.make("CartPole-v1").unwrapped
    task = envs.describe("CartPole-v1", {"max_episode_steps": limit})
    settings = {"n_envs": 3, "env.max_episode_steps": limit}
    trainer, _ = train(Witness, settings, task, env, steps=1500)

    endings = set()
    for seen in trainer.trial.agent.seen:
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
