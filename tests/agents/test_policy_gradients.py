"""Whole updates of reinforce, a2c, ppo and pqn, against autograd on the stated losses."""

import math

import numpy as np
import pytest
import torch
from support.agents import (
    CHOICES,
    HIGH,
    LOW,
    TORQUES,
    Driver,
    Move,
    RunningScaler,
    Twin,
    as_tensors,
    assert_reports,
    label,
    mixed_episodes,
    random_episode,
)
from torch.distributions import Categorical, Normal

CENTRE, REACH = torch.tensor((HIGH + LOW) / 2), torch.tensor((HIGH - LOW) / 2)


def assess(task, outputs, actions):
    """log π(a|s) and the entropy. Continuous actions are measured with the bounds at ±1."""
    if task.actions:
        policy = Categorical(logits=outputs)
        return policy.log_prob(actions[:, 0].long()), policy.entropy()
    mean, log_std = outputs.chunk(2, dim=1)
    policy = Normal(mean, log_std.clamp(-10, 2).exp())
    return policy.log_prob((actions - CENTRE) / REACH).sum(1), policy.entropy().sum(1)


def n_step_targets(rewards, values, gamma, n, goes_on):
    """`values` has one more entry than `rewards`: the last observation's."""
    steps, targets = len(rewards), []
    for t in range(steps):
        end = steps if n == "mc" else min(t + n, steps)
        paid = sum(gamma ** (k - t) * rewards[k] for k in range(t, end))
        targets.append(paid + (gamma ** (end - t) * values[end] if end < steps or goes_on else 0))
    return torch.stack(targets).detach()


def standardised(values):
    return (values - values.mean()) / values.std() if len(values.unique()) > 1 else values


def improve_and_compare(driver, task, actor, episode, weights):
    logs, entropies = assess(task, actor(episode.observation), episode.action)
    loss = -(logs * weights).sum() - driver.settings.entropy * entropies.sum()
    norm = actor.descend(loss, driver.settings.lr)
    assert_reports(driver.agent, policy_loss=loss, entropy=entropies.mean(), grad_norm=norm)
    actor.assert_same_weights()


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        (CHOICES, {}),
        (CHOICES, {"standardise": False, "gamma": 0.8}),
        (CHOICES, {"entropy": 0.3, "activation": "tanh"}),
        (CHOICES, {"entropy": 0.3, "backend": "torch"}),
        (TORQUES, {"entropy": 0.3, "backend": "torch"}),
    ],
    ids=label,
)
def test_reinforce_agrees_with_autograd(task, changes):
    driver = Driver("reinforce", task, **changes)
    settings = driver.settings
    actor = Twin(driver.agent.actor.network, settings.activation)
    for moves in mixed_episodes(np.random.default_rng(0), task):
        driver.feed(*moves)
        episode = as_tensors(moves)
        returns = n_step_targets(episode.reward, None, settings.gamma, "mc", goes_on=False)
        weights = standardised(returns) if settings.standardise else returns
        improve_and_compare(driver, task, actor, episode, weights)


def test_reinforce_uses_returns_with_no_spread_as_they_are():
    driver = Driver("reinforce", CHOICES, gamma=0)
    actor = Twin(driver.agent.actor.network)
    moves = random_episode(np.random.default_rng(0), CHOICES, 7, terminated=True)
    moves = [move._replace(reward=0.1) for move in moves]  # their mean is not exactly 0.1
    driver.feed(*moves)
    improve_and_compare(driver, CHOICES, actor, as_tensors(moves), 0.1)


def lowest(critics, observations):
    return torch.cat([critic(observations) for critic in critics], dim=1).amin(1).detach()


