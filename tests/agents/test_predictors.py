"""The predictors against their definitions, written with whole vectors."""

from dataclasses import replace

import numpy as np
import pytest
from support.agents import Driver, Move, task_of, train
from support.training import rows_after_a_stop, rows_of

import tui_rl
from tui_rl.agents.parts.policy import target_values, time_shares
from tui_rl.envs import Discrete, Task, Transitions, lookup
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment

STATES, GAMMA, ALPHA, LAMBDA = 6, 0.9, 0.05, 0.7
RNG = np.random.default_rng(0)
X = RNG.normal(size=(STATES, 3)) * (RNG.random((STATES, 3)) < 0.8)
TARGET, BEHAVIOUR = RNG.dirichlet([2, 2], (2, STATES))
CHANCE = RNG.dirichlet(np.ones(STATES + 1), (STATES, 2))  # the last outcome ends the episode
REWARD = RNG.normal(size=CHANCE.shape)
OUTCOME = np.indices(CHANCE.shape)[2]
TABLE = Transitions(CHANCE, OUTCOME % STATES, REWARD, OUTCOME == STATES, np.eye(STATES)[0])
TABULAR = Task(
    Discrete(STATES), Discrete(2), 60, TABLE, target_policy=TARGET, behaviour_policy=BEHAVIOUR
)
LINEAR = replace(TABULAR, state_features=X)


def some_episodes(count=12):
    """By the behaviour policy. The longer ones are cut off."""
    rng, episodes = np.random.default_rng(1), []
    for _ in range(count):
        state, moves = 0, []
        while not (moves and (moves[-1].terminated or moves[-1].truncated)):
            action = rng.choice(2, p=BEHAVIOUR[state])
            k = rng.choice(STATES + 1, p=CHANCE[state, action])
            ends = k == STATES, k < STATES and len(moves) == 8
            moves.append(Move(state, action, REWARD[state, action, k], k % STATES, *ends))
            state = k % STATES
        episodes.append(moves)
    return episodes


EPISODES = some_episodes()
WHOLE = [moves for moves in EPISODES if moves[-1].terminated]


def learnt(algorithm, task, episodes=EPISODES, **settings):
    driver = Driver(algorithm, task, gamma=GAMMA, **settings)
    for moves in episodes:
        driver.feed(*moves)
    return driver.agent


def ratio(move):
    return TARGET[move.observation, move.action] / BEHAVIOUR[move.observation, move.action]


def next_x(move):
    return X[move.reached] * (not move.terminated)


def td_error(w, move):
    return move.reward + GAMMA * w @ next_x(move) - w @ X[move.observation]


def returns_of(moves, last=0.0):
    found = []
    for move in reversed(moves):
        found.insert(0, last := move.reward + GAMMA * last)
    return found


def visits(kind):
    """Each one's state, return, and the product of the ratios that follow it."""
    for moves in WHOLE:
        states = [move.observation for move in moves]
        for t, g in enumerate(returns_of(moves)):
            if kind == "every" or states.index(states[t]) == t:
                yield states[t], g, np.prod([*map(ratio, moves[t:])])


@pytest.mark.parametrize("kind", ["first", "every"])
def test_monte_carlo_keeps_the_mean_of_the_returns(kind):
    states, returns, rhos = map(np.array, zip(*visits(kind), strict=True))
    counts, scaled = np.bincount(states), np.bincount(states, rhos * returns)
    for algorithm, settings, expected in [
        ("monte-carlo", {}, np.bincount(states, returns) / counts),
        ("off-policy-monte-carlo", {"sampling_": "ordinary"}, scaled / counts),
        ("off-policy-monte-carlo", {"sampling_": "weighted"}, scaled / np.bincount(states, rhos)),
    ]:
        agent = learnt(algorithm, TABULAR, WHOLE, visits=kind, initial_value=3, **settings)
        np.testing.assert_allclose(agent.weights(), expected, atol=1e-12)


def test_gradient_monte_carlo_bootstraps_only_where_time_ran_out():
    assert len(WHOLE) < len(EPISODES)
    w = np.zeros(3)
    for moves in EPISODES:
        for move, g in zip(moves, returns_of(moves, w @ next_x(moves[-1])), strict=True):
            w += ALPHA * (g - w @ X[move.observation]) * X[move.observation]
    agent = learnt("monte-carlo", LINEAR, step_size="constant", alpha=ALPHA, visits="every")
    np.testing.assert_allclose(agent.weights(), w, atol=1e-12)


@pytest.mark.parametrize("algorithm", ["batch-td", "batch-monte-carlo"])
def test_a_batch_method_ends_where_replaying_does(algorithm):
    w, batch = np.full(STATES, 0.5), WHOLE[:2]
    moves = [(move, g) for one in batch for move, g in zip(one, returns_of(one), strict=True)]
    for _ in range(1500):
        before = w.copy()
        for move, g in moves:
            following = GAMMA * before[move.reached] * (not move.terminated)
            target = move.reward + following if algorithm == "batch-td" else g
            w[move.observation] += 0.1 * (target - before[move.observation])
    agent = learnt(algorithm, TABULAR, batch, initial_value=0.5)
    np.testing.assert_allclose(agent.weights(), w, atol=1e-6)


