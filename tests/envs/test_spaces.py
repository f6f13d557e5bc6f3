"""The Gymnasium adapter honours all that a space allows."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    Graph,
    MultiBinary,
    MultiDiscrete,
    OneOf,
    Sequence,
    Text,
    Tuple,
)
from support.agents import Driver, train

from tui_rl.agents import catalogue
from tui_rl.envs import Step, lookup
from tui_rl.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")  # Gymnasium warns when it has to cast an action

INF = np.inf
FINITE = [
    (Discrete(3), 3),
    (Discrete(4, start=-2), 4),
    (Discrete(3, start=100, dtype=np.int8), 3),
    (MultiDiscrete([2, 3], start=[5, -1]), 6),
    (MultiDiscrete([[2, 3], [1, 2]], dtype=np.uint8), 12),
    (MultiDiscrete([1] * 70 + [3]), 3),
    (MultiBinary(3), 8),
    (MultiBinary([2, 2]), 16),
    (Box(np.array([-1, 3]), np.array([1, 4]), dtype=np.int16), 6),
    (Box(-128, 127, (1,), np.int8), 256),
    (Box(2, 5, (), np.int32), 4),
    (Box(0, 1, (2,), bool), 4),
    (Tuple([Discrete(2, start=1), MultiBinary(2)]), 8),
    (Dict([("z", Discrete(3)), ("a", Tuple([Discrete(2), MultiDiscrete([2], start=[7])]))]), 12),
]
CONTINUOUS = [
    Box(-1, 1, (2,)),
    Box(0.25, 0.5, ()),
    Box(-3, 0.7, (2, 1, 3), np.float64),
    Box(np.float32([-1, 10, 3]), np.float32([5, 10.1, 3])),
    Box(np.float16(0.1), np.float16(0.3), (2,), np.float16),
    Box(0.1, 0.3, (1,), np.float64),  # neither bound is a single-precision number
    Tuple([Box(0, 1, (2,)), Box(-7.3, -7.1, (1, 1), np.float64)]),
    Dict([("z", Box(1, 2, (1,))), ("a", Box(-2, -1, (2,)))]),
]
UNBOUNDED = [
    Box(-INF, INF, (2,)),
    Box(np.float32([0, -INF, 50]), np.float32([INF, -20, INF])),
    Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (1,)),
]
ONLY_OBSERVED = [
    Box(0, 255, (4, 4, 3), np.uint8),
    Box(-INF, INF, (2,), np.int32),
    MultiDiscrete([200, 200, 200]),
    Dict(place=Box(-1, 1, (2,)), holding=Discrete(3, start=1), flags=MultiBinary(2)),
    OneOf([Discrete(2), Box(0, 1, (2,))]),
    Text(4, charset="abc"),
]
PLAIN, EITHER = Box(-1, 1, (2,)), Discrete(2)


def short(value):
    return "".join(str(value).split())[:50]


class Spaces(gymnasium.Env):
    """Shows random observations, and notes everything that passes."""

    def __init__(self, observation_space, action_space, shown, taken):
        self.observation_space, self.action_space = observation_space, action_space
        self.shown, self.taken = shown, taken

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.show(), {}

    def step(self, action):
        self.taken.append(action)
        return self.show(), np.float32(1), False, False, {}

    def show(self):
        self.shown.append(self.observation_space.sample())
        return self.shown[-1]


class Registered:
    """An env with these spaces, as the adapter finds it by its id."""

    numbers = count()

    def __init__(self, observations, actions):
        self.name, self.shown, self.taken = f"Spaces{next(self.numbers)}-v0", [], []
        gymnasium.register(
            self.name,
            lambda: Spaces(observations, actions, self.shown, self.taken),
            max_episode_steps=10,
        )
        try:
            self.recipe = lookup.recipe(self.name, {})
        finally:
            del gymnasium.registry[self.name]
        self.task = self.recipe.task

    def play(self, actions, numbered=False):
        """Take these actions. Return the rows that an agent would have seen."""
        task = self.task.tabular if numbered else self.task
        env, step, rows = self.recipe.make(task, 1), Step(task), []
        for action in actions:
            env.reset(step, 0)
            step.actions[0] = action
            env.step(step)
            rows += [step.observations[0].copy(), step.next_observations[0].copy()]
        return np.array(rows)

    def train(self, algorithm, sampling=None, **changes):
        assert catalogue.find(algorithm).objection(self.task) is None
        return train(algorithm, self.recipe, episodes=4, sampling=sampling, **changes)


def flat(space, elements):
    return [tuple(gymnasium.spaces.flatten(space, element)) for element in elements]


@pytest.mark.parametrize(("space", "size"), FINITE, ids=short)
def test_each_action_number_is_a_different_element_of_the_space(space, size):
    env = Registered(PLAIN, space)
    assert env.task.actions == size
    env.play(range(size))
    assert all(action in space for action in env.taken)
    assert len(set(flat(space, env.taken))) == size


@pytest.mark.parametrize(("space", "size"), FINITE, ids=short)
def test_each_finite_observation_has_its_own_number(space, size):
    env = Registered(space, EITHER)
    assert env.task.states == size
    numbers = env.play([0] * 8 * size, numbered=True)[:, 0]
    assert set(numbers) == set(range(size))
    assert len(set(zip(numbers, flat(space, env.shown), strict=True))) == size


@pytest.mark.parametrize(
    "space", [*(space for space, _ in FINITE), *CONTINUOUS, *UNBOUNDED, *ONLY_OBSERVED], ids=short
)
def test_a_network_sees_observations_as_gymnasium_flattens_them(space):
    env = Registered(space, EITHER)
    rows, task = env.play([0] * 10), env.task
    np.testing.assert_array_equal(rows, np.float32(flat(space, env.shown)))
    assert np.all((task.observation_low - 1e-6 <= rows) & (rows <= task.observation_high + 1e-6))


@pytest.mark.parametrize("space", CONTINUOUS + UNBOUNDED, ids=short)
def test_continuous_actions_arrive_unchanged_or_clipped_into_the_space(space):
    env = Registered(PLAIN, space)
    space.seed(0)
    inside = flat(space, [space.sample() for _ in range(5)])
    env.play([*inside, -1e30, 1e30, 0])
    assert all(action in space for action in env.taken)
    np.testing.assert_allclose(flat(space, env.taken[:5]), inside, rtol=1e-6)


@pytest.mark.parametrize("space", CONTINUOUS + UNBOUNDED, ids=short)
def test_an_untrained_policy_explores_inside_the_bounds(space):
    env = Registered(PLAIN, space)
    driver = Driver("a2c", env.task)
    env.play([driver.act(0)[0] for _ in range(200)])
    taken, low, high = np.array(flat(space, env.taken)), env.task.action_low, env.task.action_high
    inside = (low < taken) & (taken < high)
    assert np.all((inside.mean(axis=0) > 0.4) | (low == high))


@pytest.mark.parametrize(
    ("algorithm", "actions", "changes"),
    [
        ("a2c", FINITE[-1][0], {}),
        ("a2c", UNBOUNDED[1], {}),
        ("ppo", FINITE[3][0], {"n_envs": 2, "rollout": 8}),
        ("ppo", CONTINUOUS[-2], {"n_envs": 2, "rollout": 8}),
        ("dqn", FINITE[1][0], {"learning_starts": 10}),
        ("sac", CONTINUOUS[3], {"learning_starts": 10}),
        ("sac", CONTINUOUS[-1], {"learning_starts": 10}),
    ],
    ids=short,
)
def test_an_agent_in_training_only_takes_actions_from_the_space(algorithm, actions, changes):
    env = Registered(ONLY_OBSERVED[3], actions)
    episodes = env.train(algorithm, **changes).episodes
    assert episodes["length"].tolist() == episodes["reward"].tolist() == [10] * 4
    assert np.isfinite([series[-1] for series in episodes.values()]).all()
    assert all(action in actions for action in env.taken)


def test_bytes_stay_bytes_in_the_replay_buffer_and_reach_the_network_as_shares_of_255():
    env = Registered(Box(0, 255, (2, 8, 3), np.uint8), EITHER)
    agent = env.train("dqn", learning_starts=10, batch_size=4, buffer_size=50).agent
    shown = np.array(env.shown[:44]).reshape(4, 11, 48)  # by episode, step and pixel
    for stored, expected in (
        (agent.replay.observations, shown[:, :-1]),
        (agent.replay.next_observations, shown[:, 1:]),
    ):
        assert stored.nbytes == 50 * 48
        np.testing.assert_array_equal(stored[:40], expected.reshape(40, 48), strict=True)
    inputs = agent.encoder.encode(agent.replay.observations[:4])
    np.testing.assert_allclose(inputs, shown[0, :4] / 255, rtol=1e-6)
    assert np.isfinite(agent.value_loss)


def test_a_replay_of_numbered_states_keeps_the_numbers():
    env = Registered(Tuple([Discrete(4), Discrete(3)]), EITHER)
    frames = env.train("q-learning", sampling=(1,)).update.samples[0].frames
    assert frames == [[3 * first + second] for first, second in env.shown[:11]]


@pytest.mark.parametrize(
    ("observations", "actions", "complaint"),
    [
        (Sequence(EITHER), EITHER, "observations.*no fixed size"),
        (Graph(PLAIN, None), EITHER, "observations.*no fixed size"),
        (Dict(fine=PLAIN, not_fine=Sequence(PLAIN)), EITHER, "observations.*no fixed size"),
        (gymnasium.Space(), EITHER, "observations.*no fixed size"),
        (PLAIN, Tuple([EITHER, PLAIN]), "actions.*neither"),
        (PLAIN, MultiBinary(32_769), "actions.*4,096"),
        (PLAIN, Discrete(4097), "actions.*4,096"),
        (PLAIN, Box(0, INF, (1,), np.int64), "actions.*neither"),
        (PLAIN, Text(3), "actions.*neither"),
        (PLAIN, Sequence(EITHER), "actions.*neither"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_unsupported_space_is_explained(observations, actions, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        Registered(observations, actions)
    assert caught.value.field == "env"


@pytest.mark.parametrize(
    ("algorithm", "observations", "actions"),
    [
        ("sac", PLAIN, EITHER),
        *(("sac", PLAIN, space) for space in UNBOUNDED),
        *(("q-learning", space, EITHER) for space in UNBOUNDED),
        ("q-learning", PLAIN, PLAIN),
        ("dqn", PLAIN, PLAIN),
        ("a2c", PLAIN, Discrete(1)),
        ("tdc", EITHER, EITHER),
        *(("td-lambda", space, EITHER) for space in UNBOUNDED),
    ],
    ids=short,
)
def test_an_algorithm_objects_to_spaces_that_it_cannot_learn(algorithm, observations, actions):
    assert "needs" in catalogue.find(algorithm).objection(Registered(observations, actions).task)
