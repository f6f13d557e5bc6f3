"""The compiled environments against Gymnasium's own, and their exact values."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.agents import compiled, task_of

import tui_rl
from tui_rl.envs import Step, catalogue, lookup
from tui_rl.jit import kernel
from tui_rl.maths.bellman import exact_values

# Policies that reach the walls, the speed limits and the goals, which random actions rarely do.
EAGER = {
    "CartPole-v1": lambda o: int(o[2] + 0.3 * o[3] > 0.05),
    "MountainCar-v0": lambda o: 2 * int(o[1] > 0),
    "Acrobot-v1": lambda o: 2 * int(o[5] > 0),
    "Pendulum-v1": lambda o: np.float32([3 * np.sign(o[2])]),
}
STATES = {  # in the order of Gymnasium's `state`
    "CartPole-v1": ("position", "speed", "angle", "spin"),
    "MountainCar-v0": ("position", "speed"),
    "Acrobot-v1": ("upper", "lower", "upper_spin", "lower_spin"),
    "Pendulum-v1": ("angle", "spin"),
}
TOY_TEXT = [
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"is_slippery": False}),
    ("FrozenLake-v1", {"desc": ["SFH", "FFS", "HFG"], "success_rate": 0.7}),
    ("FrozenLake8x8-v1", {}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True}),
]
WALKS = [("RandomWalk-v0", {}), ("RandomWalk-v0", {"states": 4})]
classic = pytest.mark.parametrize("name", EAGER)
tables = pytest.mark.parametrize(("name", "arguments"), TOY_TEXT + WALKS, ids=str)


class Copies:
    """Copies of one of our envs, stepped by compiled code as in training."""

    def __init__(self, name, arguments=None, copies=1, numbered=True):
        recipe = lookup.recipe(name, arguments or {})
        assert not recipe.uses_gymnasium
        task = recipe.task.tabular if numbered else recipe.task
        vector, self.step = recipe.make(task, copies), Step(task, copies)
        self.envs, self.names = vector.envs, STATES.get(name)
        vector.rng.seed(0, 0)
        self._reset = compiled(vector.reset, self.step, 0)
        self._move = compiled(vector.step, self.step)
        for copy in range(copies):
            self._reset(self.step, copy)

    def move(self):
        self._move(self.step)

    def starts(self, count):
        rows = []
        for _ in range(count):
            self._reset(self.step, 0)
            rows.append(self.step.observations[0].copy())
        return np.array(rows)

    def state(self, copy=0):
        return [getattr(self.envs[copy], name) for name in self.names]

    def set_state(self, state):
        for name, value in zip(self.names, state, strict=True):
            setattr(self.envs[0], name, value)


def assert_same_step(ours, theirs, action):
    """Both start from Gymnasium's state, so that chaos cannot magnify rounding errors."""
    step = ours.step
    ours.set_state(theirs.state)
    step.actions[0] = action
    ours.move()
    observation, reward, terminated, _, _ = theirs.step(action)
    np.testing.assert_allclose(ours.state(), theirs.state, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(step.next_observations[0], observation, rtol=1e-6, atol=1e-6)
    assert step.rewards[0] == pytest.approx(reward)
    assert step.terminated[0] == terminated
    return observation, terminated


@classic
def test_episodes_agree_with_gymnasium_step_by_step(name):
    ours, theirs = Copies(name), gymnasium.make(name).unwrapped
    theirs.action_space.seed(0)
    terminations = 0
    for seed in range(6):
        observation, _ = theirs.reset(seed=seed)
        for _ in range(250):
            action = EAGER[name](observation) if seed % 2 else theirs.action_space.sample()
            observation, terminated = assert_same_step(ours, theirs, action)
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
    ours, theirs = Copies(name), gymnasium.make(name).unwrapped
    theirs.action_space.seed(0)
    for state in np.random.default_rng(0).uniform(low, high, (500, len(low))):
        theirs.reset(seed=0)
        theirs.state = state
        assert_same_step(ours, theirs, theirs.action_space.sample())


@classic
def test_episodes_start_where_gymnasiums_do(name):
    ours, theirs = Copies(name).starts(3000), gymnasium.make(name)
    theirs.reset(seed=0)
    starts = np.array([theirs.reset()[0] for _ in range(3000)])
    shares = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
    gaps = np.quantile(ours, shares, axis=0) - np.quantile(starts, shares, axis=0)
    assert np.all(np.abs(gaps) <= 0.06 * np.ptp(starts, axis=0))


@classic
def test_limits_and_spaces_are_gymnasiums(name):
    ours, theirs = task_of(name), task_of(f"gymnasium:{name}")
    for fact in ("time_limit", "threshold", "actions", "observation_size", "scene", "pose"):
        assert getattr(ours, fact) == getattr(theirs, fact)
    np.testing.assert_array_equal(ours.action_low, theirs.action_low)
    np.testing.assert_array_equal(ours.action_high, theirs.action_high)


@classic
def test_copies_do_not_affect_each_other(name):
    many, one = Copies(name, copies=3), Copies(name)
    many.step.actions[:, 0], starts = [0, 1, 0], [many.state(copy) for copy in range(3)]
    many.move()
    for copy, start in enumerate(starts):
        one.set_state(start)
        one.step.actions[0] = many.step.actions[copy]
        one.move()
        found, expected = many.step.next_observations[copy], one.step.next_observations[0]
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Pendulum-v1", {"g": 1.6}),
        ("CartPole-v1", {"sutton_barto_reward": True}),
        ("Taxi-v4", {"fickle_passenger": True}),
    ],
)
def test_an_argument_that_the_compiled_env_lacks_leaves_the_job_to_gymnasium(name, arguments):
    assert lookup.recipe(name, arguments).uses_gymnasium


