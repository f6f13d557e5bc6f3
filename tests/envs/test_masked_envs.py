"""Envs that forbid actions, or whose actions have several entries."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support.training import job_of, load_exported, rows_after_a_stop, rows_of

import tui_rl
from tui_rl.envs import lookup
from tui_rl.envs.gym.masks import forbidden_by
from tui_rl.errors import InputError, TrialError
from tui_rl.experiment import Experiment

SMALL = {
    "ppo": {"n_envs": 3, "rollout": 16, "batch_size": 16},
    "pqn": {"n_envs": 3, "rollout": 16, "batch_size": 16},
    "dqn": {"learning_starts": 50, "batch_size": 8},
}


class Strict(gymnasium.Env):
    """In state s only actions s and s + 1 exist. The second pays."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(6)

    def __init__(self, in_info=True):
        self.in_info = in_info
        if not in_info:
            self.action_masks = lambda: self.mask().tolist()

    def mask(self):
        return np.isin(np.arange(6), [self.state, self.state + 1])

    def observe(self):
        self.state = int(self.np_random.integers(5))
        return self.state, {"action_mask": self.mask().astype(np.int8)} if self.in_info else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe()

    def step(self, action):
        assert self.mask()[action]
        reward, self.steps = float(action > self.state), self.steps + 1
        state, info = self.observe()
        return state, reward, self.steps == 4, False, info


@pytest.mark.parametrize("in_info", [True, False])
@pytest.mark.parametrize(
    "algorithm", ["a2c", "reinforce", "ppo", "dqn", "pqn", "q-learning", "sarsa-lambda"]
)
def test_no_agent_takes_a_forbidden_action_even_after_a_stop(algorithm, in_info):
    settings = SMALL.get(algorithm, {}) | {"env.in_info": in_info}
    experiment = Experiment.of(algorithm, settings, env=Strict, episodes=40)
    rows, went_on = rows_after_a_stop(experiment, 22)
    assert went_on
    np.testing.assert_array_equal(rows, rows_of(experiment))


def test_masks_hold_in_evaluations_and_in_the_policy():
    run = tui_rl.run("q-learning", env=Strict, episodes=200, evaluate_every=100, gamma=0, jobs=1)
    assert run.record.header.error is None
    assert run.evaluate(5).greedy.mean() == 4
    policy = run.policy()
    assert policy(2, action_mask=[1, 1, 1, 1, 1, 1]) == 3
    assert policy(2, action_mask=[0, 0, 1, 0, 0, 0]) == 2


def test_masks_can_be_ignored():
    with pytest.raises(TrialError, match="AssertionError"):
        rows_of(Experiment.of("q-learning", {"env.obey_mask": False}, env=Strict, episodes=40))


def test_taxi_is_masked_only_through_gymnasium():
    (name,) = (key for key in lookup.built_in() if key.startswith("Taxi"))
    assert not lookup.recipe(name, {}).task.masked
    rows = rows_of(Experiment.of("q-learning", {"env.obey_mask": True}, env=name, episodes=3))
    assert (rows[:, 3] >= -rows[:, 2]).all()  # no fine for a wrong pick-up or drop-off


class Lock(gymnasium.Env):
    """Each entry that equals the one shown pays."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, entries=20, binary=False):
        start = [-1] * entries
        many = spaces.MultiDiscrete([3] * entries, start=start)
        self.action_space = spaces.MultiBinary(entries) if binary else many

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(2, size=1).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        return self.shown, float((action == self.shown).mean()), True, False, {}


def test_heads_learn_billions_of_combinations(tmp_path):
    run = tui_rl.run("ppo", env=Lock, steps=6000, lr=0.01, n_envs=4, rollout=64, jobs=1)
    assert run.record.configs[0].series("reward")[-200:].mean() > 0.9
    assert (run.policy()(np.ones(1, "f")) == 1).mean() >= 0.9
    run.export(tmp_path / "policy.pt")
    exported = load_exported(tmp_path / "policy.pt")
    assert (exported["kind"], exported["heads"]) == ("multi-categorical", [3] * 20)


def test_other_agents_number_the_combinations():
    def task(algorithm, **settings):
        return job_of(Experiment.of(algorithm, settings, env=Lock, episodes=1)).task

    few = {"env.entries": 3, "env.binary": True}
    assert (task("a2c", **few).actions, task("a2c", **few).action_size) == (0, 3)
    assert task("dqn", **few).actions == task("a2c", action_heads=False, **few).actions == 8
    with pytest.raises(
        InputError, match=r"at most 4,096 discrete actions.*Try a2c, ppo, reinforce"
    ):
        task("dqn")


def test_a_mask_for_each_head_is_one_for_their_combinations():
    space = spaces.MultiDiscrete([3, 3])
    task = lookup.recipe(tui_rl.user_code.reference(Lock), {"entries": 2}).task
    for mask in ([1, 0, 1, 0, 1, 0], (np.array([1, 0, 1]), np.array([0, 1, 0]))):
        assert np.flatnonzero(~forbidden_by(mask, space, task)).tolist() == [1, 7]
        assert np.flatnonzero(~forbidden_by(mask, space, task.by_head)).tolist() == [0, 2, 4]
    assert forbidden_by([1, 1, 1, 0, 0, 0], space, task, is_last=True) is False
    for mask, cause in (([1, 1, 1, 0, 0, 0], "allows nothing"), ([1, 1], "flags"), ("a", "flags")):
        with pytest.raises(TrialError, match=cause):
            forbidden_by(mask, space, task)
