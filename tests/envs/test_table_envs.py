"""Envs that are only a table, their masks, and exact values that obey those."""

import numpy as np
import pytest
from support.agents import task_of

import tui_rl
from tui_rl.envs import GridWorld, TableEnv, lookup
from tui_rl.envs import base as envs
from tui_rl.envs.racetrack import Racetrack
from tui_rl.maths import bellman
from tui_rl.maths.bellman import Transitions, exact_values, policy_values


class Toll(TableEnv):
    """A corridor where only the action of the state's own parity is allowed, and costs 1."""

    observation_space, action_space = tui_rl.Discrete(4), tui_rl.Discrete(2)

    def outcomes(self, state, action):
        return [(1, min(state + 1, 3), -1, state == 3)] if action == state % 2 else []


class Gate(tui_rl.Environment):
    observation_space, action_space = tui_rl.Discrete(1), tui_rl.Discrete(3)
    settings = (tui_rl.Count("open", 2, "The one action that is allowed.", high=3),)

    def __init__(self, settings):
        self.open = settings.open

    def reset(self):
        return 0

    def step(self, action):
        return 0, -1.0 * action, True

    def action_masks(self):
        return self.open == 0, self.open == 1, self.open == 2


def random_table(seed, states=12, actions=3, outcomes=4):
    rng, shape = np.random.default_rng(seed), (states, actions, outcomes)
    mask = rng.random(shape[:2]) < 0.6
    mask[np.arange(states), rng.integers(actions, size=states)] = True
    terminal = np.broadcast_to(np.arange(outcomes) == 0, shape)
    chance, start = rng.dirichlet(np.ones(outcomes), shape[:2]), np.full(states, 1 / states)
    following, reward = rng.integers(states, size=shape), rng.normal(size=shape)
    return Transitions(chance, following, reward, terminal, start, mask)


def backed_up(table, values, gamma):
    ahead = table.reward + gamma * np.where(table.terminal, 0, values[table.next_state])
    return (table.chance * ahead).sum(axis=2)


@pytest.mark.parametrize(("outcomes", "gamma"), [(4, 0.9), (4, 1.0), (40, 0.99)])
def test_exact_values_take_the_best_allowed_action(outcomes, gamma):
    table = random_table(0, outcomes=outcomes)
    values = exact_values(table, gamma)
    q = backed_up(table, values, gamma)
    np.testing.assert_allclose(np.where(table.mask, q, -np.inf).max(axis=1), values, atol=1e-9)
    assert (q.max(axis=1) > values + 0.01).any()


@pytest.mark.parametrize("dense_states", [0, 100])
def test_a_policys_values_satisfy_its_bellman_equation(dense_states, monkeypatch):
    monkeypatch.setattr(bellman, "DENSE_STATES", dense_states)
    table = random_table(1)
    policy = table.mask / table.mask.sum(axis=1, keepdims=True)
    values = policy_values(table, policy, 1.0)
    np.testing.assert_allclose((policy * backed_up(table, values, 1.0)).sum(1), values, atol=1e-9)


def test_a_policy_that_never_ends_has_no_undiscounted_values():
    table = task_of("CliffWalking-v1").transitions
    assert policy_values(table, np.tile([0.3, 0, 0, 0.7], (48, 1)), 1.0) is None


@pytest.mark.parametrize("arguments", [{}, {"obey_mask": True}], ids=["compiled", "exported"])
def test_agents_obey_a_tables_mask(arguments):
    run = tui_rl.run("q-learning", env=Toll, env_args=arguments, episodes=30, epsilon=1, jobs=1)
    assert run.configs[0].backend == "compiled" + "+gymnasium" * len(arguments)
    assert set(run.to_pandas()["length"]) == {4}


def test_any_compiled_env_can_have_a_mask():
    run = tui_rl.run("q-learning", env=Gate, episodes=30, epsilon=1, jobs=1)
    assert run.configs[0].backend == "compiled"
    assert set(run.to_pandas()["reward"]) == {-2}


def test_an_env_without_a_mask_pays_nothing_for_them():
    assert not task_of("Taxi-v4").masked
    assert task_of("Taxi-v4").transitions.mask is None
    assert not task_of("gymnasium:Taxi-v4").transitions.mask.all()


@pytest.mark.parametrize(
    ("outcomes", "complaint"),
    [
        ([(0.5, 0, 0, True)], "action 0 in state 0 has chances that do not add up to 1"),
        ([(1, 4, 0, True)], "action 0 in state 0 leads to a state that does not exist"),
        ([], "state 0 allows no action"),
    ],
)
def test_a_faulty_table_is_named(outcomes, complaint):
    kind = type("Faulty", (Toll,), {"outcomes": lambda *_: outcomes})
    with pytest.raises(tui_rl.InputError, match=complaint):
        lookup._compiled(kind, "{}")


def test_walls_and_edges_block_and_the_wind_lifts():
    class Yard(GridWorld):
        map, wind = ("#..", "S.G"), (0, 1, 0)

    table = envs.task_of(Yard.made_with({})).transitions
    assert table.next_state[3, :, 0].tolist() == [3, 4, 3, 3]
    assert table.next_state[4, :, 0].tolist() == [1, 2, 4, 4]
    assert exact_values(table, 1.0)[table.reachable == 3] == -3


@pytest.mark.parametrize("track", ["narrow", "wide"])
@pytest.mark.parametrize("is_limited", [True, False])
def test_the_car_keeps_to_its_physics(track, is_limited):
    """Its velocity is followed here, apart from the env's table."""
    env = Racetrack.to_gymnasium(track=track, speed_limit=is_limited, noise=0)
    rows, cells = env.tui_rl_scene["map"], env.tui_rl_scene["cells"]
    rng, (state, info) = np.random.default_rng(0), env.reset(seed=0)
    velocity, moves = np.zeros(2, int), 0
    for _ in range(1500):
        speeds = velocity + np.array([divmod(action, 3) for action in range(9)]) - 1
        legal = (speeds >= 0).all(1) & (speeds <= 4).all(1) & speeds.any(1) | (not is_limited)
        assert info.get("action_mask", np.ones(9)).tolist() == legal.tolist()
        action, before = rng.choice(np.flatnonzero(legal)), divmod(cells[state], len(rows[0]))
        state, reward, terminated, _, info = env.step(action)
        row, column = divmod(cells[state], len(rows[0]))
        velocity = speeds[action]
        assert (reward, terminated) == (-1, rows[row][column] == "G")
        if terminated:
            (state, info), velocity = env.reset(), 0 * velocity
        elif (row, column) == (before[0] - velocity[0], before[1] + velocity[1]):
            moves += 1
        else:
            assert rows[row][column] == "S"
            velocity = 0 * velocity
    assert moves > 500
