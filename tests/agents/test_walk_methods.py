"""The four prediction methods, against recorded answers and the book's definitions."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support.agents import Driver, Move, task_of, train

from tui_rl.envs import lookup
from tui_rl.maths.bellman import exact_values
from tui_rl.runs.model import DIVERGED, FINISHED

REFERENCE = json.loads((Path(__file__).parents[1] / "data/random_walk_traces.json").read_text())
LAMBDA_METHODS = ["offline-lambda", "td-lambda", "true-online-td-lambda"]


def walk_task(states=19):
    return task_of("RandomWalk-v0", states=states)


def reward_for(position, states):
    return float(position == states + 1) - float(position == 0)


def some_walks(states, longest):
    """Walks that finish, from near either end, and then one that is cut off among their states."""
    rng, walks = np.random.default_rng(states), []
    for start in (3, states - 2, 4, states - 3):
        walk = []
        while not 30 < len(walk) <= longest:
            walk = [start]
            while 0 < walk[-1] <= states and len(walk) <= longest:
                walk.append(walk[-1] + int(rng.choice([-1, 1])))
        walks.append(walk)
    return [*walks, [3, 2, 1, 2, 3, 2, 3, 4, 3, 2, 1, 2], walks[0]]


def learnt(algorithm, walks, states=19, **settings):
    """The agent's value for every position, ends included, after these walks."""
    driver = Driver(algorithm, walk_task(states), **settings)
    for walk in walks:
        for t, (here, there) in enumerate(pairwise(walk), start=2):
            over = not 0 < there <= states
            cut = t == len(walk) and not over
            driver.feed(Move(here, 0, reward_for(there, states), there, over, cut))
    return driver.agent.state_values(np.arange(states + 2, dtype=np.float32)[:, None])


def one_step_td(walks, states, alpha, gamma):
    w = np.zeros(states + 2)
    for walk in walks:
        for here, there in pairwise(walk):
            w[here] += alpha * (reward_for(there, states) + gamma * w[there] - w[here])
    return w


def lambda_return(rewards, values, gamma, lambda_):
    """From the rewards that follow a state, and the values of the states that they lead to."""
    target = values[-1]
    for reward, value in zip(rewards[::-1], values[::-1], strict=True):
        target = reward + gamma * ((1 - lambda_) * value + lambda_ * target)
    return target


def offline_lambda_return(walks, states, alpha, gamma, lambda_):
    w = np.zeros(states + 2)
    for walk in walks:
        rewards = [reward_for(position, states) for position in walk[1:]]
        for t, here in enumerate(walk[:-1]):
            target = lambda_return(rewards[t:], w[walk[t + 1 :]].tolist(), gamma, lambda_)
            w[here] += alpha * (target - w[here])
    return w


def online_lambda_return(walks, states, alpha, gamma, lambda_):
    """§12.4: at each horizon, redo the whole episode's updates towards truncated λ-returns."""
    w = np.zeros(states + 2)
    for walk in walks:
        first, rewards, values = w, [], []
        for horizon in range(1, len(walk)):
            rewards.append(reward_for(walk[horizon], states))
            values.append(w[walk[horizon]])
            w = first.copy()
            for t in range(horizon):
                target = lambda_return(rewards[t:], values[t:], gamma, lambda_)
                w[walk[t]] += alpha * (target - w[walk[t]])
    return w


def td_lambda(walks, states, alpha, gamma, lambda_):
    w = np.zeros(states + 2)
    for walk in walks:
        z = np.zeros_like(w)
        for here, there in pairwise(walk):
            z *= gamma * lambda_
            z[here] += 1
            w += alpha * (reward_for(there, states) + gamma * w[there] - w[here]) * z
    return w


