"""What a replay keeps of an episode: the env's poses, and what the agent then made of each state."""

import math
from typing import Any

import numpy as np

from tui_rl.runs.model import Sample
from tui_rl.training.trial import Trial

MOST_STATES = 4000


def take_sample(trial: Trial, with_frames: bool) -> Sample:
    task, sample = trial.job.task, Sample(episode=trial.tracker.episodes)
    if with_frames:
        frames = trial.frames.latest()
        sample.frames = _short(frames) if task.replayed else frames.astype(int).tolist()
    if 0 < task.states <= MOST_STATES and task.scene.get("kind") != "numbers":
        numbers = np.arange(task.states, dtype=np.float32)[:, None]
        batches = (
            [numbers] if task.numbered else list(np.eye(task.states, dtype=np.float32)[:, None])
        )
        sample.values = _short(_gathered(trial.agent.state_values, batches))
        sample.actions = _gathered(trial.agent.greedy_actions, batches).astype(int).tolist()
    return sample


def _gathered(method: Any, batches: list[Any]) -> Any:
    return np.concatenate([[], *(found for found in map(method, batches) if found is not None)])


def _short(values: Any) -> Any:
    """As lists, to three decimals. What is not finite becomes None."""
    exact = np.asarray(values, float)
    finite = np.abs(exact) < math.inf
    short = exact.round(3)
    return (short if finite.all() else np.where(finite, short, np.array(None))).tolist()
