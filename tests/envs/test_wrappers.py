"""Wrapped envs train, resume, play and export."""

from dataclasses import replace
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from support.manual import assert_same_episodes
from support.training import job_of, load_exported, restarts, rows_after_a_stop, rows_of

import tui_rl
from tui_rl import snapshot
from tui_rl.envs import Step
from tui_rl.envs.gym import describe
from tui_rl.envs.gym.attributes import prepare_to_play
from tui_rl.envs.gym.vector import GymnasiumVectorEnv
from tui_rl.experiment import Experiment
from tui_rl.training.trainer import Trainer


def pendulum():
    return gymnasium.make("Pendulum-v1", max_episode_steps=20)


class Game(gymnasium.Env):
    """Three lives of four steps. Each step pays 7, whatever is done."""

    observation_space, action_space = spaces.Box(0, 255, (6, 6, 3), np.uint8), spaces.Discrete(2)

    def picture(self):
        return self.np_random.integers(256, size=(6, 6, 3), dtype=np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.lives = 0, 3
        return self.picture(), {}

    def step(self, action):
        self.steps += 1
        self.lives = 3 - self.steps // 4
        return self.picture(), 7.0, not self.lives, False, {}


class EpisodicLife(gymnasium.Wrapper):
    """As for Atari: after a lost life, a reset only takes a step."""

    def __init__(self, env):
        super().__init__(env)
        self.lives, self.is_over = 0, True

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.is_over, lost = terminated or truncated, self.unwrapped.lives < self.lives
        self.lives = self.unwrapped.lives
        return observation, reward, terminated or lost, truncated, info

    def reset(self, **options):
        observation = (self.env.reset(**options) if self.is_over else self.env.step(0))[0]
        self.lives = self.unwrapped.lives
        return observation, {}


class OneLife(EpisodicLife):
    def reset(self, **options):
        self.is_over = True
        return super().reset(**options)


class Noisy(gymnasium.Wrapper):
    """Makes its generator late, and keeps a function and its env among its data."""

    def __init__(self, env):
        super().__init__(env)
        self.kept = SimpleNamespace(count=0, envs=[env], shift=lambda x: x + env.spec.order_enforce)

    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return self.env.reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.kept.count += 1
        return observation, self.kept.shift(reward) + self.rng.random() + self.kept.count, *rest


def continuous_stack():
    env = wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(pendulum()))
    env = wrappers.NormalizeObservation(wrappers.ClipAction(env))
    env = wrappers.TransformObservation(env, lambda x: np.clip(x, -10, 10), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda r: np.clip(r, -10, 10))


def atari_stack(lives=EpisodicLife):
    env = wrappers.ClipReward(lives(wrappers.RecordEpisodeStatistics(Game())), -1, 1)
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)


def as_dict():
    return wrappers.TimeAwareObservation(pendulum(), flatten=False)


WRAPPED = {
    "AddWhiteNoise": lambda: wrappers.AddWhiteNoise(Game(), 0.5),
    "Autoreset": lambda: wrappers.Autoreset(pendulum()),
    "ClipAction": lambda: wrappers.ClipAction(pendulum()),
    "ClipReward": lambda: wrappers.ClipReward(pendulum(), -1, 1),
    "DelayObservation": lambda: wrappers.DelayObservation(pendulum(), 2),
    "DiscretizeAction": lambda: wrappers.DiscretizeAction(pendulum(), 3),
    "DiscretizeObservation": lambda: wrappers.DiscretizeObservation(pendulum(), 3),
    "DtypeObservation": lambda: wrappers.DtypeObservation(pendulum(), np.float64),
    "FilterObservation": lambda: wrappers.FilterObservation(as_dict(), ["obs"]),
    "FlattenObservation": lambda: wrappers.FlattenObservation(as_dict()),
    "FrameStackObservation": lambda: wrappers.FrameStackObservation(pendulum(), 3),
    "GrayscaleObservation": lambda: wrappers.GrayscaleObservation(Game()),
    "MaxAndSkipObservation": lambda: wrappers.MaxAndSkipObservation(Game(), 2),
    "NormalizeObservation": lambda: wrappers.NormalizeObservation(pendulum()),
    "NormalizeReward": lambda: wrappers.NormalizeReward(pendulum()),
    "ObstructView": lambda: wrappers.ObstructView(Game(), 0.3, 2),
    "RepeatAction": lambda: wrappers.RepeatAction(pendulum(), 2),
    "RescaleAction": lambda: wrappers.RescaleAction(pendulum(), -1, 1),
    "RescaleObservation": lambda: wrappers.RescaleObservation(pendulum(), -1, 1),
    "ReshapeObservation": lambda: wrappers.ReshapeObservation(pendulum(), (3, 1)),
    "StickyAction": lambda: wrappers.StickyAction(pendulum(), 0.3),
    "TimeAwareObservation": as_dict,
    "TransformAction": lambda: wrappers.TransformAction(pendulum(), lambda a: -a, None),
    "own": lambda: Noisy(pendulum()),
    "continuous stack": continuous_stack,
    "atari stack": atari_stack,
}


