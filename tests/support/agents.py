"""Driving agents by hand, and the autograd twins that their networks are compared with."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from tui_rl.agents import catalogue
from tui_rl.agents.parts.feature_choice import usual_features
from tui_rl.envs import Box, Discrete, Step, Task, lookup
from tui_rl.experiment import Budget
from tui_rl.jit import link
from tui_rl.jit.kernels import as_kernel
from tui_rl.maths.random import Random
from tui_rl.training.job import Job
from tui_rl.training.layout import recorded_columns
from tui_rl.training.timeline import Course, Timeline, settings_for
from tui_rl.training.trainer import Trainer

LOW, HIGH = np.array([-1.0, 2.0]), np.array([3.0, 2.5])
CHOICES = Task(Box(-1, 1, (5,)), Discrete(3), time_limit=12)
TORQUES = Task(Box(-1, 1, (5,)), Box(LOW, HIGH), time_limit=12)


class Move(NamedTuple):
    observation: object
    action: object
    reward: object
    reached: object
    terminated: object = False
    truncated: object = False


def compiled(method, *examples):
    """The method as the training loop calls it. Python would run an undecorated one itself."""
    link(method, *examples).compile()
    return lambda *arguments: as_kernel(method.__func__)(method.__self__, *arguments)


def task_of(env, **arguments):
    return lookup.recipe(env, arguments).task


def job_for(algorithm, env, *, episodes=None, steps=None, seeds=(0,), sampling=None, **changes):
    """With the declared defaults, which no tuning moves. `env` is a name or a recipe."""
    agent = catalogue.find(algorithm) if isinstance(algorithm, str) else algorithm
    declared = agent.declared()
    values = {name: setting.default for name, setting in declared.items()}
    recipe = lookup.recipe(env, {}) if isinstance(env, str) else env
    values |= {"features": usual_features(recipe.task)} if "features" in values else {}
    values |= {name.removesuffix("_"): value for name, value in changes.items()}
    return Job(
        agent=agent,
        settings={name: declared[name].one(value) for name, value in values.items()},
        env=recipe,
        budget=Budget.read(episodes, steps),
        columns={"episodes": recorded_columns(agent, recipe.task)["episodes"]},
        trials=list(range(len(seeds))),
        seeds=list(seeds),
        sampling=sampling,
    )


class Trained(NamedTuple):
    agent: object
    update: object
    episodes: dict  # each series by name, with one seed's episodes after another's


def train(algorithm, env, **options):
    """Run the real loop to its end, in this process."""
    trainer = Trainer(job := job_for(algorithm, env, **options))
    update = trainer.advance(1e6)
    trainer.close()
    assert update.error is None, update.error
    series = zip(job.columns["episodes"], update.rows["episodes"].T[2:], strict=True)
    return Trained(trainer.trial.agent, update, dict(series))


class Driver:
    """Does for an agent what the training loop does, with the transitions that a test chooses."""

    def __init__(self, algorithm, task, seed=0, **changes):
        job = job_for(algorithm, lookup.EnvRecipe(None, {}, task), steps=10**6, **changes)
        self.settings = SimpleNamespace(**job.settings)
        settings = settings_for(job.agent, job.settings)
        self.agent = job.agent(settings, job.task, seed)
        self.step = Step(job.task, job.agent.env_count(job.settings))
        self._timeline = Timeline(job.agent, settings.live)
        self._timeline.move_to(Course(job.settings, job.budget, job.timeline), 0, 0)
        self._methods = {
            name: compiled(getattr(self.agent, name), self.step)
            for name in ("start", "act", "observe", "update_reports")
        }
        self._call("start")

    def _call(self, name):
        self._timeline.schedules.apply(self.step.count, 0)
        self._methods[name](self.step)

    def act(self, observation):
        self.step.observations[:] = observation
        self._call("act")
        return self.step.actions.copy()

    def feed(self, *moves):
        step = self.step
        for move in moves:
            step.observations[:], step.actions[:] = move.observation, move.action
            step.rewards[:], step.next_observations[:] = move.reward, move.reached
            step.terminated[:], step.truncated[:] = move.terminated, move.truncated
            step.ended[:] = step.terminated | step.truncated
            step.elapsed[:] += 1
            step.count += len(step.rewards)
            step.largest_reward = max(step.largest_reward, np.abs(step.rewards).max())
            self._call("observe")
            if step.ended.any():
                self._call("update_reports")
            step.elapsed[step.ended] = 0

    def coming_draws(self):
        """A generator that gives the numbers that the agent's will give next."""
        twin = Random()
        twin.state = self.agent.rng.state
        return twin


