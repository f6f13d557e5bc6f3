"""Playing one episode in an env that draws it. This runs in a process of its own, never beside
training: drawing can be slow, can crash, and can draw random numbers."""

import io
import math
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from tui_rl import user_code
from tui_rl.agents.common import ACTION_HEADS
from tui_rl.envs import Environment, Step, Task, ToyText, lookup
from tui_rl.envs.catalogue import built_in
from tui_rl.envs.gym import describe, rendering
from tui_rl.errors import InputError, TrialError, quoted
from tui_rl.runs import layout
from tui_rl.runs.model import Film, Sample
from tui_rl.training import checkpoint, lettering, samples
from tui_rl.training.job import Job
from tui_rl.training.seeding import seed_globals
from tui_rl.training.timeline import settings_for
from tui_rl.training.tracker import Frames

# For a terminal and for a GIF: the most pixels on a side, and the most frames a second.
SCREEN_PIXELS, SCREEN_RATE, GIF_PIXELS, GIF_RATE = 240, 10, 480, 25
GIF_FRAMES = 1000  # a longer episode is shown faster
USUAL_RATE = 10  # steps a second, for an env that does not say
NO_OPENGL = "MuJoCo needs OSMesa or EGL to draw: apt install libosmesa6"
NO_PICTURES = "This env renders no pictures or text."
OTHER_LUCK = "same actions, other luck: the env ignores its seed"


@dataclass
class Playing:
    """An episode under way. `steps` pauses at its start, and after each step."""

    steps: Iterator[None]
    render: Callable[[], Any]
    rate: float = USUAL_RATE  # steps a second
    remarks: list[str] = field(default_factory=list)


class Camera:
    """What `execution/child.py` serves: a recorded episode's frames, or a policy's GIF."""

    def __init__(self) -> None:
        self._env: Any = None

    def replay(
        self, name: str, settings: dict[str, Any], code: tuple[Any, ...], sample: Sample
    ) -> None:
        """Get ready to give a sample's frames. `code` is the run's files, and their folder."""
        self.close()
        with user_code.Sources(*code).in_use():
            recipe = lookup.recipe_for(name, settings)
            task = recipe.task.by_head if settings.get(ACTION_HEADS.name) else recipe.task
            if sample.moves:
                playing = self._replaying(recipe, task.compact, sample)
            else:
                playing = _posing(recipe, sample)
        stride = math.ceil(playing.rate / SCREEN_RATE)
        self._playing, self._frames = playing, _frames(playing, lambda step: step % stride == 0)

    def more_frames(self, seconds: float) -> Film:
        film, deadline = Film(rate=self._playing.rate), time.monotonic() + seconds
        for step, frame in self._frames:
            film.steps.append(step)
            is_text = isinstance(frame, str)
            film.frames.append(frame if is_text else np.asarray(_image(frame, SCREEN_PIXELS)))
            if time.monotonic() >= deadline:
                break
        else:
            film.is_whole = True
        film.remark = next(iter(self._playing.remarks), "")
        return film

    def _replaying(self, recipe: lookup.EnvRecipe, task: Task, sample: Sample) -> Playing:
        self._env = env = rendering.drawing_copy(recipe, task, ("ansi", "rgb_array"), SCREEN_PIXELS)
        if env is None:
            raise InputError("This env draws only in a window.")
        rendering.simplify_for_terminal(env.envs[0])
        env.rng = SimpleNamespace(below=lambda _: sample.seed)
        moves, step, poses = samples.moves_of(sample, task), Step(task), Frames(task, 1)
        # A wrapper may scale observations by what it has learnt, and so rightly give others.
        recorded = sample.frames if describe.is_unchanged(env.envs[0]) else []

        def steps() -> Iterator[None]:
            taken, pose = 0, poses.poses[0, 0]
            for taken, _ in enumerate(_episode(env, step, len(moves))):
                poses.keep(step.observations[0], pose)
                if taken < len(recorded) and len(recorded[taken]) == len(pose):
                    expected = np.array(recorded[taken], float)
                    if not np.allclose(pose, expected, atol=2e-3, equal_nan=True):
                        playing.remarks.append(OTHER_LUCK)
                yield
                step.actions[0] = moves[min(taken, len(moves) - 1)]
            if taken < len(moves):
                playing.remarks.append(OTHER_LUCK)

        playing = Playing(steps(), lambda: rendering.rendered(env.envs[0]), _rate(env))
        return playing

    def gif(self, job: Job) -> bytes:
        """One greedy episode of the job's policy."""
        playing = self._acting(job)
        stride = math.ceil(playing.rate / GIF_RATE)
        milliseconds, images = round(100 * stride / playing.rate) * 10, list[Any]()

        def is_wanted(step: int) -> bool:
            return step % stride == 0

        for _, frame in _frames(playing, is_wanted):
            if len(images) == GIF_FRAMES:
                images, stride = images[::2], 2 * stride
            images.append(frame if isinstance(frame, str) else _gif_frame(frame))
        if not any(images):
            raise InputError(NO_PICTURES)
        if isinstance(images[0], str):  # only now is it known how much room the text needs
            images = [*map(_gif_frame, lettering.pictures_of(images, GIF_PIXELS))]
        durations = [milliseconds] * (len(images) - 1) + [1000]  # the ending stays, to be seen
        file = io.BytesIO()
        images[0].save(file, "GIF", append_images=images[1:], duration=durations, loop=0)
        return file.getvalue()

    def _acting(self, job: Job) -> Playing:
        user_code.remember(job.classes)
        task, recipe, seed = job.task, job.env, job.seeds[0]
        seed_globals(seed)
        agent = job.agent(settings_for(job.agent, job.settings), task, seed)
        wrappers, step = checkpoint.restore_policy(agent, job), Step(task)
        step.learning, step.greedy = False, True
        is_map = task.scene.get("kind") == "grid" and not _is_toy_text(recipe)
        if not recipe.uses_gymnasium and (is_map or recipe.maker.render is not Environment.render):
            env, rate = recipe.make(task, 1), float(USUAL_RATE)

            def render() -> Any:
                row = step.observations[0]
                is_one_hot = not (task.replayed or task.numbered)
                pose = row.argmax(keepdims=True) if is_one_hot else row
                seen = task.observation_space.element(pose)
                if is_map:
                    return _map_with(task.scene | env.envs[0].scene_changes(), seen)
                return env.envs[0].render(seen)
        else:
            recipe = recipe if recipe.uses_gymnasium else _gymnasium_twin(recipe)
            self._env = env = rendering.drawing_copy(
                recipe, task, ("rgb_array", "ansi"), GIF_PIXELS
            )
            if env is None:
                raise InputError(NO_PICTURES)
            env.play_with(wrappers)
            rate = _rate(env)

            def render() -> Any:
                return rendering.rendered(env.envs[0])

        def steps() -> Iterator[None]:
            env.rng.seed(seed, 0)
            for _ in _episode(env, step, task.time_limit):
                yield
                agent.act(step)

        return Playing(steps(), render, rate)

    def close(self) -> None:
        if env := self._env:
            self._env = None
            env.close()