EVERYTHING = {"n_steps": 3, "twin": True, "tau": 0.2, "terminal_reward": -1, "entropy": 0.1}


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        *(
            (CHOICES, {"n_steps": n} | extra)
            for n in (1, 5, "mc")
            for extra in ({}, {"bootstrap": False}, {"twin": True}, {"tau": 0.2})
        ),
        (CHOICES, {"n_steps": 7}),  # exactly one episode's length
        (CHOICES, {"n_steps": 1, "tau": 0}),
        (CHOICES, {"n_steps": 2, "gamma": 0}),
        (CHOICES, {"n_steps": 2, "gamma": 1}),
        (CHOICES, {"terminal_reward": 0}),
        (CHOICES, {"terminal_reward": -1, "reward_scale": 0.1}),
        (CHOICES, {"terminal_reward": -1, "bootstrap": False}),
        (CHOICES, {"entropy": 0.5, "activation": "tanh"}),
        (CHOICES, EVERYTHING),
        (TORQUES, EVERYTHING),
        (CHOICES, {"n_steps": 1, "backend": "torch"}),
        (CHOICES, EVERYTHING | {"backend": "torch"}),
        (TORQUES, EVERYTHING | {"backend": "torch"}),
    ],
    ids=label,
)
def test_a2c_agrees_with_autograd(task, changes):
    driver = Driver("a2c", task, **{"lr": 0.01, "gamma": 0.9, "reward_scale": 1} | changes)
    agent, settings = driver.agent, driver.settings
    actor = Twin(agent.actor.network, settings.activation)
    critics = [Twin(network, settings.activation) for network in agent.critic.networks]
    copies = [Twin(network, settings.activation) for network in agent.critic.networks]
    assert len(critics) == 1 + settings.twin

    for moves in mixed_episodes(np.random.default_rng(0), task) * 2:
        driver.feed(*moves)
        episode, terminated = as_tensors(moves), moves[-1].terminated
        states, rewards = torch.cat([episode.observation, episode.reached[-1:]]), episode.reward
        if terminated and settings.terminal_reward is not None:
            rewards[-1] = settings.terminal_reward
        rewards = settings.reward_scale * rewards
        goes_on, gamma, n = settings.bootstrap and not terminated, settings.gamma, settings.n_steps

        values = lowest(critics, states)
        errors = values[:-1] - n_step_targets(rewards, values, gamma, "mc", goes_on)
        targets = n_step_targets(rewards, lowest(copies, states), gamma, n, goes_on)
        losses = [(critic(states[:-1])[:, 0] - targets).square().mean() for critic in critics]
        for critic, copy, loss in zip(critics, copies, losses, strict=True):
            critic.descend(loss, settings.lr)
            critic.assert_same_weights()
            copy.follow(critic, settings.tau)
        assert_reports(
            agent, rms_error=errors.square().mean().sqrt(), value_loss=sum(losses) / len(losses)
        )

        values = lowest(critics, states)
        advantages = n_step_targets(rewards, values, gamma, n, goes_on) - values[:-1]
        improve_and_compare(driver, task, actor, episode, advantages)


def test_twin_critics_start_apart():
    first, second = Driver("a2c", CHOICES, twin=True).agent.critic.networks
    assert not np.any(first.model.state_dict()["0.weight"] == second.model.state_dict()["0.weight"])


def drawn_actions(task):
    """Many actions in one state, the greedy action there, and the actor's outputs."""
    driver, observation = Driver("a2c", task, seed=1), np.float32([9, -6, 3, 0, 12])
    drawn = np.concatenate([driver.act(observation) for _ in range(10_000)])
    driver.step.greedy = True
    outputs = Twin(driver.agent.actor.network)(torch.tensor(observation).double())
    return drawn, driver.act(observation)[0], outputs.detach()


def test_discrete_actions_are_drawn_from_the_softmax():
    drawn, greedy, logits = drawn_actions(CHOICES)
    shares = np.bincount(drawn[:, 0].astype(int)) / len(drawn)
    np.testing.assert_allclose(shares, logits.softmax(0), atol=0.015)
    assert np.ptp(shares) > 0.1
    assert greedy[0] == logits.argmax().item()


def test_continuous_actions_are_drawn_from_the_normal_stretched_over_the_bounds():
    drawn, greedy, outputs = drawn_actions(TORQUES)
    mean, std = (CENTRE + REACH * outputs[:2]).numpy(), (REACH * outputs[2:].exp()).numpy()
    noise = (drawn - mean) / std
    quantiles = np.quantile(noise, [0.0228, 0.1587, 0.5, 0.8413, 0.9772], axis=0)
    np.testing.assert_allclose(quantiles.T, [[-2, -1, 0, 1, 2]] * 2, atol=0.08)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.04
    np.testing.assert_allclose(greedy, mean, rtol=1e-5)


