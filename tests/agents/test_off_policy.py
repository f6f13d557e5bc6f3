"""Whole updates of dqn, sac and td3, against autograd on the losses in their papers."""

import math
from itertools import chain

import numpy as np
import pytest
import torch
from support.agents import (
    CHOICES,
    HIGH,
    LOW,
    TORQUES,
    Driver,
    RunningScaler,
    Twin,
    as_tensors,
    assert_reports,
    label,
    mixed_episodes,
)
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.nn.functional import huber_loss, mse_loss

SMALL = {"hidden": "17x9", "batch_size": 6, "buffer_size": 20, "learning_starts": 4}
SMALL |= {"reward_scale": 1}


def replayed_batches(driver, task):
    """Feed the agent more moves than it can remember. After each, yield the batches it drew."""
    settings, draws, memory = driver.settings, driver.coming_draws(), {}

    def batches(count):
        for _ in range(count):
            yield as_tensors([memory[draws.below(len(memory))] for _ in range(settings.batch_size)])

    moves = chain(*mixed_episodes(np.random.default_rng(0), task))
    for steps, move in enumerate(moves, start=1):
        memory[(steps - 1) % settings.buffer_size] = move
        driver.feed(move)
        due = steps > settings.learning_starts and steps % settings.train_every == 0
        yield move, batches(settings.gradient_steps * due), draws


@pytest.mark.parametrize(
    "changes",
    [
        {"double": True},
        {"double": False},
        {"huber": False},
        {"reward_scale": 0.1},
        {"tau": 0.3, "target_every": 1, "activation": "tanh"},
        {"train_every": 3, "gradient_steps": 2, "max_grad_norm": 0.1},
        {"batch_size": 1, "learning_starts": 0, "max_grad_norm": None},
        {"normalise": True, "schedule": "linear", "schedule_steps": 30, "schedule_end": 0.2},
        {"double": True, "normalise": True, "backend": "torch"},
        {"double": False, "tau": 0.3, "batch_size": 1, "backend": "torch"},
    ],
    ids=label,
)
def test_dqn_agrees_with_autograd(changes):
    usual = SMALL | {"lr": 0.01, "gamma": 0.9, "target_every": 10}
    driver = Driver("dqn", CHOICES, **usual | changes)
    agent, settings, scale = driver.agent, driver.settings, RunningScaler("normalise" in changes)
    network, copy = (Twin(agent.q.network, settings.activation) for _ in range(2))

    for move, batches, _ in replayed_batches(driver, CHOICES):
        steps, reports = driver.step.count, {}
        lr = np.interp(steps, [0, 30], [0.01, 0.002]) if "schedule" in changes else 0.01
        scale.include(move.observation)
        for batch in batches:
            observations = torch.tensor(scale(batch.observation.numpy()))
            reached = torch.tensor(scale(batch.reached.numpy()))
            best = (network if settings.double else copy)(reached).argmax(1, keepdim=True)
            following = copy(reached).gather(1, best)[:, 0].detach()
            rewards = settings.reward_scale * batch.reward
            targets = rewards + settings.gamma * following * ~batch.terminated
            q = network(observations).gather(1, batch.action.long())[:, 0]
            loss = huber_loss(q, targets) if settings.huber else mse_loss(q, targets) / 2
            norm = network.descend(loss, lr, settings.max_grad_norm)
            reports = {"value_loss": loss, "grad_norm": norm}
        if steps % settings.target_every == 0:
            copy.follow(network, settings.tau)
        assert_reports(agent, **reports)
        network.assert_same_weights()


def test_dqn_acts_at_random_until_learning_starts():
    driver = Driver("dqn", CHOICES, epsilon=0, learning_starts=10)
    observation = np.ones(5)
    assert {driver.act(observation)[0, 0] for _ in range(50)} == {0, 1, 2}
    driver.step.count = 10
    best = Twin(driver.agent.q.network)(torch.tensor(observation)).argmax().item()
    assert {driver.act(observation)[0, 0] for _ in range(50)} == {best}


def squashed_sample(outputs, draws):
    """Actions between −1 and 1 that can be differentiated, and their log densities."""
    mean, log_std = outputs.chunk(2, dim=1)
    normal, squash = Normal(mean, log_std.clamp(-10, 2).exp()), TanhTransform(cache_size=1)
    noise = torch.tensor([[draws.normal() for _ in row] for row in mean], dtype=torch.double)
    actions = squash(normal.loc + normal.scale * noise)
    return actions, TransformedDistribution(normal, squash).log_prob(actions).sum(1)


