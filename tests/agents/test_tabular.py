"""Q-learning and Sarsa(λ) against the book's pseudocode, on tables and on tiles."""

import gymnasium
import numpy as np
import pytest
from support.agents import Driver, Move, task_of, train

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
        self.driver = driver = Driver(
            algorithm,
            self.task,
            **{"alpha": ALPHA, "gamma": GAMMA, "tilings": TILINGS, "tiles": TILES} | settings,
            epsilon=0.5,
        )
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
@pytest.mark.parametrize("trace", ["accumulating", "replacing", "true-online"])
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