def _is_toy_text(recipe: lookup.EnvRecipe) -> bool:
    return recipe.maker in built_in().values() and issubclass(recipe.maker, ToyText)


def _map_with(scene: layout.Scene, state: int) -> str:
    """A grid as text, with a red @ in the state's cell."""
    cells, width = [*"".join(scene["map"])], layout.grid_size(scene)[1]
    if (here := layout.cells_of(scene, np.array([state]))[0]) >= 0:
        cells[here] = "\x1b[1;31m@\x1b[0m"
    return "\n".join(" ".join(cells[i : i + width]) for i in range(0, len(cells), width))


def _gymnasium_twin(recipe: lookup.EnvRecipe) -> lookup.EnvRecipe:
    """A user's copy or subclass keeps the names, but may behave in another way."""
    name = recipe.maker.id
    if lookup.find(name) is not recipe.maker:
        raise InputError(NO_PICTURES)
    return lookup.recipe(f"gymnasium:{name}", recipe.arguments)


def _posing(recipe: lookup.EnvRecipe, sample: Sample) -> Playing:
    """An `Environment` draws from an observation alone."""
    env, shown = recipe.maker.made_with(recipe.arguments), list[Any]()

    def steps() -> Iterator[None]:
        for pose in sample.frames:
            shown[:] = [recipe.task.observation_space.element(np.array(pose, float))]
            yield

    return Playing(steps(), lambda: env.render(shown[0]))


def _episode(env: Any, step: Step, most_steps: int) -> Iterator[None]:
    """Pause with each observation, for the next action to be filled in. Lives are one episode."""
    env.reset(step, 0)
    yield
    for _ in range(most_steps):
        env.step(step)
        step.observations[:] = step.next_observations
        step.elapsed += 1
        step.count += 1
        if step.game_goes_on[0]:
            step.game_goes_on[0] = step.terminated[0] = step.truncated[0] = step.elapsed[0] = 0
            env.reset(step, 0)
        yield
        if step.terminated[0] or step.truncated[0]:
            return


def _frames(playing: Playing, is_wanted: Callable[[int], bool]) -> Iterator[tuple[int, Any]]:
    """Each with its step. The last is always among them."""
    step = drawn = 0
    for step, _ in enumerate(playing.steps):
        if is_wanted(step):
            drawn = step
            yield step, _frame(playing)
    if drawn != step:
        yield step, _frame(playing)


def _frame(playing: Playing) -> Any:
    try:
        frame = playing.render()
    except Exception as error:
        places = traceback.extract_tb(error.__traceback__)
        if any(place.filename.endswith("mujoco_rendering.py") for place in places):
            raise TrialError(NO_OPENGL) from error
        if "pygame" in str(error) and "install" in str(error):
            raise TrialError("Drawing this env needs pygame: pip install pygame-ce") from error
        raise
    if isinstance(frame, str):
        return frame[: samples.PICTURE_SIZE * 5]
    if not samples.is_picture(frame):
        raise TrialError(f"The env's render gave {quoted(frame)}, not text or a picture.")
    return frame


def _image(frame: Any, most_pixels: int) -> Image.Image:
    """Floats and flags run from 0 to 1, unless any is larger."""
    pixels = np.asarray(frame)
    if pixels.dtype != np.uint8:
        is_share = pixels.dtype.kind in "fb" and np.nanmax(pixels) <= 1
        pixels = np.nan_to_num(pixels * (255.0 if is_share else 1.0)).clip(0, 255).astype(np.uint8)
    is_grey = pixels.ndim == 3 and pixels.shape[2] == 1
    image = Image.fromarray(pixels[..., 0] if is_grey else pixels).convert("RGB")
    image.thumbnail((most_pixels, most_pixels), Image.Resampling.BOX)
    return image


def _gif_frame(frame: Any) -> Image.Image:
    image = _image(frame, GIF_PIXELS)
    if (zoom := GIF_PIXELS // max(image.size)) > 1:
        image = image.resize((zoom * image.width, zoom * image.height), Image.Resampling.NEAREST)
    return image.quantize(method=Image.Quantize.FASTOCTREE)


def _rate(vector: Any) -> float:
    rate = vector.envs[0].metadata.get("render_fps")
    return min(max(float(rate or USUAL_RATE), 1.0), 200.0)
