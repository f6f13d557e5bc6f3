"""What the methods that learn linear action values share: a table, or tile coding."""

from typing import Any

import numpy as np

from tui_rl.agents.base import Agent, Settings
from tui_rl.agents.common import epsilon_decay
from tui_rl.agents.parts import epsilon_greedy
from tui_rl.agents.parts.truth import Truth
from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.tiles import Tiling
from tui_rl.maths.traces import padded
from tui_rl.maths.vectors import copy, require


class Features(Compiled):
    """x(s, a) has a 1 for each active tile, in action a's column. A table is a single tiling."""

    is_constant = True

    def __init__(self, settings: Settings, task: Task) -> None:
        self.tilings: int = 1 if task.states else settings.tilings
        tiles = task.states or settings.tiles
        self.tiling = Tiling(task.observation_low, task.observation_high, self.tilings, tiles)
        self.actions, self.size = task.actions, self.tiling.size * task.actions
        self.is_table = task.numbered
        self._tiles, self._active = (zeros(self.tilings, dtype=np.int64) for _ in range(2))
        self._values = np.zeros(task.actions)

    @unchecked_kernel
    def tiles(self, observation: Floats) -> Ints:
        if self.is_table:
            require(len(observation) == 1 and 0 <= observation[0] < self.tiling.size)
            self._tiles[0] = observation[0]
        else:
            self.tiling.locate(observation, self._tiles)
        return self._tiles

    @unchecked_kernel
    def active(self, observation: Floats, action: int) -> Ints:
        """Where x(s, a) is 1."""
        for i, tile in enumerate(self.tiles(observation)):
            self._active[i] = tile * self.actions + action
        return self._active

    @unchecked_kernel
    def values(self, w: Floats, observation: Floats) -> Floats:
        """wᵀx(s, a) for each action."""
        require(len(w) >= self.size)
        tiles = self.tiles(observation)
        for action in range(self.actions):
            total = 0.0
            for tile in tiles:
                total += w[np.uint64(tile * self.actions + action)]
            self._values[action] = total
        return self._values


class LinearController(Agent):
    """Q(s, a) = wᵀx(s, a), with an ε-greedy policy."""

    schedules = (epsilon_decay,)
    reports = ("rms_error", "epsilon")
    report_digits = {"rms_error": 6, "epsilon": 3}
    tabular = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma = settings.gamma
        self.features, self.truth = Features(settings, task), Truth(task, settings.gamma)
        self.w, self.best_w = (zeros(padded(self.features.size), dtype=float) for _ in range(2))

    def action_values(self, observation: Floats) -> Floats:
        """Q(s, ·), valid until the next call."""
        return self.features.values(self.w, observation)

    def value(self, features: Ints) -> float:
        total = 0.0
        for feature in features:
            total += self.w[feature]
        return total

    def step_size(self) -> float:
        """α is shared among the tilings."""
        return self.live.alpha / self.features.tilings

    def choose(self, action_values: Floats, step: Step) -> int:
        self.epsilon = self.live.epsilon
        return epsilon_greedy(action_values, self.epsilon, step, self.rng)

    def act(self, step: Step) -> None:
        step.actions[0, 0] = self.choose(self.action_values(step.observations[0]), step)

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.truth.rms_error(self.w, self.features.actions)

    def keep_best(self, step: Step) -> None:
        copy(self.w, self.best_w)

    def table(self) -> Floats:
        """The weights by tile and action."""
        return self.w[: self.features.size].reshape(-1, self.features.actions)

    def state_values(self, observations: Floats) -> Floats:
        return self.table()[observations[:, 0].astype(int)].max(axis=1)

    def greedy_actions(self, observations: Floats) -> Ints:
        return self.table()[observations[:, 0].astype(int)].argmax(axis=1)

    def policy_parts(self) -> dict[str, Any]:
        if self.features.is_table:
            return {"kind": "table", "table": self.table()}
        tiling = self.features.tiling
        return {
            "kind": "tiles",
            "table": self.table(),
            "tile_low": tiling.low,
            "tile_scale": tiling.scale,
            "tile_offsets": tiling.offsets,
            "tile_side": tiling.side,
        }

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions < 2:
            return "needs a choice of discrete actions"
        if not task.states and not np.all(task.observation_high - task.observation_low < 1e30):
            return "needs observations that are finite in number, or bounded so as to be tiled"
        return None