@pytest.mark.parametrize(
    "case", REFERENCE["cases"], ids=lambda case: "-".join(map(str, list(case.values())[:4]))
)
def test_the_recorded_traces_are_reproduced(case):
    settings = {k: v for k, v in case.items() if k not in ("algorithm", "values")}
    found = learnt(case["algorithm"], REFERENCE["walks"], **settings)
    np.testing.assert_allclose(found, [0, *case["values"], 0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("algorithm", [*LAMBDA_METHODS, "n-step-td"])
def test_the_shortest_reach_is_one_step_td(algorithm):
    walks, shortest = (
        some_walks(19, 200),
        {"n_steps": 1} if "step" in algorithm else {"lambda_": 0},
    )
    found = learnt(algorithm, walks, alpha=0.4, gamma=0.95, **shortest)
    np.testing.assert_allclose(found, one_step_td(walks, 19, 0.4, 0.95), rtol=0, atol=1e-12)


@pytest.mark.parametrize("states", [19, 101])
@pytest.mark.parametrize(("gamma", "lambda_"), [(1, 0.8), (0.9, 0.95), (0.7, 0.3), (1, 1)])
@pytest.mark.parametrize(
    ("algorithm", "definition", "longest"),
    [
        ("offline-lambda", offline_lambda_return, 400),
        ("td-lambda", td_lambda, 2000),
        ("true-online-td-lambda", online_lambda_return, 70),
    ],
)
def test_a_method_equals_its_definition(algorithm, definition, longest, gamma, lambda_, states):
    walks = some_walks(states, longest)
    found = learnt(algorithm, walks, states, alpha=0.05, gamma=gamma, lambda_=lambda_)
    expected = definition(walks, states, 0.05, gamma, lambda_)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("n", [1, 3, 10, "mc"])
def test_n_step_td_sums_rewards_that_come_in_mid_episode(n):
    rng, gamma, alpha = np.random.default_rng(0), 0.9, 0.3
    driver, w = Driver("n-step-td", walk_task(), n_steps=n, gamma=gamma, alpha=alpha), np.zeros(21)
    for length in (40, 2, 10, 25):
        path = [*rng.integers(1, 20, length), 0]
        rewards = rng.normal(size=length) * (rng.random(length) < 0.3)
        for t in range(length):
            driver.feed(Move(path[t], 0, rewards[t], path[t + 1], t == length - 1))
            end = length if n == "mc" else min(t + n, length)
            paid = sum(gamma**k * reward for k, reward in enumerate(rewards[t:end]))
            w[path[t]] += alpha * (paid + gamma ** (end - t) * w[path[end]] - w[path[t]])
    found = driver.agent.state_values(np.arange(21, dtype=np.float32)[:, None])
    np.testing.assert_allclose(found, w, rtol=0, atol=1e-12)


@pytest.mark.parametrize("n", [1, 5, "mc"])
def test_n_step_td_bootstraps_from_the_value_as_it_stood_at_a_time_limit(n):
    rng, gamma, alpha = np.random.default_rng(1), 0.9, 0.3
    driver, w = Driver("n-step-td", walk_task(), n_steps=n, gamma=gamma, alpha=alpha), np.zeros(21)
    for length in (30, 2, 5, 12):
        path, rewards = rng.integers(1, 4, length + 1), rng.normal(size=length)
        at_the_limit = None
        for t in range(length):
            driver.feed(Move(path[t], 0, rewards[t], path[t + 1], truncated=t == length - 1))
            end = length if n == "mc" else min(t + n, length)
            if end == length and at_the_limit is None:
                at_the_limit = w[path[end]]
            paid = sum(gamma**k * reward for k, reward in enumerate(rewards[t:end]))
            after = at_the_limit if end == length else w[path[end]]
            w[path[t]] += alpha * (paid + gamma ** (end - t) * after - w[path[t]])
    found = driver.agent.state_values(np.arange(21, dtype=np.float32)[:, None])
    np.testing.assert_allclose(found, w, rtol=0, atol=1e-12)


@pytest.mark.parametrize("states", [1, 2, 19, 200])
def test_undiscounted_true_values_lie_on_a_line(states):
    expected = np.linspace(-1, 1, states + 2)[1:-1]
    np.testing.assert_allclose(
        exact_values(walk_task(states).transitions, 1.0), expected, atol=1e-10
    )


def test_discounted_true_values_lie_on_a_hyperbolic_sine():
    # v(k) = γ·(v(k−1) + v(k+1))/2 is solved by sinh(θk) with cosh θ = 1/γ. An end is worth ±1/γ.
    theta = np.arccosh(1 / 0.9)
    expected = np.sinh(theta * np.arange(-9, 10)) / np.sinh(theta * 10) / 0.9
    np.testing.assert_allclose(exact_values(walk_task().transitions, 0.9), expected, atol=1e-12)


@pytest.mark.parametrize("alpha", [0, 0.2])
def test_rms_error_counts_only_the_states_between_the_ends(alpha):
    driver = Driver("td-lambda", walk_task(), alpha=alpha, lambda_=0)
    driver.feed(Move(19, 0, 1.0, 20, terminated=True))
    errors = np.linspace(-0.9, 0.9, 19) - alpha * (np.arange(19) == 18)
    assert driver.agent.rms_error == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert alpha or driver.agent.rms_error == pytest.approx(0.5477, abs=1e-4)


def trained(algorithm, seeds, states=19, **changes):
    walk = lookup.recipe("RandomWalk-v0", {"states": states})
    return train(algorithm, walk, episodes=10, seeds=seeds, **changes)


@pytest.mark.parametrize("states", [19, 101])
@pytest.mark.parametrize("algorithm", [*LAMBDA_METHODS, "n-step-td"])
def test_a_seed_learns_the_same_after_other_seeds(algorithm, states):
    alone = trained(algorithm, [5], states).episodes
    together = trained(algorithm, [3, 4, 5], states).episodes
    np.testing.assert_equal({name: series[-10:] for name, series in together.items()}, alone)


def test_a_seed_gives_every_method_the_same_walks():
    first, second = trained("td-lambda", [7]), trained("n-step-td", [7], alpha=0.5)
    for name in ("length", "reward"):
        np.testing.assert_array_equal(first.episodes[name], second.episodes[name])


@pytest.mark.parametrize("states", [19, 101])
def test_td_lambda_diverges_where_the_true_online_form_does_not(states):
    plain, true_online = (
        trained(algorithm, range(5), states, alpha=1, lambda_=1).update.statuses
        for algorithm in ("td-lambda", "true-online-td-lambda")
    )
    assert plain == [DIVERGED] * 5
    assert true_online == [FINISHED] * 5
