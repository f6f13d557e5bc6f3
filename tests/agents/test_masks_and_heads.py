"""Masks, and a head for each entry of an action, against torch's autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.agents import CHOICES, Driver, Move, Twin, assert_reports
from torch.distributions import Categorical

from tui_rl.agents.parts import best_action, random_action
from tui_rl.envs import Discrete
from tui_rl.maths.random import Random

MASKED = replace(CHOICES, action_space=Discrete(5), masked=True)
HEADS = replace(CHOICES, action_space=Discrete(24), heads=(2, 4, 3), masked=True)
SMALL = {"hidden": "8", "activation": "relu"}


def random_masks(rng, sizes, count):
    """Each head keeps at least one value."""
    forbidden = [rng.random((count, size)) < 0.5 for size in sizes]
    for head in forbidden:
        head[np.arange(count), rng.integers(head.shape[1], size=count)] = False
    return np.hstack(forbidden)


def play(driver, rng, sizes, length, ends=True):
    """The agent's own actions, under masks that change at every step."""
    observations = rng.normal(size=(length + 1, 5)).astype(np.float32)
    forbidden, step = random_masks(rng, sizes, length + 1), driver.step
    rewards, actions = rng.normal(size=length).astype(np.float32), []
    for t in range(length):
        step.forbidden[:] = forbidden[t]
        actions.append(driver.act(observations[t])[0])
        step.was_forbidden[:], step.forbidden[:] = forbidden[t], forbidden[t + 1]
        is_last = ends and t == length - 1
        driver.feed(Move(observations[t], actions[-1], rewards[t], observations[t + 1], is_last))
    taken = np.array(actions, int) + np.cumsum([0, *sizes[:-1]])
    assert not np.take_along_axis(forbidden[:-1], taken, 1).any()
    tensors = (observations.astype(float), forbidden, np.array(actions, int), rewards.astype(float))
    return map(torch.tensor, tensors)


def log_prob_and_entropy(outputs, forbidden, actions, sizes):
    logits = outputs.masked_fill(forbidden, -torch.inf).split(sizes, dim=1)
    heads = [Categorical(logits=head) for head in logits]
    log_prob = sum(head.log_prob(actions[:, k]) for k, head in enumerate(heads))
    return log_prob, sum(head.entropy() for head in heads)


@pytest.mark.parametrize("task", [MASKED, HEADS], ids=["one head", "three heads"])
def test_reinforce_follows_autograd(task):
    sizes, rng = task.heads or (5,), np.random.default_rng(0)
    driver = Driver("reinforce", task, standardise=False, gamma=1, entropy=0.3, **SMALL)
    twin = Twin(driver.agent.actor.network)
    for _ in range(3):
        observations, forbidden, actions, rewards = play(driver, rng, sizes, 9)
        log_prob, entropy = log_prob_and_entropy(
            twin(observations[:-1]), forbidden[:-1], actions, sizes
        )
        loss = -(log_prob * rewards.flip(0).cumsum(0).flip(0)).sum() - 0.3 * entropy.sum()
        norm = twin.descend(loss, driver.settings.lr)
        assert_reports(driver.agent, policy_loss=loss, entropy=entropy.mean(), grad_norm=norm)
        twin.assert_same_weights()


def test_ppo_weighs_each_row_by_its_own_mask():
    settings = {"n_envs": 1, "rollout": 12, "batch_size": 12, "epochs": 1, "normalise": False}
    driver = Driver("ppo", HEADS, entropy=0.3, max_grad_norm=None, **settings | SMALL)
    twin, rollout = Twin(driver.agent.actor.network), driver.agent.rollout
    observations, forbidden, actions, _ = play(driver, np.random.default_rng(1), HEADS.heads, 12)
    log_prob, entropy = log_prob_and_entropy(
        twin(observations[:-1]), forbidden[:-1], actions, HEADS.heads
    )
    np.testing.assert_allclose(rollout.log_probs, log_prob.detach(), atol=1e-5)
    advantages = torch.tensor(rollout.advantages)
    advantages = (advantages - advantages.mean()) / advantages.std()
    loss = -((log_prob - log_prob.detach()).exp() * advantages + 0.3 * entropy).mean()
    norm = twin.descend(loss, driver.settings.lr)
    assert_reports(driver.agent, entropy=entropy.mean(), grad_norm=norm)
    twin.assert_same_weights()


def best_allowed(twin, observations, forbidden):
    return twin(observations).masked_fill(forbidden, -torch.inf).max(dim=1).values.detach()


def test_dqn_takes_its_maximum_over_what_is_allowed():
    driver = Driver("dqn", MASKED, learning_starts=20, lr=0, gamma=0.9, reward_scale=1, **SMALL)
    agent, rng = driver.agent, np.random.default_rng(2)
    observations, forbidden, _, rewards = play(driver, rng, (5,), 40, ends=False)
    targets = rewards + 0.9 * best_allowed(Twin(agent.q.network), observations[1:], forbidden[1:])
    batch = agent.replay._batch
    np.testing.assert_allclose(batch.targets, targets[batch.rows], atol=1e-5)


def test_pqn_takes_its_maximum_over_what_is_allowed():
    settings = {"n_envs": 1, "rollout": 20, "lambda_": 0, "layer_norm": False, "reward_scale": 1}
    driver = Driver("pqn", MASKED, lr=0, gamma=0.9, **settings | SMALL)
    agent, rng = driver.agent, np.random.default_rng(3)
    observations, forbidden, _, rewards = play(driver, rng, (5,), 20, ends=False)
    targets = rewards + 0.9 * best_allowed(Twin(agent.q.network), observations[1:], forbidden[1:])
    np.testing.assert_allclose(agent.rollout.returns, targets, atol=1e-5)


def test_choices_among_the_allowed_are_even_and_the_best():
    forbidden, rng = np.array([True, False, True, True, False, False]), Random()
    counts = np.bincount([random_action(6, forbidden, rng) for _ in range(3000)])
    assert counts == pytest.approx(1000 * ~forbidden, rel=0.1)
    assert best_action(np.array([9.0, -3, 9, 9, -2, -4]), forbidden) == 4
