"""Each kind of features against its formula, and the settings that choose them."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.agents import task_of

import tui_rl
from tui_rl.agents.parts import features_for
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.records import new_record

WALK = {"env": "RandomWalk-v0", "states": 1000, "jump": 100}
STATES = np.arange(1, 1001)


def features_of(task, actions=1, **settings):
    return features_for(SimpleNamespace(**settings), task.tabular, actions)


def matrix(task, observations, **settings):
    """X, from the estimates that each weight gives by itself."""
    features = features_of(task, **settings)
    rows = np.array(observations, np.float32).reshape(len(observations), -1)
    return np.hstack([features.estimates(w, rows) for w in np.eye(features.size)])


def test_groups_divide_the_states_between_the_ends():
    found = matrix(task_of(**WALK), STATES, features="aggregation", groups=10)
    np.testing.assert_array_equal(found, np.eye(10)[(STATES - 1) // 100])


def test_fifty_tilings_are_200_wide_and_4_apart():
    found = matrix(task_of(**WALK), STATES, features="tiles", tiles=5, tilings=50)
    tiles = [np.eye(6)[(STATES - 1 + 4 * tiling) // 200] for tiling in range(50)]
    np.testing.assert_array_equal(found, np.hstack(tiles))


@pytest.mark.parametrize("kind", ["polynomial", "fourier"])
def test_a_basis_follows_its_formula(kind):
    task, shares = task_of("MountainCar-v0"), np.random.default_rng(0).random((20, 2))
    observations = task.observation_low + shares * (task.observation_high - task.observation_low)
    orders = np.array([(i, j) for i in range(4) for j in range(4)])
    powers, cosines = (shares[:, None] ** orders).prod(2), np.cos(np.pi * shares @ orders.T)
    found = matrix(task, observations, features=kind, order=3)
    np.testing.assert_allclose(found, cosines if kind == "fourier" else powers, atol=1e-5)


def test_a_grids_states_are_grouped_by_row_and_column():
    found = matrix(task_of("FrozenLake-v1"), range(16), features="aggregation", groups=2)
    blocks = np.kron([[0, 1], [2, 3]], np.ones((2, 2)))
    np.testing.assert_array_equal(found.argmax(axis=1).reshape(4, 4), blocks)


@pytest.mark.parametrize("kind", ["table", "aggregation", "tiles", "polynomial", "fourier", "env"])
def test_every_estimate_starts_at_the_value_asked_for(kind):
    sizes = {"groups": 3, "tiles": 2, "tilings": 5, "order": 2}
    features = features_of(task_of("Baird-v0"), 2, features=kind, **sizes)
    found = features.estimates(features.first_weights(1.5), np.arange(7.0)[:, None])
    np.testing.assert_allclose(found, np.full((7, 2), 1.5))


def configurations(algorithm, env, **settings):
    experiment = Experiment.of(algorithm, settings, env=env, steps=10)
    return [config.settings for config in new_record(plan(experiment)).configs]


@pytest.mark.parametrize(
    ("env", "kind"),
    [("CliffWalking-v1", "table"), ("MountainCar-v0", "tiles"), ("Baird-v0", "env")],
)
def test_the_default_suits_the_env(env, kind):
    assert configurations("q-learning", env)[0]["features"] == kind


def test_a_size_multiplies_only_the_kinds_that_have_it():
    found = configurations(
        "td-lambda", "RandomWalk-v0", features="table,polynomial,fourier", order="1,2"
    )
    assert sorted((c["features"], c.get("order", 0)) for c in found) == [
        ("fourier", 1),
        ("fourier", 2),
        ("polynomial", 1),
        ("polynomial", 2),
        ("table", 0),
    ]


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("MountainCar-v0", {"features": "table"}, "finite number of states"),
        ("CliffWalking-v1", {"features": "env"}, "features of its own"),
        ("CliffWalking-v1", {"order": 2}, "features=polynomial or fourier"),
        ("CliffWalking-v1", {"tilings": 2}, "features=tiles"),
        ("Acrobot-v1", {"features": "fourier", "order": 9}, r"10\^6 features"),
    ],
)
def test_features_that_do_not_suit_are_refused(env, settings, message):
    with pytest.raises(tui_rl.InputError, match=message):
        configurations("q-learning", env, **settings)
