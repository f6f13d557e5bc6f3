"""The compiled environments against Gymnasium's own, and their exact values."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tui_rl.envs.gymnasium_walk  # noqa: F401 (registers RandomWalk-v0)
from tui_rl import envs
from tui_rl.envs.task import Step
from tui_rl.maths.bellman import exact_values

# Policies that reach the walls, the speed limits and the goals, which random actions rarely do.
EAGER = {
    "CartPole-v1": lambda o: int(o[2] + 0.3 * o[3] > 0.05),
    "MountainCar-v0": lambda o: 2 * int(o[1] > 0),
    "Acrobot-v1": lambda o: 2 * int(o[5] > 0),
    "Pendulum-v1": lambda o: np.float32([3 * np.sign(o[2])]),
}
TABLES = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"is_slippery": False}),
    ("FrozenLake-v1", {"desc": ["SFH", "FFS", "HFG"], "success_rate": 0.7}),
    ("FrozenLake8x8-v1", {}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True}),
    ("RandomWalk-v0", {}),
    ("RandomWalk-v0", {"states": 4}),
]
classic = pytest.mark.parametrize("name", EAGER)
tables = pytest.mark.parametrize(("name", "arguments"), TABLES, ids=str)


def compiled(name, arguments, copies=1, numbered=True):
    task = envs.describe(name, arguments)
    task = task.with_numbered_states if numbered else task
    env, step = envs.compiled_class(name, arguments)(task, copies), Step(task, copies)
    env.rng.seed(0, 0)
    for step.env in range(copies):
        env.reset(step)
    return env, step


def assert_same_step(ours, step, theirs, action):
    """Both start from Gymnasium's state, so that chaos cannot magnify rounding errors."""
    ours.states[0], step.actions[0] = theirs.state, action
    ours.move(step)
    observation, reward, terminated, _, _ = theirs.step(action)
    np.testing.assert_allclose(ours.states[0], theirs.state, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(step.next_observations[0], observation, rtol=1e-6, atol=1e-6)
    assert step.rewards[0] == pytest.approx(reward)
    assert step.terminated[0] == terminated
    return observation, terminated


@classic
def test_episodes_agree_with_gymnasium_step_by_step(name):
    (ours, step), theirs = compiled(name, {}), gymnasium.make(name).unwrapped
    theirs.action_space.seed(0)
    terminations = 0
    for seed in range(6):
        observation, _ = theirs.reset(seed=seed)
        for _ in range(250):
            action = EAGER[name](observation) if seed % 2 else theirs.action_space.sample()
            observation, terminated = assert_same_step(ours, step, theirs, action)
            terminations += terminated
            if terminated:
                break
    assert terminations >= 3 or name == "Pendulum-v1"


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("CartPole-v1", [-2.5, -3, -0.22, -3], [2.5, 3, 0.22, 3]),
        ("MountainCar-v0", [-1.2, -0.07], [0.6, 0.07]),
        ("Acrobot-v1", [-3.14, -3.14, -12.5, -28], [3.14, 3.14, 12.5, 28]),
        ("Pendulum-v1", [-20, -8], [20, 8]),
    ],
)
def test_a_step_from_anywhere_agrees_with_gymnasium(name, low, high):
    (ours, step), theirs = compiled(name, {}), gymnasium.make(name).unwrapped
    theirs.action_space.seed(0)
    for state in np.random.default_rng(0).uniform(low, high, (500, len(low))):
        theirs.reset(seed=0)
        theirs.state = state
        assert_same_step(ours, step, theirs, theirs.action_space.sample())


@classic
def test_episodes_start_where_gymnasiums_do(name):
    (_, step), theirs = compiled(name, {}, copies=3000), gymnasium.make(name)
    theirs.reset(seed=0)
    starts = np.array([theirs.reset()[0] for _ in range(3000)])
    shares = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
    gaps = np.quantile(step.observations, shares, axis=0) - np.quantile(starts, shares, axis=0)
    assert np.all(np.abs(gaps) <= 0.06 * np.ptp(starts, axis=0))


@classic
def test_limits_and_spaces_are_gymnasiums(name):
    ours, theirs = envs.describe(name, {}), envs.describe(f"gymnasium:{name}", {})
    for fact in ("time_limit", "threshold", "actions", "observation_size", "scene", "pose"):
        assert getattr(ours, fact) == getattr(theirs, fact)
    np.testing.assert_array_equal(ours.action_low, theirs.action_low)
    np.testing.assert_array_equal(ours.action_high, theirs.action_high)


