"""What a replay keeps of an episode: the env's poses, and the agent's view of each state."""

import math
from typing import Any

import numpy as np

from tui_rl.errors import as_text
from tui_rl.runs.model import Sample
from tui_rl.training.trial import Trial

MOST_STATES = 4000
PICTURE_SIZE = 4000  # characters; a sample ends early once its pictures fill ten times this


def take_sample(trial: Trial, with_frames: bool) -> Sample:
    task, sample = trial.job.task, Sample(episode=trial.tracker.episodes)
    kind = task.scene.get("kind")
    if with_frames and kind == "text":
        sample.frames, sample.pictures = _rendered(trial)
    elif with_frames:
        frames = trial.frames.latest()
        sample.frames = (
            _short(frames) if task.replayed else np.nan_to_num(frames).astype(int).tolist()
        )
    if 0 < task.states <= MOST_STATES and kind not in ("numbers", "text"):
        numbers = np.arange(task.states, dtype=np.float32)[:, None]
        batches = (
            [numbers] if task.numbered else list(np.eye(task.states, dtype=np.float32)[:, None])
        )
        sample.values = _short(_gathered(trial.agent.state_values, batches))
        sample.actions = _gathered(trial.agent.greedy_actions, batches).astype(int).tolist()
    return sample


def _rendered(trial: Trial) -> tuple[list[list[float | None]], list[str]]:
    """Each frame's place among the pictures, and those: a picture that comes again is kept once."""
    env, pictures, frames = trial.env.envs[0], dict[str, int](), []
    for pose in trial.frames.latest():
        picture = as_text(str(env.render(trial.job.task.observation_space.element(pose))))
        frames.append([float(pictures.setdefault(picture[:PICTURE_SIZE], len(pictures)))])
        if sum(map(len, pictures)) > 10 * PICTURE_SIZE:
            break
    return frames, list(pictures)  # type: ignore[return-value]


def _gathered(method: Any, batches: list[Any]) -> Any:
    return np.concatenate([[], *(found for found in map(method, batches) if found is not None)])


def _short(values: Any) -> Any:
    """As lists, to three decimals. What is not finite becomes None."""
    exact = np.asarray(values, float)
    finite = np.abs(exact) < math.inf
    short = exact.round(3)
    return (short if finite.all() else np.where(finite, short, np.array(None))).tolist()