def random_episode(rng, task, length, terminated=False, truncated=False):
    """Moves that follow on from each other, in numbers that single precision holds exactly."""
    observations = rng.normal(size=(length + 1, task.observation_size)).astype(np.float32)
    rewards = rng.normal(size=length).astype(np.float32)
    if task.actions:
        actions = rng.integers(task.actions, size=(length, 1))
    else:
        actions = rng.uniform(task.action_low, task.action_high, (length, task.action_size))
    moves = list(map(Move, observations, actions.astype(np.float32), rewards, observations[1:]))
    return [*moves[:-1], moves[-1]._replace(terminated=terminated, truncated=truncated)]


def mixed_episodes(rng, task):
    """Each way for an episode to end: on its own, on the time limit, both, and at once."""
    return [
        random_episode(rng, task, 7, terminated=True),
        random_episode(rng, task, task.time_limit, truncated=True),
        random_episode(rng, task, task.time_limit, terminated=True, truncated=True),
        random_episode(rng, task, 1, terminated=True),
        random_episode(rng, task, 3, truncated=True),
    ]


def as_tensors(moves):
    """One Move of tensors, whose first axis is time."""
    import torch

    columns = [torch.tensor(np.array(column, float)) for column in zip(*moves, strict=True)]
    return Move(*columns[:4], *(flags > 0 for flags in columns[4:]))


class Twin:
    """A double-precision torch copy of a network, with torch's own Adam."""

    def __init__(self, network, activation="relu"):
        import torch

        torch.set_num_threads(1)  # at these sizes, more threads only wait for a busy core
        self.original = network
        weights = {name: torch.tensor(w) for name, w in network.model.state_dict().items()}
        unit = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[activation]
        shapes = [w.shape for w in weights.values() if w.ndim == 2]
        layers = [part for out, into in shapes for part in (torch.nn.Linear(into, out), unit())]
        self.module = torch.nn.Sequential(*layers[:-1]).double()
        self.module.load_state_dict(weights)
        self.parameters = list(self.module.parameters())
        self.adam = torch.optim.Adam(self.parameters)

    def __call__(self, inputs):
        return self.module(inputs)

    def descend(self, loss, lr, max_norm=None):
        """One step. Return the gradient's norm before clipping."""
        import torch

        self.adam.zero_grad()
        loss.backward(inputs=self.parameters, retain_graph=True)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, max_norm or np.inf)
        self.adam.param_groups[0]["lr"] = lr
        self.adam.step()
        return norm.item()

    def follow(self, leader, tau):
        for mine, theirs in zip(self.parameters, leader.parameters, strict=True):
            mine.data = (1 - tau) * mine.data + tau * theirs.data

    def assert_same_weights(self, tolerance=2e-5):
        found = self.original.model.state_dict()
        for name, expected in self.module.state_dict().items():
            np.testing.assert_allclose(found[name], expected, rtol=0, atol=tolerance, err_msg=name)


def assert_reports(agent, **expected):
    """Adam ignores a loss's scale, so the reported losses and norms are what pin it down."""
    expected = {k: v.item() if hasattr(v, "item") else v for k, v in expected.items()}
    found = {name: getattr(agent, name) for name in expected}
    assert found == pytest.approx(expected, rel=2e-4, abs=2e-5)


class RunningScaler:
    """Normalisation by everything seen so far, and a prior that counts for 1e-4 of a row."""

    def __init__(self, enabled):
        self.enabled, self.seen = enabled, []

    def include(self, rows):
        self.seen.extend(np.array(rows, float, ndmin=2))

    def __call__(self, rows):
        if not self.enabled or not self.seen:
            return rows
        seen, count = np.array(self.seen), len(self.seen) + 1e-4
        mean = seen.sum(axis=0) / count
        variance = ((seen**2).sum(axis=0) + 1e-4) / count - mean**2
        return np.clip((rows - mean) / np.sqrt(variance + 1e-8), -10, 10)


def label(value):
    """A test's id, from the settings that it changes."""
    if isinstance(value, dict):
        return ",".join(f"{k}={v}" for k, v in value.items()) or "defaults"
    if isinstance(value, Task):
        return "discrete" if value.actions else "continuous"
    return None
