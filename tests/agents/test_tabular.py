"""The control methods against the book's pseudocode, on tables and on tiles."""

from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from scipy.special import log_softmax
from support.agents import Driver, Move, task_of, train

import tui_rl
from tui_rl.agents import catalogue
from tui_rl.agents.parts import epsilon_greedy_chance, epsilon_greedy_value, softmax
from tui_rl.maths.bellman import exact_values

ALPHA, GAMMA, LAMBDA = 0.3, 0.95, 0.8
TILINGS, TILES = 4, 5
PROBLEMS = ["FrozenLake-v1", "CliffWalking-v1", "MountainCar-v0"]  # small table, large, and tiles


class Problem:
    """A Gymnasium env with random rewards, and features x(s, a) as whole vectors."""

    def __init__(self, name):
        self.env = gymnasium.make(name, max_episode_steps=40)
        self.task = task_of(name)
        self.alpha = ALPHA if self.task.states else ALPHA / TILINGS
        self.w = np.zeros(len(self.features(self.env.reset(seed=0)[0], 0)))

    def features(self, observation, action):
        task = self.task
        if task.states:
            x = np.zeros((task.states, task.actions))
            x[observation, action] = 1
            return x.ravel()
        x = np.zeros((TILINGS, TILES + 1, TILES + 1, task.actions))
        share = (observation - task.observation_low) / (
            task.observation_high - task.observation_low
        )
        for tiling in range(TILINGS):  # displaced by (1, 3), as §9.5.4 advises
            shift = tiling * np.array([1, 3]) % TILINGS / TILINGS
            x[tiling, *(share * TILES + shift).astype(int), action] = 1
        return x.ravel()

    def value(self, observation, action):
        return self.w @ self.features(observation, action)

    def best_value(self, observation):
        return max(self.value(observation, action) for action in range(self.task.actions))

    def play(self, algorithm, **settings):
        """Yield each move that the agent makes, with the action that it goes on to take."""
        usual = {"alpha": ALPHA, "gamma": GAMMA, "epsilon": 0.5, "tilings": TILINGS, "tiles": TILES}
        usual = {k: v for k, v in usual.items() if k in catalogue.find(algorithm).declared()}
        self.driver = driver = Driver(algorithm, self.task, **usual | settings)
        rng, self.seen = np.random.default_rng(0), []
        for seed in range(8):
            observation, ended = self.env.reset(seed=seed)[0], False
            action = int(driver.act(observation)[0, 0])
            while not ended:
                reached, _, terminated, truncated, _ = self.env.step(action)
                terminated |= truncated and (seed % 2 == 0 or algorithm == "sarsa-lambda")
                move = Move(observation, action, rng.normal(), reached, terminated, truncated)
                driver.feed(move)
                self.seen.append(observation)
                observation, ended = reached, terminated or truncated
                action = None if ended else int(driver.act(observation)[0, 0])
                yield move, action

    def assert_agent_agrees(self):
        rows = np.array(self.seen, np.float32).reshape(len(self.seen), -1)
        expected = [self.best_value(observation) for observation in self.seen]
        assert np.abs(expected).max() > 0.1
        found = [self.driver.agent.action_values(row).max() for row in rows]
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("name", PROBLEMS)
def test_q_learning_equals_the_plain_form(name):
    problem = Problem(name)
    for move, _ in problem.play("q-learning"):
        x = problem.features(move.observation, move.action)
        following = 0 if move.terminated else problem.best_value(move.reached)
        problem.w += problem.alpha * (move.reward + GAMMA * following - problem.w @ x) * x
    problem.assert_agent_agrees()


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("trace", ["accumulating", "replacing", "clearing", "true-online"])
def test_sarsa_lambda_equals_the_plain_form(trace, name):
    problem = Problem(name)
    w, alpha, decay = problem.w, problem.alpha, GAMMA * LAMBDA
    z, old = np.zeros_like(w), 0.0
    for move, next_action in problem.play("sarsa-lambda", trace=trace, lambda_=LAMBDA):
        x = problem.features(move.observation, move.action)
        value = w @ x
        following = 0 if move.terminated else problem.value(move.reached, next_action)
        error = move.reward + GAMMA * following - value
        if trace == "true-online":
            z = decay * z + (1 - alpha * decay * z @ x) * x
            w += alpha * (error + value - old) * z - alpha * (value - old) * x
        else:
            for action in range(problem.task.actions * (trace == "clearing")):
                z *= 1 - problem.features(move.observation, action)
            z = decay * z + x if trace == "accumulating" else np.maximum(decay * z, x)
            w += alpha * error * z
        z, old = (0 * z, 0.0) if move.terminated else (z, following)
    problem.assert_agent_agrees()


