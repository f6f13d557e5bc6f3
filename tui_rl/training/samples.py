"""What a replay keeps of an episode: the env's poses, and the agent's view of each state."""

import math
import zlib
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.envs import Task
from tui_rl.errors import as_text
from tui_rl.runs.model import Sample
from tui_rl.training.tracker import FRAMES
from tui_rl.training.trial import Trial

MOST_STATES = 4000
MOST_MOVES = 3000  # numbers, in the actions that a sample keeps
PICTURE_SIZE = 4000  # characters; a sample ends early once its pictures fill ten times this


def take_sample(trial: Trial, with_frames: bool) -> Sample:
    task, sample = trial.job.task, Sample(episode=trial.tracker.episodes)
    kind = task.scene.get("kind")
    if with_frames and kind == "text" and (text := _rendered(trial)):
        sample.frames, sample.pictures = text
    elif with_frames:
        frames = trial.frames.latest()
        sample.frames = (
            _short(frames) if task.replayed else np.nan_to_num(frames).astype(int).tolist()
        )
    if with_frames and task.scene.get("renders"):
        sample.seed, actions = trial.env.last_game()
        moves = actions[: max(MOST_MOVES // task.action_size, 1)].astype("<f4")
        sample.moves = b64encode(zlib.compress(moves.tobytes())).decode() if len(moves) else None
    if 0 < task.states <= MOST_STATES and kind not in ("numbers", "text"):
        numbers = np.arange(task.states, dtype=np.float32)[:, None]
        batches = (
            [numbers] if task.numbered else list(np.eye(task.states, dtype=np.float32)[:, None])
        )
        sample.values = _short(_gathered(trial.agent.state_values, batches))
        found = [a for a in map(trial.agent.greedy_actions, batches) if a is not None]
        best = np.concatenate(found) if found else np.zeros(0)
        sample.actions = (best.argmax(axis=1) if best.ndim > 1 else best).astype(int).tolist()
    return sample


def moves_of(sample: Sample, task: Task) -> Floats:
    most = 4 * task.action_size * FRAMES
    data = zlib.decompressobj().decompress(b64decode(sample.moves or ""), most)
    return np.frombuffer(data, "<f4").reshape(-1, task.action_size)


def is_picture(frame: Any) -> bool:
    """Pixels by row and column: grey, or with three or four channels."""
    is_array = isinstance(frame, np.ndarray) and frame.size > 0 and frame.dtype.kind in "biuf"
    return is_array and (frame.ndim == 2 or frame.shape[2:] in ((1,), (3,), (4,)))


def _rendered(trial: Trial) -> tuple[list[list[float | None]], list[str]] | None:
    """Each frame's place among the pictures, and those: a picture that comes again is kept once.

    None if they are pixels, which would be large, and are drawn again when they are watched.
    """
    env, pictures, frames = trial.env.envs[0], dict[str, int](), []
    for pose in trial.frames.latest():
        if is_picture(drawn := env.render(trial.job.task.observation_space.element(pose))):
            return None
        picture = as_text(str(drawn))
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