@pytest.mark.filterwarnings("ignore:.*precision", "ignore:overflow encountered in cast")
@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_env_is_restored_at_any_step(name):
    spec = gymnasium.envs.registration.EnvSpec("Wrapped-v0", WRAPPED[name])
    task = describe._describe(describe.make(spec, {}), obeys_mask=True)

    def take_step(env, step, t):
        if t == 0 or step.terminated[0] or step.truncated[0]:
            env.reset(step, 0)
        step.actions[0], step.truncated[0] = t % 2, False
        env.step(step)
        return [*step.observations[0], *step.next_observations[0], step.rewards[0]]

    env, step = GymnasiumVectorEnv(spec, {}, task, 1), Step(task)
    for t in range(25):
        take_step(env, step, 2 * t)
        copy, echo = GymnasiumVectorEnv(spec, {}, task, 1), Step(task)
        saved = snapshot.Reader(snapshot.dumps({"env": env, "step": step}))
        saved.read("env", copy), saved.read("step", echo)
        assert take_step(copy, echo, 2 * t + 1) == take_step(env, step, 2 * t + 1)
    player = describe.make(spec, {})
    prepare_to_play(player, env.save_state())
    assert player.reset(seed=1)[0] in player.observation_space


class Continuous(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(continuous_stack())


def test_the_usual_continuous_stack_resumes_plays_and_exports(tmp_path):
    options = {"env": Continuous, "normalise": False, "rollout": 64, "schedule_steps": 500}
    run = tui_rl.resume(tui_rl.run("ppo", steps=210, **options), steps=500)
    assert run.status == "finished" and not restarts(run.record)
    assert_same_episodes(run, tui_rl.run("ppo", steps=500, **options))
    assert np.isfinite(run.evaluate(2).greedy).all()
    exported = load_exported(run.export(tmp_path / "policy.pt"))
    assert exported["obs_rms"]["count"] > 50


def test_a_closure_and_what_comes_after_it_are_restored():
    def made(values):
        return {"function": lambda: values, "values": values}

    fresh, saved = made([0]), snapshot.Reader(snapshot.dumps({"all": made([5])}))
    saved.read("all", fresh)
    assert fresh["values"] == [5] and fresh["function"]() is fresh["values"]


class Atari(gymnasium.Wrapper):
    def __init__(self, lives=3):
        super().__init__(atari_stack(EpisodicLife if lives == 3 else OneLife))


PPO = {"n_envs": 2, "rollout": 16, "batch_size": 16}


@pytest.mark.parametrize(("lives", "length", "reward"), [(3, 10, 84), (1, 4, 28)])
def test_a_row_is_a_whole_game(lives, length, reward):
    run = tui_rl.run("ppo", env=Atari, env_args={"lives": lives}, steps=210, **PPO)
    assert set(run.configs[0].series("reward")) == {reward}
    assert set(run.configs[0].series("length")) == {length}  # the wrapper takes two steps itself
    played = run.evaluate(3)
    assert {*played.greedy.flat, *played.sampled.flat} == {reward}


def test_the_agent_sees_each_life_end():
    trainer = Trainer(replace(job_of(Experiment.of("dqn", env=Atari, steps=20)), sampling=None))
    trainer.advance(1e9)
    terminated = trainer.trial.agent.replay.terminated[:20]
    assert np.flatnonzero(terminated).tolist() == [3, 6, 9, 13, 16, 19]


@pytest.mark.parametrize("lives", [1, 3])
@pytest.mark.parametrize("steps", [4, 5, 10, 17])
def test_a_game_goes_on_from_where_it_was_stopped(lives, steps):
    experiment = Experiment.of("ppo", PPO | {"env.lives": lives}, env=Atari, steps=100)
    rows, went_on = rows_after_a_stop(experiment, steps)
    assert went_on
    np.testing.assert_array_equal(rows, rows_of(experiment))
