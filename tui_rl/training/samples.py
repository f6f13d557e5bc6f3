"""What is kept of a first seed for replays and charts: the env's poses through an episode, and
the agent's view of each state."""

import zlib
from base64 import b64decode, b64encode
from functools import cached_property
from inspect import ismethod
from typing import Any

import numpy as np

from tui_rl.agents import Agent, Predictor
from tui_rl.arrays import Floats, Ints
from tui_rl.envs import Discrete, Task
from tui_rl.errors import as_text
from tui_rl.runs import layout
from tui_rl.runs.model import Sample
from tui_rl.training.job import Job
from tui_rl.training.sample_times import ValueTimes, next_sample
from tui_rl.training.timeline import NEVER
from tui_rl.training.tracker import FRAMES, POWERS_OF_TEN
from tui_rl.training.trial import Trial

MOST_WEIGHTS = 32
MOST_MOVES = 3000  # numbers, in the actions that a sample keeps
PICTURE_SIZE = 4000  # characters; a sample ends early once its pictures fill ten times this


class Sampler:
    """Says where the loop must pause for a job's samples, and takes them."""

    def __init__(self, job: Job) -> None:
        self._task, self._replays, self._times = job.task, job.sampling, ValueTimes()
        has_values = layout.shape_of(job.task.scene) or _is_short_list(job.task)
        has_values = has_values or job.agent.weights is not Agent.weights
        if job.value_times and job.sampling is not None and has_values and not job.evaluate:
            self._times = job.value_times
        has_policy = job.agent.greedy_actions is not Agent.greedy_actions
        self._values_any_state = has_policy or issubclass(job.agent, Predictor)
        self.episode = self.step = NEVER

    def plan(self, episodes: int, steps: int, has_begun: bool) -> None:
        """Set the next `episode` and `step` to pause at."""
        if self._replays is not None:
            due = (next_sample(episodes, self._replays), self._times.next("episodes", episodes))
            self.episode = min(filter(None, due), default=NEVER)
            step = self._times.next("steps", steps if has_begun else -1)
            self.step = NEVER if step is None else step

    def _is_replayed(self, episode: int) -> bool:
        return episode == next_sample(max(episode - 1, 0), self._replays or ())

    def due(self, trial: Trial, episodes: int, steps: int) -> list[Sample]:
        found = self._at_step(trial) if steps >= self.step else []
        if episodes == self.episode:
            found += self._at_episode(trial, with_frames=self._is_replayed(episodes))
        return found

    def final(self, trial: Trial, at_an_episodes_end: bool) -> list[Sample]:
        episodes = trial.tracker.episodes
        found = self._at_step(trial) if self._times.unit == "steps" else []
        if self._replays is not None and episodes and not self._is_replayed(episodes):
            found += self._at_episode(trial, with_frames=at_an_episodes_end)
        return found

    def _at_step(self, trial: Trial) -> list[Sample]:
        sample = Sample(episode=trial.tracker.episodes, step=trial.step.count)
        self._keep_view(sample, trial)
        return [sample] if sample.values or sample.actions or sample.weights else []

    def _at_episode(self, trial: Trial, with_frames: bool) -> list[Sample]:
        """Where values are sampled by step, an episode keeps only its frames."""
        sample, has_values = Sample(episode=trial.tracker.episodes), self._times.unit != "steps"
        if with_frames:
            _keep_episode(sample, trial)
        if has_values:
            self._keep_view(sample, trial)
        return [sample] if with_frames or has_values else []

    @cached_property
    def _probes(self) -> list[Floats]:
        """A `state_values` that stands alone may be meant only for finite states."""
        task = self._task
        return _probes(task) if task.states or task.actions == 1 or self._values_any_state else []

    def _keep_view(self, sample: Sample, trial: Trial) -> None:
        agent = trial.agent
        with np.errstate(all="ignore"):  # it may have diverged
            if self._probes:
                _keep_values(sample, agent, self._probes, self._task)
            weights = agent.weights() if ismethod(agent.weights) else None  # or a user's array
            if weights is not None and np.size(weights) <= MOST_WEIGHTS:
                sample.weights = _significant(weights)
        if not trial.job.env.uses_gymnasium:
            changes = trial.env.envs[0].scene_changes()
            sample.scene = {name: np.asarray(value).tolist() for name, value in changes.items()}


