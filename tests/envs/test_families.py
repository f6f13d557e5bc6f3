"""The standard benchmarks, by their plain ids, against their own libraries."""

import json
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from support.optional import needs_atari, where_installed
from support.saved import FROZEN
from support.training import job_of

import tui_rl
from tui_rl import snapshot
from tui_rl.envs import Step, lookup
from tui_rl.envs.gym import describe
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.planning.plan import plan
from tui_rl.planning.trust import check_trainable
from tui_rl.training.trainer import Trainer

KNOWN = {
    "HalfCheetah-v5": ("mujoco", (17,), 1),
    "BipedalWalker-v3": ("box2d", (24,), 1),
    "MinAtar/Breakout-v1": ("minatar", (10, 10, 4), 1),
    "MiniGrid-DoorKey-5x5-v0": ("minigrid", (7, 7, 21), 1),
    "ALE/Breakout-v5": ("atari", (4, 84, 84), 4),
}


def made(name, **arguments):
    recipe = lookup.recipe(name, arguments)
    return describe.make(recipe.maker, recipe.arguments)


@pytest.mark.parametrize("name", where_installed(*KNOWN))
def test_each_family_starts_and_goes_on_from_a_checkpoint(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe, rng = lookup.recipe(name, {}), np.random.default_rng(0)
    task = recipe.task.compact
    assert (task.family, task.observation_space.shape, task.stacked) == KNOWN[name]

    def take_step(vector, step, action):
        step.actions[:] = action
        vector.step(step)
        seen = step.next_observations.copy()
        if step.terminated[0] or step.truncated[0]:
            vector.reset(step, 0)
        return seen

    size = (220, task.action_size)
    actions = rng.integers(task.actions, size=size) if task.actions else rng.normal(size=size)
    (first, step), (second, echo) = ((recipe.make(task, 1), Step(task)) for _ in range(2))
    first.reset(step, 0)
    for action in actions[:200]:
        take_step(first, step, action)
    snapshot.Reader(snapshot.dumps({"env": first})).read("env", second)
    for action in actions[200:]:
        assert np.array_equal(take_step(first, step, action), take_step(second, echo, action))
    assert not list(tmp_path.glob("MUJOCO*"))


class OwnHopper(HopperEnv):
    pass


def test_a_subclass_is_of_the_family():
    assert lookup.recipe(tui_rl.user_code.reference(OwnHopper), {}).task.family == "mujoco"


def test_a_missing_package_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(InputError, match=r"Install it with: pip install ale-py$"):
        lookup.recipe("ALE/NotRegistered-v5", {})


def test_minatar_plays_as_a_new_env_with_that_seed_does():
    ours, rng = made("MinAtar/Asterix-v1"), np.random.default_rng(0)
    for seed in range(20):
        theirs = gymnasium.make("MinAtar/Asterix-v1")
        assert np.array_equal(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])
        for action in rng.integers(1, 5, size=30):
            np.testing.assert_equal(ours.step(action), theirs.step(action))


@pytest.mark.parametrize("wrappers", [None, "FullyObsWrapper"])
def test_minigrid_planes_hold_the_whole_picture(wrappers):
    ours = made("MiniGrid-DoorKey-5x5-v0", wrappers=wrappers)
    planes, picture = ours.reset(seed=1)[0], ours.env.reset(seed=1)[0]["image"]
    parts = np.split(planes, [11, 17], axis=2)
    assert np.array_equal(np.stack([part.argmax(axis=2) for part in parts], 2), picture)
    assert (planes.sum(axis=2) == 3).all()


@needs_atari
@pytest.mark.parametrize("name", ["ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_atari_skips_four_frames_once(name):
    env = made(name)
    start = env.reset(seed=0)[1]["episode_frame_number"]
    assert env.step(0)[4]["episode_frame_number"] == start + 4


@needs_atari
def test_an_atari_row_is_a_whole_game_with_its_true_score():
    settings = {"learning_starts": 10**6, "buffer_size": 2000, "backend": "compiled", "conv": None}
    experiment = Experiment.of(
        "dqn", settings | {"hidden": "1"}, env="ALE/SpaceInvaders-v5", episodes=1
    )
    trainer = Trainer(replace(job_of(experiment), sampling=None))
    (row,) = trainer.advance(1e9).rows["episodes"]
    replay, steps = trainer.trial.agent.replay, trainer.trial.step.count
    assert replay.terminated[:steps].sum() == 3 and row[2] == steps
    assert set(replay.rewards[:steps]) == {0, 1}
    assert row[3] >= 5 * replay.rewards[:steps].sum()  # the least that an invader is worth


@needs_atari
def test_a_released_run_stays_without_preprocessing(tmp_path):
    old = json.loads((FROZEN / "finished.json").read_text())
    old["header"]["env"] = "ale_py:ALE/Pong-v5"
    (tmp_path / "finished.json").write_text(json.dumps(old))
    record = tui_rl.load(tmp_path / "finished.json").record
    check_trainable(record, trust=True)
    for settings in (
        record.configs[0].settings,
        {k: v[0] for k, v in record.experiment.grids[0].items()},
    ):
        task = lookup.recipe(record.configs[0].env, lookup.arguments_in(settings)).task
        assert task.observation_space.shape == (210, 160, 3)


@pytest.mark.parametrize(
    ("package", "env", "settings", "advice"),
    [
        ("minatar", "MinAtar/Breakout", {}, "as in MinAtar/Breakout-v1"),
        ("minatar", "MinAtar/Breakout-v1", {"conv": ["8k3", "8k11"]}, "kernel of 11 does not fit"),
        (
            "minigrid",
            "BabyAI-GoToRedBall-v0",
            {},
            r"of 'mission'.*Observation\(\['direction', 'image'",
        ),
    ],
)
def test_what_cannot_train_is_refused_with_a_way_on(package, env, settings, advice):
    pytest.importorskip(package)
    with pytest.raises(InputError, match=advice):
        plan(Experiment.of("ppo", settings, env=env))