def parallel_moves(task, envs):
    """Moves of several envs at once, whose episodes end at different times and in every way."""
    rng, streams = np.random.default_rng(0), []
    for env in range(envs):
        episodes = mixed_episodes(rng, task)
        streams.append([move for moves in episodes[env:] + episodes[:env] for move in moves])
    at_once = zip(*streams, strict=True)
    return [Move(*map(np.array, zip(*moves, strict=True))) for moves in at_once]


def advantage_estimates(errors, ended, decay):
    """Σ decay^k·δ_{t+k}, up to the end of the episode or of the rollout. Axes are time and env."""
    advantages = torch.zeros_like(errors)
    for t, env in np.ndindex(errors.shape):
        for k in range(t, len(errors)):
            advantages[t, env] += decay ** (k - t) * errors[k, env]
            if ended[k, env]:
                break
    return advantages


def scheduled(settings, steps):
    done = min(steps / settings.schedule_steps, 1)
    left = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
    return settings.schedule_end + (1 - settings.schedule_end) * left[settings.schedule]


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        (CHOICES, {}),
        (CHOICES, {"n_envs": 1, "batch_size": 64}),
        (CHOICES, {"batch_size": 5, "epochs": 2}),  # the last batch of each epoch has one row
        (CHOICES, {"n_envs": 4, "batch_size": 3, "epochs": 1, "normalise": True}),
        (CHOICES, {"entropy": 0.2, "gae_lambda": 0, "max_grad_norm": None, "activation": "relu"}),
        (CHOICES, {"gae_lambda": 1, "reward_scale": 0.1, "normalise": True}),
        (CHOICES, {"schedule": "linear"}),
        (CHOICES, {"schedule": "cosine"}),
        (TORQUES, {"entropy": 0.2, "normalise": True}),
        (CHOICES, {"entropy": 0.2, "normalise": True, "backend": "torch"}),
        (TORQUES, {"batch_size": 5, "epochs": 2, "backend": "torch"}),
        (TORQUES, {"log_std": -1, "entropy": 0.2, "orthogonal": True, "normalise_reward": True}),
    ],
    ids=label,
)
def test_ppo_agrees_with_autograd(task, changes):
    usual = {"n_envs": 3, "rollout": 7, "batch_size": 8, "epochs": 3, "hidden": "17x9"}
    usual |= {"lr": 0.01, "gamma": 0.9, "gae_lambda": 0.8, "clip": 0.05, "normalise": False}
    usual |= {"reward_scale": 1, "schedule_steps": 70}
    driver = Driver("ppo", task, **usual | changes)
    agent, settings = driver.agent, driver.settings
    actor = Twin(agent.actor.network, settings.activation)
    critic = Twin(agent.critic.networks[0], settings.activation)
    scale, moves = RunningScaler(settings.normalise), parallel_moves(task, settings.n_envs)
    log_std = torch.full((2,), 0.0 if settings.log_std == "state" else -1.0, requires_grad=True)
    log_std_adam, sums, running_sum = (
        torch.optim.Adam([log_std], settings.lr),
        RunningScaler(True),
        0,
    )

    def outputs(x):
        is_whole = settings.log_std == "state"
        return actor(x) if is_whole else torch.cat([actor(x), log_std.expand(len(x), -1)], 1)

    order, clipped_rows = np.zeros(settings.n_envs * settings.rollout, np.int64), 0

    for first in range(0, 28, settings.rollout):
        seen = []
        for move in moves[first : first + settings.rollout]:
            move = move._replace(action=driver.act(move.observation))  # it notes their chances
            draws = driver.coming_draws()
            driver.feed(move)
            seen.append(move._replace(observation=scale(move.observation)))
            scale.include(move.reached)
            sums.include((running_sum := settings.gamma * running_sum + move.reward)[:, None])
            running_sum = running_sum * ~(move.terminated | move.truncated)
        rollout = as_tensors(seen)
        if settings.normalise_reward:
            rollout = rollout._replace(reward=rollout.reward / np.std(sums.seen))
        ended = rollout.terminated | rollout.truncated
        reached = torch.tensor(scale(rollout.reached.numpy()))
        reached[:-1] = torch.where(ended[:-1, :, None], reached[:-1], rollout.observation[1:])
        observations, actions = rollout.observation.flatten(0, 1), rollout.action.flatten(0, 1)
        with torch.no_grad():
            values = critic(rollout.observation)[..., 0]
            following = critic(reached)[..., 0] * ~rollout.terminated
            old_logs, _ = assess(task, outputs(observations), actions)
        errors = settings.reward_scale * rollout.reward + settings.gamma * following - values
        advantages = advantage_estimates(errors, ended, settings.gamma * settings.gae_lambda)
        advantages, targets = advantages.flatten(), (advantages + values).flatten()

        lr = settings.lr * scheduled(settings, driver.step.count)
        for _ in range(settings.epochs):
            draws.permute(order)
            for rows in torch.tensor(order).split(settings.batch_size):
                logs, entropies = assess(task, outputs(observations[rows]), actions[rows])
                ratio, weights = (logs - old_logs[rows]).exp(), standardised(advantages[rows])
                held = ratio.clamp(1 - settings.clip, 1 + settings.clip) * weights
                clipped_rows += (held < ratio * weights).sum()
                objective = torch.minimum(ratio * weights, held).mean()
                policy_loss = -objective - settings.entropy * entropies.mean()
                if settings.log_std != "state":
                    (log_std.grad,) = torch.autograd.grad(policy_loss, log_std, retain_graph=True)
                norm = actor.descend(policy_loss, lr, settings.max_grad_norm)
                log_std_adam.step()
                value_loss = (critic(observations[rows])[:, 0] - targets[rows]).square().mean()
                critic.descend(value_loss, lr, settings.max_grad_norm)

        assert_reports(
            agent,
            rms_error=advantage_estimates(errors, ended, settings.gamma).square().mean().sqrt(),
            policy_loss=policy_loss,
            value_loss=value_loss,
            entropy=entropies.mean(),
            grad_norm=norm,
        )
        actor.assert_same_weights()
        critic.assert_same_weights()
    assert clipped_rows > 0