def _keep_episode(sample: Sample, trial: Trial) -> None:
    task = trial.job.task
    if task.scene.get("kind") == "text" and (text := _rendered(trial)):
        sample.frames, sample.pictures = text
    else:
        frames = trial.frames.latest()
        poses = (
            frames.astype(float).round(3) if task.replayed else np.nan_to_num(frames).astype(int)
        )
        sample.frames = _as_lists(poses)
    if task.scene.get("renders"):
        sample.seed, actions = trial.env.last_game()
        moves = actions[: max(MOST_MOVES // task.action_size, 1)].astype("<f4")
        sample.moves = b64encode(zlib.compress(moves.tobytes())).decode() if len(moves) else None


def _keep_values(sample: Sample, agent: Agent, batches: list[Floats], task: Task) -> None:
    values, best = (_gathered(ask, batches) for ask in (agent.state_values, agent.greedy_actions))
    if best.ndim == 2:
        if task.scene.get("moves"):
            sample.ties = (best @ 2 ** np.arange(best.shape[1])).astype(int).tolist()
        best = best.argmax(axis=1)
    sample.values, sample.actions = _significant(values), best.astype(int).tolist()


def _is_short_list(task: Task) -> bool:
    return task.numbered and task.states <= layout.MOST_NUMBERED


def _probes(task: Task) -> list[Floats]:
    """An observation for each place that is drawn, in batches, as the agent would see them."""
    scene, axes = task.scene, layout.quantities(task.scene)
    if not task.states:
        if len(axes) != task.observation_size or layout.place_count(scene) > layout.MOST_PLACES:
            return []
        lattice = np.meshgrid(*(axis.positions for axis in axes), indexing="ij")
        return [np.stack(lattice, axis=-1).reshape(-1, len(axes)).astype(np.float32)]
    shape = layout.shape_of(scene)
    is_kept = shape != "arms" and (shape or _is_short_list(task) or scene.get("kind") == "taxi")
    if not (is_kept and 0 < len(states := _drawn_states(task)) <= layout.MOST_PLACES):
        return []
    if task.numbered:
        return [states.astype(np.float32)[:, None]]
    if not isinstance(task.observation_space, Discrete):
        return []
    return [np.eye(1, task.states, state, np.float32) for state in states.tolist()]


def _drawn_states(task: Task) -> Ints:
    """On a grid, the first state of each cell. State 0 stands in where a cell has none."""
    states, places = np.arange(task.states), layout.place_count(task.scene)
    if layout.shape_of(task.scene) != "grid":
        return states[: places or None]
    cells, first = np.unique(layout.cells_of(task.scene, states), return_index=True)
    found = np.zeros(places, int)
    found[cells[cells >= 0]] = first[cells >= 0]
    return found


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


def _gathered(method: Any, batches: list[Floats]) -> Any:
    answers = map(method, batches) if ismethod(method) else ()  # or a user's array of that name
    return np.concatenate([found for found in answers if found is not None] or [[]])


def _significant(values: Any) -> Any:
    """To six digits, and 22 decimals. Dividing by a power of ten leaves no stray digits."""
    exact = np.ravel(values).astype(float)
    places = np.nan_to_num(5 - np.floor(np.log10(np.abs(exact))), posinf=0, neginf=0)
    scale = POWERS_OF_TEN[places.clip(0, len(POWERS_OF_TEN) - 1).astype(int)]
    return _as_lists(np.rint(exact * scale) / scale + 0.0)


def _as_lists(values: Floats) -> Any:
    """What is not finite becomes None."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