@kernel
def draw_outcomes(env, state, action, drawn):
    for i in range(len(drawn)):
        env.state = state
        drawn[i, 0], drawn[i, 1], drawn[i, 2] = env.step(action)


def assert_as_often_as_listed(drawn, outcomes):
    """Each row that was drawn is a state, a reward and whether it terminated."""
    explained = 0
    for ending in {outcome[1:] for outcome in outcomes}:
        chance = sum(outcome[0] for outcome in outcomes if outcome[1:] == ending)
        count = np.count_nonzero((drawn == ending).all(axis=1))
        assert abs(count / len(drawn) - chance) < 0.06
        explained += count
    assert explained == len(drawn)


@pytest.mark.parametrize(("name", "arguments"), TOY_TEXT, ids=str)
def test_outcomes_come_as_often_as_gymnasiums_table_says(name, arguments):
    (ours,), drawn = Copies(name, arguments).envs, np.zeros((2000, 3))
    for state, choices in gymnasium.make(name, **arguments).unwrapped.P.items():
        for action, outcomes in choices.items():
            draw_outcomes(ours, int(state), action, drawn)
            assert_as_often_as_listed(drawn, outcomes)


@pytest.mark.parametrize("states", [4, 19])
def test_the_walk_moves_as_the_table_that_it_publishes_says(states):
    ours = Copies("RandomWalk-v0", {"states": states}, copies=2000)
    table, step = gymnasium.make("RandomWalk-v0", states=states).unwrapped.P, ours.step
    for position in range(1, states + 1):
        for env in ours.envs:
            env.position = position
        ours.move()
        drawn = np.column_stack([step.next_observations, step.rewards, step.terminated])
        assert_as_often_as_listed(drawn, table[position][0])


@tables
def test_start_states_come_as_often_as_in_gymnasium(name, arguments):
    starts = Copies(name, arguments).starts(10_000)
    expected = 10_000 * gymnasium.make(name, **arguments).unwrapped.initial_state_distrib
    counts = np.bincount(starts[:, 0].astype(int), minlength=len(expected))
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected))


def test_a_network_sees_a_state_as_one_hot():
    plain, hot = (Copies("Taxi-v4", copies=5, numbered=flag) for flag in (True, False))
    for _ in range(10):
        plain.move()
        hot.move()
        states = plain.step.next_observations[:, 0].astype(int)
        np.testing.assert_array_equal(hot.step.next_observations, np.eye(500)[states])


@tables
@pytest.mark.parametrize("gamma", [0.9, 1.0])
def test_exact_values_satisfy_the_bellman_equations(name, arguments, gamma):
    table = task_of(name, **arguments).transitions
    values = dict(zip(table.reachable.tolist(), exact_values(table, gamma), strict=True))
    theirs = gymnasium.make(name, **arguments).unwrapped
    assert values.keys() >= set(np.flatnonzero(theirs.initial_state_distrib))
    for state, value in values.items():
        backed_up = max(
            sum(p * (r + (0 if over else gamma * values[s])) for p, s, r, over in outcomes if p)
            for outcomes in (theirs.P[state][action] for action in range(theirs.action_space.n))
        )
        assert value == pytest.approx(backed_up, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "start", "value", "states"),
    [("FrozenLake-v1", 0, 14 / 17, 11), ("CliffWalking-v1", 36, -13, 37)],
)
def test_known_undiscounted_values(name, start, value, states):
    table = task_of(name).transitions
    assert len(table.reachable) == states
    assert exact_values(table, 1.0)[table.reachable == start] == pytest.approx(value)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("states", [1, 4, 19])
def test_the_random_walk_passes_gymnasiums_checker(states):
    check_env(gymnasium.make("RandomWalk-v0", states=states).unwrapped)


# Gymnasium's own Pendulum has actions of ±2, and its CartPole has unbounded speeds.
@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized", "ignore:.*infinity")
@pytest.mark.parametrize("name", catalogue.built_in())
def test_every_env_passes_gymnasiums_checker_once_exported(name):
    check_env(catalogue.built_in()[name].to_gymnasium(), skip_render_check=True)


@classic
def test_an_exported_env_stays_inside_its_observation_space(name):
    env = catalogue.built_in()[name].to_gymnasium()
    env.action_space.seed(0)
    for seed in range(6):
        (observation, _), ended = env.reset(seed=seed), False
        while not ended:
            action = EAGER[name](observation) if seed % 2 else env.action_space.sample()
            observation, _, terminated, truncated, _ = env.step(action)
            assert observation in env.observation_space
            ended = terminated or truncated


def test_an_exported_env_takes_its_settings_and_a_time_limit():
    walk = catalogue.built_in()["RandomWalk-v0"]
    env = walk.to_gymnasium(states=99, max_episode_steps=3)
    for seed in range(2):
        assert env.reset(seed=seed) == (50, {})
        assert [env.step(0)[3] for _ in range(3)] == [False, False, True]
    with pytest.raises(TypeError, match="no setting 'stats'"):
        walk.to_gymnasium(stats=99)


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


def test_an_env_that_a_script_registers_is_not_taken_for_ours(monkeypatch):
    class Mine(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 1, 7.0, True, False, {}

    spec = gymnasium.envs.registration.EnvSpec("DynaMaze-v0", Mine)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    run = tui_rl.run("q-learning", env=spec.id, episodes=2)
    assert (run.env, *run.configs[0].series("reward")) == ("gymnasium:DynaMaze-v0", 7, 7)