def q_values(critics, observations, actions):
    return torch.cat([critic(torch.cat([observations, actions], 1)) for critic in critics], 1)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"temperature": 0.3, "activation": "tanh"},
        {"tau": 1, "train_every": 3, "gradient_steps": 2},
        {"batch_size": 1},
        {"reward_scale": 0.1},
        {"backend": "torch"},
        {"backend": "torch", "batch_size": 1, "tau": 1},
    ],
    ids=label,
)
def test_sac_agrees_with_autograd(changes):
    driver = Driver("sac", TORQUES, **SMALL | {"lr": 0.01, "gamma": 0.9, "tau": 0.1} | changes)
    agent, settings = driver.agent, driver.settings
    actor = Twin(agent.actor.network, settings.activation)
    critics = [Twin(network, settings.activation) for network in agent.critic.networks]
    copies = [Twin(network, settings.activation) for network in agent.critic.networks]
    tuned = settings.temperature == "auto"
    log_alpha = torch.tensor(0.0 if tuned else math.log(settings.temperature), requires_grad=True)
    tuner, target_entropy = torch.optim.Adam([log_alpha], settings.lr), -len(LOW)

    for _, batches, draws in replayed_batches(driver, TORQUES):
        reports = {}
        for batch in batches:
            alpha = log_alpha.exp().item()
            actions, logs = squashed_sample(actor(batch.reached), draws)
            following = q_values(copies, batch.reached, actions).amin(1) - alpha * logs
            rewards = settings.reward_scale * batch.reward
            targets = (rewards + settings.gamma * following * ~batch.terminated).detach()
            taken = torch.tensor(2 * (batch.action.numpy() - LOW) / (HIGH - LOW) - 1)
            errors = q_values(critics, batch.observation, taken) - targets[:, None]
            for critic, copy in zip(critics, copies, strict=True):
                estimates = q_values([critic], batch.observation, taken)[:, 0]
                critic.descend((estimates - targets).square().mean(), settings.lr)
                copy.follow(critic, settings.tau)

            actions, logs = squashed_sample(actor(batch.observation), draws)
            loss = (alpha * logs - q_values(critics, batch.observation, actions).amin(1)).mean()
            reports = {
                "value_loss": errors.square().mean(),
                "policy_loss": loss,
                "grad_norm": actor.descend(loss, settings.lr),
                "entropy": -logs.mean(),
                "entropy_weight": alpha,
            }
            if tuned:
                tuner.zero_grad()
                (-log_alpha * (logs.detach() + target_entropy)).mean().backward()
                tuner.step()
        assert_reports(agent, **reports)
        for network in (actor, *critics):
            network.assert_same_weights()


def test_sac_acts_uniformly_at_first_and_then_by_its_squashed_policy():
    driver, observation = Driver("sac", TORQUES, learning_starts=10), np.ones(5)
    drawn = np.concatenate([driver.act(observation) for _ in range(4000)])
    quartiles = np.quantile((drawn - LOW) / (HIGH - LOW), [0, 0.25, 0.5, 0.75, 1], axis=0)
    np.testing.assert_allclose(quartiles.T, [[0, 0.25, 0.5, 0.75, 1]] * 2, atol=0.03)

    driver.step.count = 10
    outputs = Twin(driver.agent.actor.network)(torch.tensor(observation)[None]).detach()
    sampled, _ = squashed_sample(outputs, driver.coming_draws())
    for driver.step.greedy, action in ((False, sampled), (True, outputs[:, :2].tanh())):
        expected = LOW + (HIGH - LOW) * (action.numpy() + 1) / 2
        np.testing.assert_allclose(driver.act(observation), expected, atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [{}, {"policy_delay": 1, "target_noise": 2, "activation": "tanh"}, {"backend": "torch"}],
    ids=label,
)
def test_td3_agrees_with_autograd(changes):
    driver = Driver("td3", TORQUES, **SMALL | {"lr": 0.01, "gamma": 0.9, "tau": 0.1} | changes)
    agent, settings, updates = driver.agent, driver.settings, 0
    actor, actor_copy = (Twin(agent.actor.network, settings.activation) for _ in range(2))
    critics = [Twin(network, settings.activation) for network in agent.critic.networks]
    copies = [Twin(network, settings.activation) for network in agent.critic.networks]

    for _, batches, draws in replayed_batches(driver, TORQUES):
        reports = {}
        for batch in batches:
            noise = torch.tensor([[draws.normal() for _ in LOW] for _ in batch.reward])
            noise = (settings.target_noise * noise).clamp(-0.5, 0.5)
            actions = (actor_copy(batch.reached).tanh() + noise).clamp(-1, 1)
            following = q_values(copies, batch.reached, actions).amin(1)
            targets = (batch.reward + settings.gamma * following * ~batch.terminated).detach()
            taken = torch.tensor(2 * (batch.action.numpy() - LOW) / (HIGH - LOW) - 1)
            losses = [
                (q_values([critic], batch.observation, taken)[:, 0] - targets).square().mean()
                for critic in critics
            ]
            for critic, loss in zip(critics, losses, strict=True):
                critic.descend(loss, settings.lr)
            reports, updates = {"value_loss": sum(losses) / 2}, updates + 1

            if updates % settings.policy_delay == 0:
                chosen = actor(batch.observation).tanh()
                loss = -q_values(critics[:1], batch.observation, chosen).mean()
                reports |= {"policy_loss": loss, "grad_norm": actor.descend(loss, settings.lr)}
                for copy, source in zip([actor_copy, *copies], [actor, *critics], strict=True):
                    copy.follow(source, settings.tau)
        assert_reports(agent, **reports)
        for network in (actor, *critics):
            network.assert_same_weights()
    assert updates > 20


@pytest.mark.parametrize("learning_starts", [0, 10**6])
def test_correlated_noise_keeps_its_spread(learning_starts):
    def actions(correlation):
        driver = Driver(
            "td3", TORQUES, noise_correlation=correlation, learning_starts=learning_starts
        )
        return np.array([driver.act(np.zeros(5))[0, 0] for _ in range(8000)])

    independent, correlated = actions(0), actions(0.8)
    assert correlated.std() == pytest.approx(independent.std(), rel=0.08)
    lagged = [np.corrcoef(found[1:], found[:-1])[0, 1] for found in (independent, correlated)]
    assert lagged == pytest.approx([0, 0.8], abs=0.04)