def test_the_offline_lambda_return_takes_any_features():
    w = np.zeros(3)
    for moves in EPISODES:
        for t, move in enumerate(moves):
            g = w @ next_x(moves[-1])
            for later in reversed(moves[t:]):
                g = later.reward + GAMMA * ((1 - LAMBDA) * w @ next_x(later) + LAMBDA * g)
            w += ALPHA * (g - w @ X[move.observation]) * X[move.observation]
    agent = learnt("offline-lambda", LINEAR, alpha=ALPHA, lambda_=LAMBDA)
    np.testing.assert_allclose(agent.weights(), w, atol=1e-12)


def test_true_online_td_lambda_takes_any_features():
    """Against the online λ-return (§12.4), which redoes the episode at each horizon."""
    w = np.zeros(3)
    for moves in EPISODES:
        first, values = w, []
        for horizon, latest in enumerate(moves, start=1):
            values.append(w @ next_x(latest))
            w = first.copy()
            for t, move in enumerate(moves[:horizon]):
                g = values[-1]
                for k in reversed(range(t, horizon)):
                    g = moves[k].reward + GAMMA * ((1 - LAMBDA) * values[k] + LAMBDA * g)
                w += ALPHA * (g - w @ X[move.observation]) * X[move.observation]
    agent = learnt("true-online-td-lambda", LINEAR, alpha=ALPHA, lambda_=LAMBDA)
    np.testing.assert_allclose(agent.weights(), w, atol=1e-12)


def test_a_replacing_trace_is_set_to_1():
    w = np.zeros(STATES)
    for moves in WHOLE:
        z = np.zeros(STATES)
        for move in moves:
            z *= GAMMA * LAMBDA
            z[move.observation] = 1
            following = GAMMA * w[move.reached] * (not move.terminated)
            w += ALPHA * (move.reward + following - w[move.observation]) * z
    agent = learnt("td-lambda", TABULAR, WHOLE, alpha=ALPHA, lambda_=LAMBDA, trace="replacing")
    np.testing.assert_allclose(agent.weights(), w, atol=1e-12)


@pytest.mark.parametrize("algorithm", ["off-policy-td", "tdc", "emphatic-td"])
def test_a_sampled_off_policy_update_follows_its_equation(algorithm):
    w, v = np.zeros((2, 3))
    for moves in EPISODES:
        emphasis = rho = 0.0
        for move in moves:
            emphasis = GAMMA * rho * emphasis + 1 if algorithm == "emphatic-td" else 1
            x, rho, delta = X[move.observation], ratio(move), td_error(w, move)
            w += ALPHA * emphasis * rho * (delta * x - GAMMA * next_x(move) * (x @ v))
            v += 0.05 * rho * (delta - v @ x) * x * (algorithm == "tdc")
    agent = learnt(algorithm, LINEAR, alpha=ALPHA, updates="sampled")
    np.testing.assert_allclose(agent.weights(), w, atol=1e-12)


def chain(policy):
    """The chances from state to state, and each state's mean reward."""
    flow = policy[:, :, None] * CHANCE
    return flow.sum(axis=1)[:, :STATES], (flow * REWARD).sum(axis=(1, 2))


def behaviour_shares():
    visited = np.linalg.inv(np.eye(STATES) - chain(BEHAVIOUR)[0])[0]
    return visited / visited.sum()


@pytest.mark.parametrize("algorithm", ["off-policy-td", "tdc", "emphatic-td"])
def test_sweeps_end_at_the_fixed_point(algorithm):
    (p, r), shares = chain(TARGET), behaviour_shares()
    if algorithm == "emphatic-td":
        shares = np.linalg.solve(np.eye(STATES) - GAMMA * p.T, shares)
    weighted = X.T * shares
    expected = np.linalg.solve(weighted @ (X - GAMMA * p @ X), weighted @ r)
    settings = {"alpha": 0.2, "updates": "expected"} | ({"beta": 0.5} if algorithm == "tdc" else {})
    agent = learnt(algorithm, LINEAR, EPISODES * 60, **settings)
    np.testing.assert_allclose(agent.weights(), expected, atol=1e-6)
    assert (agent.rms_pbe < 1e-6) == (algorithm != "emphatic-td")


@pytest.mark.parametrize("task", [TABULAR, LINEAR], ids=["table", "linear"])
@pytest.mark.parametrize("weights", ["equal", "time"])
def test_the_errors_follow_their_definitions(task, weights):
    agent = learnt("off-policy-td", task, alpha=ALPHA, error_weights=weights)
    (p, r), mu, x = chain(TARGET), behaviour_shares(), X if task is LINEAR else np.eye(STATES)
    estimates = x @ agent.weights()
    errors = estimates - np.linalg.solve(np.eye(STATES) - GAMMA * p, r)
    squared = np.average(errors**2, weights=mu if weights == "time" else None)
    assert agent.rms_error == pytest.approx(squared**0.5)
    projection = x @ np.linalg.solve(x.T * mu @ x, x.T * mu)
    projected = projection @ (r + GAMMA * p @ estimates - estimates)
    assert agent.rms_pbe == pytest.approx((mu @ projected**2) ** 0.5)


