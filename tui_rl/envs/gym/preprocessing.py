"""What is usually done to each family of envs before an agent sees it."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from tui_rl.envs.gym.wrapping import wrappers_of

ATARI_FRAME_SKIP = STACKED_FRAMES = 4
NOOP, FIRE = 0, 1


def make_mujoco(spec: Any, arguments: dict[str, Any]) -> Any:
    import mujoco

    if not mujoco.get_mju_user_warning():  # or it leaves MUJOCO_LOG.TXT in the user's folder
        mujoco.set_mju_user_warning(warnings.warn)
    return gymnasium.make(spec, **arguments)


def make_box2d(spec: Any, arguments: dict[str, Any]) -> Any:
    env = NewWorld(gymnasium.make(spec, **arguments))
    if spec.name != "CarRacing":
        return env
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), STACKED_FRAMES)


class NewWorld(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An episode follows from its seed alone: a used world solves contacts in another order."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        inner: Any = self.unwrapped
        inner._destroy()
        used = inner.world  # alive until the reset has let go of its bodies
        inner.world = type(used)(gravity=tuple(used.gravity))
        return self.env.reset(seed=seed, options=options)


def make_atari(spec: Any, arguments: dict[str, Any]) -> Any:
    """As in Mnih et al. (2015). RAM, sound and a continuous joystick are left as they are."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or it prints a banner
    given = spec.kwargs | arguments
    if given.get("obs_type") == "ram" or given.get("sound_obs") or given.get("continuous"):
        return gymnasium.make(spec, **arguments)
    # The emulator's own skipping would hide the last two frames, whose maximum shows what flickers.
    single_frames: Any = {"frameskip": 1, "obs_type": "grayscale", "max_episode_steps": -1}
    env = wrappers.AtariPreprocessing(
        gymnasium.make(spec, **arguments | single_frames),
        frame_skip=arguments.get("frameskip", ATARI_FRAME_SKIP),
    )
    limit = arguments.get("max_episode_steps")
    scored = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(env, limit) if limit else env)
    return wrappers.FrameStackObservation(AtariLives(scored), STACKED_FRAMES)


class AtariLives(gymnasium.Wrapper[Any, Any, Any, Any]):
    """For the learner, each life is an episode and each reward is its sign. The game goes on."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.lives, self.lost_life = 0, False
        # Some games wait for the button before each life.
        has_button = env.unwrapped.get_action_meanings()[FIRE] == "FIRE"
        self.first_action = FIRE if has_button else NOOP

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # A game may show no lives for some frames before it is over.
        self.lost_life = 0 < info["lives"] < self.lives and not (terminated or truncated)
        self.lives = info["lives"]
        sign = float(np.sign(float(reward)))
        return observation, sign, terminated or self.lost_life, truncated, info

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if not self.lost_life:
            self.env.reset(seed=seed, options=options)
        observation, _, terminated, truncated, info = self.env.step(self.first_action)
        if terminated or truncated:
            observation, info = self.env.reset(seed=seed, options=options)
        self.lives, self.lost_life = info["lives"], False
        return observation, info


def make_minatar(spec: Any, arguments: dict[str, Any]) -> Any:
    return MinAtarStart(gymnasium.make(spec, **arguments))


class MinAtarStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An episode follows from its seed alone: the one before leaves it no sticky action."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        env.unwrapped.seed(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        game = self.unwrapped.game  # type: ignore[attr-defined]
        game.last_action = NOOP
        if seed is not None:  # the same numbers as from a new generator, which is slow to make
            game.random.seed(seed)
        return self.env.reset(options=options)


def has_mission(env: Any) -> bool:
    """Whether it observes as MiniGrid does: a picture, and words that have no fixed size."""
    space = env.observation_space
    parts = space.spaces if isinstance(space, spaces.Dict) else {}
    return "image" in parts and type(parts.get("mission")).__name__ == "MissionSpace"


class MiniGridPicture(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Only the picture. A cell's object, colour and state are numbers that have no order, so each
    value gets a plane of its own."""

    def __init__(self, env: Any) -> None:
        from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX, STATE_TO_IDX

        super().__init__(env)
        self.observation_space = picture = env.observation_space["image"]
        self.is_coded = picture.shape[2] == 3 and not _is_drawn(env)
        if self.is_coded:
            # In a view of the whole grid, the agent's state is which of four ways it faces.
            sizes = [len(OBJECT_TO_IDX), len(COLOR_TO_IDX), max(len(STATE_TO_IDX), 4)]
            self.observation_space = spaces.Box(0, 1, (*picture.shape[:2], sum(sizes)), bool)
            cells = np.arange(picture.shape[0] * picture.shape[1]).reshape(*picture.shape[:2], 1)
            self.first_planes = np.cumsum([0, *sizes[:-1]]) + sum(sizes) * cells

    def observation(self, observation: Any) -> Any:
        if not self.is_coded:
            return observation["image"]
        planes = np.zeros(self.observation_space.shape or (), bool)
        planes.put(self.first_planes + observation["image"], True)
        return planes


def _is_drawn(env: Any) -> bool:
    """Whether one of MiniGrid's wrappers has put pixels or coordinates in place of the codes."""
    return any(type(w).__name__.startswith(("RGBImg", "SymbolicObs")) for w in wrappers_of(env))