@pytest.mark.parametrize("lambda_", [0, 0.65, 1])
def test_pqn_agrees_with_autograd(lambda_):
    sizes = {"n_envs": 3, "rollout": 7, "batch_size": 8, "epochs": 2, "hidden": "17x9"}
    driver = Driver(
        "pqn",
        CHOICES,
        **sizes,
        lr=0.01,
        gamma=0.9,
        lambda_=lambda_,
        layer_norm=False,
        reward_scale=1,
    )
    q, moves, order = Twin(driver.agent.q.network), parallel_moves(CHOICES, 3), np.zeros(21, int)
    for first in range(0, 28, 7):
        seen = []
        for move in moves[first : first + 7]:
            seen.append(move._replace(action=driver.act(move.observation)))
            draws = driver.coming_draws()
            driver.feed(seen[-1])
        rollout = as_tensors(seen)
        following = (q(rollout.reached).amax(-1) * ~rollout.terminated).detach()
        errors = rollout.reward + 0.9 * following - (values := q(rollout.observation).amax(-1))
        ended = rollout.terminated | rollout.truncated
        # A λ-return is the value plus the sum of the TD errors, each weighted by (γλ)^k.
        targets = (values + advantage_estimates(errors, ended, 0.9 * lambda_)).detach().flatten()
        observations, actions = rollout.observation.flatten(0, 1), rollout.action.flatten(0, 1)
        for _ in range(2):
            draws.permute(order)
            for rows in torch.tensor(order).split(8):
                taken = q(observations[rows]).gather(1, actions[rows].long())[:, 0]
                norm = q.descend(loss := 0.5 * (taken - targets[rows]).square().mean(), 0.01, 10)
        assert_reports(driver.agent, value_loss=loss, grad_norm=norm)
        q.assert_same_weights()