def test_actions_are_drawn_from_the_policy_that_the_method_follows():
    for algorithm, policy in (("monte-carlo", TARGET), ("off-policy-td", BEHAVIOUR)):
        driver = Driver(algorithm, TABULAR)
        share = np.mean([driver.act(2) for _ in range(2000)])
        assert share == pytest.approx(policy[2, 1], abs=0.04)
    assert abs(TARGET[2, 1] - BEHAVIOUR[2, 1]) > 0.1


def test_with_no_policy_given_the_uniform_one_is_predicted():
    lake = lookup.recipe("FrozenLake-v1", {})
    errors = train("monte-carlo", lake, episodes=20_000).episodes["rms_error"]
    assert errors[-1] < 0.1 * errors[0]
    assert target_values(lake.task, 1.0)[0] == pytest.approx(0.01394, abs=1e-5)


@pytest.mark.parametrize(
    "algorithm", ["monte-carlo", "off-policy-monte-carlo", "batch-td", "tdc", "emphatic-td"]
)
def test_a_predictor_resumes_in_mid_episode(algorithm):
    experiment = Experiment.of(algorithm, {"initial_value": 1}, env="FrozenLake-v1", episodes=12)
    rows, was_restored = rows_after_a_stop(experiment, 30)
    assert was_restored
    np.testing.assert_array_equal(rows, rows_of(experiment))


def test_a_task_without_an_end_needs_a_discount():
    assert tui_rl.run("td-lambda", env="Baird-v0").summary()[0]["mean_rms"] > 0
    with pytest.raises(tui_rl.InputError, match="lower gamma"):
        tui_rl.run("td-lambda", env="Baird-v0", gamma=1)


def test_time_is_shared_out_only_among_allowed_actions():
    task = replace(TABULAR, transitions=replace(TABLE, mask=np.tile([True, False], (STATES, 1))))
    visited = np.linalg.inv(np.eye(STATES) - CHANCE[:, 0, :STATES])[0]
    found = time_shares(replace(task, behaviour_policy=None), True)
    np.testing.assert_allclose(found, visited / visited.sum(), atol=1e-8)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"target_policy": [[0.5, 0.6]]}, "add up to 1"),
        ({"behaviour_policy": [[0.0, 1.0]]}, "every action"),
        ({"state_features": [1.0]}, "a row for each state"),
        ({"state_features": [[1.0]], "first_weights": [1.0, 2.0]}, "a number for each"),
    ],
)
def test_a_faulty_prediction_problem_is_refused(problem, message):
    class Faulty(tui_rl.InfiniteVariance):
        def prediction_problem(self):
            return problem

    with pytest.raises(tui_rl.InputError, match=message):
        lookup._compiled(Faulty, "{}")


def test_the_walks_jumps_follow_its_table():
    task = task_of("RandomWalk-v0", states=9, jump=3, left_reward=-4)
    env = tui_rl.RandomWalk.to_gymnasium(states=9, jump=3, left_reward=-4)
    env.reset(seed=0)
    seen = set()
    for _ in range(1500):
        state, over = env.reset()[0], False
        while not over:
            following, reward, over, *_ = env.step(0)
            seen.add((state, following, reward, over))
            state = following
    table = task.transitions
    rows = (
        (s, *(c[s, 0] for c in (table.next_state, table.reward, table.terminal)))
        for s in range(1, 10)
    )
    assert seen == {(s, *outcome) for s, *columns in rows for outcome in zip(*columns, strict=True)}


def test_too_large_a_batch_is_refused_before_it_trains():
    with pytest.raises(InputError, match="up to 1,024 features, not 2,002"):
        tui_rl.run("batch-td", env_args={"states": 2000})


def test_a_predictor_has_no_policy_to_export(tmp_path):
    with pytest.raises(InputError, match="no policy"):
        tui_rl.run("tdc", steps=1).export(tmp_path / "policy.pt")


@pytest.mark.parametrize("terminated", [True, False])
def test_with_no_table_the_error_is_against_the_episodes_returns(terminated):
    rewards, states = RNG.normal(size=5), [0, 3, 3, 1, 5, 2]
    driver = Driver("td-lambda", replace(TABULAR, transitions=None), gamma=GAMMA)
    agent, step = driver.agent, driver.step
    agent.w[:STATES] = values = RNG.normal(size=STATES)
    for t in [0, 1, *range(5)]:  # the first two are of an earlier episode
        step.observations[0], step.elapsed[0] = states[t], t
        agent.act(step)
        step.rewards[0], step.next_observations[0] = rewards[t], states[t + 1]
    step.elapsed[0], step.terminated[0] = 5, terminated
    agent.update_reports(step)
    paid = [*rewards, 0 if terminated else values[states[-1]]]
    returns = np.array([np.polyval(paid[t:][::-1], GAMMA) for t in range(5)])
    assert agent.rms_error == pytest.approx(np.sqrt(np.mean((returns - values[states[:5]]) ** 2)))