def action_shares(driver):
    actions = [int(driver.act(0)[0, 0]) for _ in range(4000)]
    return np.bincount(actions, minlength=4) / len(actions)


def test_exploration_decays_in_a_line_and_breaks_ties_at_random():
    task = task_of("FrozenLake-v1")
    driver = Driver("q-learning", task, epsilon=0.8, epsilon_end=0, exploration_steps=1000)
    driver.step.count = 5000
    np.testing.assert_allclose(action_shares(driver), 0.25, atol=0.03)

    driver.feed(Move(0, 2, 1.0, 1, terminated=True))
    for driver.step.count, epsilon in ((0, 0.8), (500, 0.4), (5000, 0)):
        expected = epsilon / 4 + (1 - epsilon) * (np.arange(4) == 2)
        np.testing.assert_allclose(action_shares(driver), expected, atol=0.03)


def test_q_learning_finds_the_path_along_the_cliff_and_its_exact_values():
    task = task_of("CliffWalking-v1")
    trained = train(
        "q-learning", "CliffWalking-v1", episodes=100, alpha=1, gamma=0.9, epsilon_end=1
    )
    states = task.transitions.reachable
    found = trained.agent.state_values(np.float32(states)[:, None])
    np.testing.assert_allclose(found, exact_values(task.transitions, 0.9), atol=1e-9)
    assert found[states == 36] == pytest.approx(-sum(0.9**k for k in range(13)))
    errors = trained.episodes["rms_error"]
    assert errors[0] > 0.1 > 1e-9 > errors[-1]


def moves_and_next_values(problem, algorithm, **settings):
    """Each move, its features, and Q(S′, A′) as it stands before that move's update."""
    for move, _ in problem.play(algorithm, **settings):
        chosen = problem.driver.agent.next_action
        following = 0 if move.terminated else problem.value(move.reached, chosen)
        yield move, problem.features(move.observation, move.action), following


@pytest.mark.parametrize("name", PROBLEMS[1:])
@pytest.mark.parametrize("n", [None, 1, 3, 4, "mc"])
def test_sarsa_and_n_step_sarsa_equal_the_plain_form(n, name):
    problem, waiting = Problem(name), []
    algorithm, settings = ("n-step-sarsa", {"n_steps": n}) if n else ("sarsa", {})
    for move, x, following in moves_and_next_values(problem, algorithm, **settings):
        waiting.append((x, move.reward))
        while waiting and (len(waiting) == (n or 1) or move.terminated or move.truncated):
            target = sum(GAMMA**k * reward for k, (_, reward) in enumerate(waiting))
            target += GAMMA ** len(waiting) * following
            x, _ = waiting.pop(0)
            problem.w += problem.alpha * (target - problem.w @ x) * x
    problem.assert_agent_agrees()


def test_expected_sarsa_equals_the_plain_form():
    problem = Problem("CliffWalking-v1")
    for move, _ in problem.play("expected-sarsa", epsilon_end=1):
        x = problem.features(move.observation, move.action)
        values = np.array([problem.value(move.reached, action) for action in range(4)])
        chances = 0.5 / 4 + 0.5 * (np.arange(4) == values.argmax())
        following = 0 if move.terminated else chances @ values
        problem.w += ALPHA * (move.reward + GAMMA * following - problem.w @ x) * x
    problem.assert_agent_agrees()


def test_double_q_learning_equals_the_plain_form():
    driver = Driver("double-q-learning", task_of("CliffWalking-v1"), alpha=ALPHA, gamma=GAMMA)
    agent, rng = driver.agent, np.random.default_rng(0)
    q = rng.normal(size=(2, 48, 4))  # so that there are no ties
    agent.w1[:], agent.w2[:], agent.w[:] = *q.reshape(2, -1), q.mean(axis=0).ravel()
    for t in range(200):
        state, action, reached = rng.integers(4, size=3)
        move = Move(state, action, rng.normal(), reached, terminated=t % 7 == 0)
        learner, other = q if driver.coming_draws().uniform() < 0.5 else q[::-1]
        following = 0 if move.terminated else other[reached, learner[reached].argmax()]
        learner[state, action] += ALPHA * (move.reward + GAMMA * following - learner[state, action])
        driver.feed(move)
    np.testing.assert_allclose([agent.w1, agent.w2], q.reshape(2, -1), atol=1e-12)
    np.testing.assert_allclose(agent.w, q.mean(axis=0).ravel(), atol=1e-12)


