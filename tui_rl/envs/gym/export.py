"""Any `Environment` as a Gymnasium env."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from tui_rl.envs.base import Environment, task_of
from tui_rl.envs.gym import spaces
from tui_rl.envs.spaces import Discrete
from tui_rl.maths.bellman import Outcome
from tui_rl.maths.random import Random


class GymnasiumEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["ansi"], "render_fps": 5}
    # Whether a seed makes the env afresh. Our training turns this off, as it seeds every episode.
    starts_anew = True

    def __init__(
        self, kind: type[Environment], render_mode: str | None = None, **arguments: Any
    ) -> None:
        time_limit = arguments.pop("max_episode_steps", None)
        declared = {setting.name: setting for setting in kind.settings}
        checked = {k: declared[k].one(v) if k in declared else v for k, v in arguments.items()}
        if (unknown := checked.keys() - declared.keys()) and not kind.takes_any_argument:
            raise TypeError(f"{kind.__name__} has no setting {min(unknown)!r}")
        self._arguments = checked
        self.env = env = kind.made_with(checked)
        env.rng = Random()
        self.observation_space = spaces.from_ours(env.observation_space)
        self.action_space = spaces.from_ours(env.action_space)
        self.tui_rl_scene = env.scene
        self.render_mode, self._latest = render_mode, None
        self.tui_rl_task = task = task_of(env)
        self._elapsed, self._time_limit = 0, time_limit or task.time_limit
        if task.transitions:
            self.initial_state_distrib = task.transitions.start

    @cached_property
    def P(self) -> list[list[list[Outcome]]]:
        """Its table, as the toy-text envs publish theirs."""
        if not (table := self.tui_rl_task.transitions):
            raise AttributeError("it has no table of transitions")
        columns = np.stack([table.chance, table.next_state, table.reward, table.terminal], -1)
        return [
            [[(p, int(s), r, bool(done)) for p, s, r, done in row] for row in rows]
            for rows in columns.tolist()
        ]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None and self.starts_anew:  # an env may remember its earlier episodes
            self.env, rng = self.env.made_with(self._arguments), self.env.rng
            self.env.rng = rng
        self.env.rng.state = int(self.np_random.integers(2**63))
        self._elapsed = 0
        return self._converted(self.env.reset()), self._mask()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        space = self.env.action_space
        if isinstance(space, Discrete):
            action = int(action)
        else:
            action = np.clip(np.ravel(action).astype(float), space.low.ravel(), space.high.ravel())
        observation, reward, terminated = self.env.step(action)
        self._elapsed += 1
        truncated = self._elapsed >= self._time_limit
        info = {name: float(getattr(self.env, name)) for name in self.env.reports} | self._mask()
        return self._converted(observation), float(reward), bool(terminated), truncated, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return self.env.render(self._latest) or ""

    def _mask(self) -> dict[str, Any]:
        if not self.tui_rl_task.masked:
            return {}
        return {"action_mask": np.array(self.env.action_masks(), np.int8)}

    def _converted(self, observation: Any) -> Any:
        self._latest = self.env.observation_space.element(observation)
        return self._latest
