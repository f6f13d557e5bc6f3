"""What holds for all the built-in agents and envs."""

import importlib
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from support.agents import CHOICES, TORQUES, Driver, job_for, label, mixed_episodes, task_of

from tui_rl.agents import Agent, catalogue
from tui_rl.envs import Environment
from tui_rl.envs import catalogue as env_catalogue
from tui_rl.training.trainer import Trainer


def assert_compiles_wholly(algorithm, env):
    """One part that did not would leave it correct, and a hundred times slower."""
    update = Trainer(job_for(algorithm, env, steps=50), compiled_only=True).advance(1e6)
    assert (update.backend, update.notes, update.error) == ("compiled", [], None)
    assert update.steps[0] >= 50


@pytest.mark.parametrize(
    ("base", "attribute", "found"),
    [(Agent, "name", catalogue.built_in()), (Environment, "id", env_catalogue.built_in())],
)
def test_reading_the_source_finds_what_importing_it_does(base, attribute, found):
    package = sys.modules[base.__module__.removesuffix(".base")]
    walked = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    values = [v for one in walked for v in vars(importlib.import_module(one.name)).values()]
    named = {v for v in values if isinstance(v, type) and issubclass(v, base)}
    named = {kind for kind in named if vars(kind).get(attribute)}
    assert dict(found) == {getattr(kind, attribute): kind for kind in named}
    assert len(found) == len(named)


@pytest.mark.parametrize("algorithm", catalogue.built_in())
def test_every_agent_is_compiled(algorithm):
    assert_compiles_wholly(algorithm, catalogue.find(algorithm).default_env)


@pytest.mark.parametrize("env", env_catalogue.built_in())
def test_every_env_is_compiled(env):
    suited = (a for a in ("a2c", "td-lambda") if not catalogue.find(a).objection(task_of(env)))
    assert_compiles_wholly(next(suited), env)


@pytest.mark.parametrize(
    ("algorithm", "task", "changes"),
    [
        ("a2c", CHOICES, {}),
        ("ppo", CHOICES, {"n_envs": 1, "rollout": 7}),
        ("dqn", CHOICES, {"learning_starts": 4}),
        ("sac", TORQUES, {"learning_starts": 4}),
    ],
    ids=label,
)
def test_the_unit_of_the_rewards_does_not_change_what_is_learnt(algorithm, task, changes):
    losses = []
    for unit in (1, 1e-4, 1e6):
        driver = Driver(algorithm, task, hidden="9", **changes)
        for moves in mixed_episodes(np.random.default_rng(0), task):
            for move in moves:
                action = driver.act(move.observation)
                driver.feed(move._replace(action=action, reward=unit * np.sign(float(move.reward))))
        losses.append((driver.agent.value_loss, driver.agent.grad_norm))
    assert np.all(np.array(losses) > 0)
    np.testing.assert_allclose(losses[1:], [losses[0]] * 2, rtol=1e-3)


def test_reading_a_deep_agents_settings_loads_no_compiler():
    code = "import sys, tui_rl.agents.deep.td3; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "torch"} & {*loaded}