def test_differential_sarsa_equals_the_plain_form():
    problem, average = Problem("CliffWalking-v1"), 0.0
    for move, x, following in moves_and_next_values(problem, "differential-sarsa", beta=0.1):
        error = move.reward - average + following - problem.w @ x
        average += 0.1 * error
        problem.w += ALPHA * error * x
    problem.assert_agent_agrees()
    assert problem.driver.agent.average_reward == pytest.approx(average)


def episodes_of(problem, algorithm, **settings):
    """Each one's moves, and their returns. Where time runs out, the best value stands in."""
    moves = []
    for move, _ in problem.play(algorithm, **settings):
        moves.append(move)
        if move.terminated or move.truncated:
            returns = [0 if move.terminated else problem.best_value(move.reached)]
            for earlier in reversed(moves):
                returns.insert(0, earlier.reward + GAMMA * returns[0])
            yield moves, returns
            moves = []


@pytest.mark.parametrize("visits", ["first", "every"])
def test_monte_carlo_control_keeps_the_mean_return(visits):
    problem, seen = Problem("CliffWalking-v1"), defaultdict(list)
    for moves, returns in episodes_of(problem, "mc-control", visits=visits):
        pairs = [4 * move.observation + move.action for move in moves]
        for t, pair in enumerate(pairs):
            if visits == "every" or pair not in pairs[:t]:
                seen[pair].append(returns[t])
                problem.w[pair] = np.mean(seen[pair])
    problem.assert_agent_agrees()


def test_off_policy_monte_carlo_control_keeps_the_weighted_mean_return():
    problem, seen = Problem("CliffWalking-v1"), defaultdict(list)
    q = problem.w.reshape(-1, 4)
    q[:] = -5
    for moves, returns in episodes_of(problem, "off-policy-mc-control", initial_value=-5):
        is_best = q == q.max(axis=1, keepdims=True)
        behaviour, weight = 0.5 / 4 + 0.5 * is_best / is_best.sum(axis=1, keepdims=True), 1.0
        for t, (state, action, *_) in reversed(list(enumerate(moves))):
            seen[state, action].append((returns[t], weight))
            targets, weights = np.transpose(seen[state, action])
            q[state, action] = np.average(targets, weights=weights)
            if action != q[state].argmax():
                break
            weight /= behaviour[state, action]
    assert max(weight for visits in seen.values() for _, weight in visits) > 10
    np.testing.assert_allclose(problem.driver.agent.w, problem.w, atol=1e-10)


@pytest.mark.parametrize("baseline", [False, True])
def test_linear_reinforce_follows_the_numerical_gradient(baseline):
    problem = Problem("CliffWalking-v1")
    theta, v, nudges = problem.w.reshape(-1, 4), np.zeros(48), 1e-5 * np.eye(4)
    theta[:, 3] = np.log(2)  # chances of 0.2, 0.2, 0.2 and 0.4
    settings = {"baseline": baseline, "baseline_alpha": 0.2, "initial_chance": 0.4}
    for moves, _ in episodes_of(problem, "linear-reinforce", **settings):
        for t, (state, action, *_) in enumerate(moves):
            error = sum(GAMMA**k * move.reward for k, move in enumerate(moves[t:])) - v[state]
            v[state] += 0.2 * baseline * error
            up, down = (log_softmax(theta[state] + s * nudges, axis=1)[:, action] for s in (1, -1))
            theta[state] += ALPHA * GAMMA**t * error * (up - down) / 2e-5
    np.testing.assert_allclose(problem.driver.agent.w, problem.w, atol=1e-6)
    np.testing.assert_allclose(problem.driver.agent.v, v, atol=1e-10)


def test_the_policies_leave_out_forbidden_actions():
    values, forbidden = np.array([9.0, 2.0, 2.0, -1.0]), np.array([True, False, False, False])
    chances = [epsilon_greedy_chance(values, 0.3, forbidden, action) for action in (1, 2, 3)]
    assert chances == pytest.approx([0.45, 0.45, 0.1])
    assert epsilon_greedy_value(values, 0.3, forbidden) == pytest.approx(chances @ values[1:])
    found = softmax(1000 + values, forbidden, np.zeros(4))
    assert found == pytest.approx([0, *np.exp(log_softmax(values[1:]))])


def test_n_step_sarsa_learns_on_a_task_without_episodes():
    run = tui_rl.run("n-step-sarsa", env="AccessControl-v0", steps=300_000, seeds=1)
    assert run.summary()[0]["final_reward"] > 2.5  # accepting everyone earns 2.18
    with pytest.raises(tui_rl.InputError, match="episode"):
        tui_rl.run("n-step-sarsa", env="AccessControl-v0", n_steps="mc")
    with pytest.raises(tui_rl.InputError, match="task with no end"):
        tui_rl.run("differential-sarsa", env="CliffWalking-v1")
