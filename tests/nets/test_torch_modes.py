"""Dropout and batch statistics are for learning, whatever the number of rows."""

import math

import numpy as np
import pytest
import torch
from support.agents import CHOICES, Driver, random_episode
from torch import nn

SHIFT = 100.0


class Regularised(nn.Sequential):
    def __init__(self, inputs, outputs):
        layers = nn.Linear(inputs, 32), nn.BatchNorm1d(32), nn.Dropout(0.5), nn.Linear(32, outputs)
        super().__init__(*layers)


class Telltale(nn.Module):
    """Its outputs are 0, or `SHIFT` in training mode."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x):
        return self.bias.expand(len(x), -1) + SHIFT * self.training


def driver_with(module, algorithm, **changes):
    return Driver(algorithm, CHOICES, backend="torch", network=module, **changes)


def observations(rows):
    return np.random.default_rng(0).normal(size=(rows, 5)).astype(np.float32)


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_the_mode_follows_the_purpose(rows):
    network, x = driver_with(Telltale, "a2c").agent.actor.network, observations(rows)
    for _ in range(2):
        assert np.all(network.predict(x) == 0)
        assert np.all(network.forward(x) == SHIFT)


def test_ppo_acts_in_many_envs_with_no_dropout_and_no_batch_statistics():
    driver, x = driver_with(Regularised, "ppo", n_envs=8, normalise=False), observations(8)
    module = driver.agent.actor.network.model.module
    actions = torch.tensor(driver.act(x)).long()
    assert module[1].num_batches_tracked == 0
    expected = module.eval()(torch.tensor(x)).log_softmax(1).gather(1, actions)[:, 0]
    np.testing.assert_allclose(driver.agent.log_probs, expected.detach(), atol=1e-6)


def test_batch_norm_can_learn_from_a_single_row():
    network, x = driver_with(Regularised, "a2c").agent.actor.network, observations(1)
    before = network.predict(x).copy()
    network.forward(x)
    assert 0 < network.backward(x, np.ones((1, 3), np.float32), 0.01, math.inf) < math.inf
    assert np.all(network.predict(x) < before)


@pytest.mark.parametrize(
    ("algorithm", "changes", "loss"),
    [
        ("dqn", {"learning_starts": 0, "batch_size": 4}, SHIFT - 0.5),
        ("ppo", {"n_envs": 1, "rollout": 6}, SHIFT**2),
        ("a2c", {"n_steps": 1, "tau": 0.5}, SHIFT**2),
        ("a2c", {"n_steps": 1, "tau": 1}, SHIFT**2),
    ],
    ids=["dqn", "ppo", "a2c with a target network", "a2c"],
)
def test_targets_come_from_evaluation_mode(algorithm, changes, loss):
    """With no rewards every target is then 0, and every estimate that is learnt from is SHIFT."""
    driver = driver_with(Telltale, algorithm, lr=0, **changes)
    for move in random_episode(np.random.default_rng(0), CHOICES, 6, truncated=True):
        driver.feed(move._replace(action=driver.act(move.observation), reward=0.0))
    assert driver.agent.value_loss == pytest.approx(loss)