@classic
def test_copies_do_not_affect_each_other(name):
    (many, steps), (one, step) = compiled(name, {}, copies=3), compiled(name, {})
    steps.actions[:, 0], starts = [0, 1, 0], many.states.copy()
    many.move(steps)
    for copy in range(3):
        one.states[0], step.actions[0] = starts[copy], steps.actions[copy]
        one.move(step)
        np.testing.assert_array_equal(step.next_observations[0], steps.next_observations[copy])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Pendulum-v1", {"g": 1.6}),
        ("CartPole-v1", {"sutton_barto_reward": True}),
        ("Taxi-v4", {"fickle_passenger": True}),
    ],
)
def test_an_argument_that_the_compiled_env_lacks_leaves_the_job_to_gymnasium(name, arguments):
    assert envs.compiled_class(name, arguments) is None


@tables
def test_outcomes_come_as_often_as_gymnasiums_table_says(name, arguments):
    copies = 2000
    (ours, step), theirs = compiled(name, arguments, copies), gymnasium.make(name, **arguments)
    for state, choices in theirs.unwrapped.P.items():
        for action, outcomes in choices.items():
            ours.states[:], step.actions[:] = state, action
            ours.move(step)
            explained = 0
            for ending in {outcome[1:] for outcome in outcomes}:
                reached, reward, terminated = ending
                chance = sum(outcome[0] for outcome in outcomes if outcome[1:] == ending)
                same = (step.next_observations[:, 0] == reached) & (step.rewards == reward)
                count = np.count_nonzero(same & (step.terminated == terminated))
                assert abs(count / copies - chance) < 0.06
                explained += count
            assert explained == copies


@tables
def test_start_states_come_as_often_as_in_gymnasium(name, arguments):
    _, step = compiled(name, arguments, copies=10_000)
    expected = 10_000 * gymnasium.make(name, **arguments).unwrapped.initial_state_distrib
    counts = np.bincount(step.observations[:, 0].astype(int), minlength=len(expected))
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected))


def test_a_network_sees_a_state_as_one_hot():
    (plain, numbers), (hot, vectors) = (compiled("Taxi-v4", {}, 5, flag) for flag in (True, False))
    for _ in range(10):
        plain.move(numbers)
        hot.move(vectors)
        states = numbers.next_observations[:, 0].astype(int)
        np.testing.assert_array_equal(vectors.next_observations, np.eye(500)[states])


@tables
@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_exact_values_satisfy_the_bellman_equations(name, arguments, gamma):
    table = envs.describe(name, arguments).transitions
    values = dict(zip(table.reachable.tolist(), exact_values(table, gamma), strict=True))
    theirs = gymnasium.make(name, **arguments).unwrapped
    assert values.keys() >= set(np.flatnonzero(theirs.initial_state_distrib))
    for state, value in values.items():
        backed_up = max(
            sum(p * (r + (0 if over else gamma * values[s])) for p, s, r, over in outcomes if p)
            for outcomes in theirs.P[state].values()
        )
        assert value == pytest.approx(backed_up, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "start", "value", "states"),
    [("FrozenLake-v1", 0, 14 / 17, 11), ("CliffWalking-v1", 36, -13, 37)],
)
def test_known_undiscounted_values(name, start, value, states):
    table = envs.describe(name, {}).transitions
    assert len(table.reachable) == states
    assert exact_values(table, 1.0)[table.reachable == start] == pytest.approx(value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("states", [1, 4, 19])
def test_the_random_walk_passes_gymnasiums_checker(states):
    check_env(gymnasium.make("RandomWalk-v0", states=states).unwrapped)


def test_the_random_walk_goes_evenly_from_the_middle_to_a_paying_end():
    env, moves = gymnasium.make("RandomWalk-v0"), []
    for seed in range(50):
        (position, _), terminated = env.reset(seed=seed), False
        assert position == 10
        while not terminated:
            reached, reward, terminated, truncated, _ = env.step(0)
            assert (reward, terminated) == {0: (-1, True), 20: (1, True)}.get(reached, (0, False))
            assert not truncated
            moves.append(reached - position)
            position = reached
    assert set(moves) == {-1, 1}
    assert abs(np.mean(moves)) < 0.05
