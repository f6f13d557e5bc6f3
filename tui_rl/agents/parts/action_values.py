"""What the methods that learn linear action values share: a table, or tile coding."""

from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.agents.parts.exploration import EpsilonGreedy
from tui_rl.agents.parts.prediction import Truth
from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.tiles import Tiling
from tui_rl.maths.traces import Traces
from tui_rl.maths.vectors import copy
from tui_rl.settings import Count, Settings

TILES = (
    Count(
        "tilings",
        8,
        "Overlapping grids over continuous observations.",
        high=64,
        when=("finite", False),
    ),
    Count("tiles", 8, "Tiles along each side of a grid.", high=1000, when=("finite", False)),
)


class LinearController(Agent):
    """Q(s, a) is the sum of one weight per active tile. A table is a single tiling."""

    reports = ("rms_error", "epsilon")
    tabular = True

    @classmethod
    def objection(cls, task: Task) -> str | None:
        if task.actions < 2:
            return "needs a choice of discrete actions"
        if not task.states and not np.all(task.observation_high - task.observation_low < 1e30):
            return "needs observations that are finite in number, or bounded so as to be tiled"
        return None

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        tilings, tiles = (1, task.states) if task.states else (settings.tilings, settings.tiles)
        self.alpha, self.gamma = settings.alpha / tilings, settings.gamma
        self._tiling = Tiling(task.observation_low, task.observation_high, tilings, tiles)
        self.table = Traces(self._tiling.size * task.actions)
        self.w, self.best_w = self.table.w, np.zeros(len(self.table.w))
        self.exploration = EpsilonGreedy(settings)
        self._truth = Truth(task, settings.gamma)
        self._features = zeros(tilings, dtype=np.int64)
        self._action_values = np.zeros((1, task.actions))

    @kernel
    def action_values(self, observation: Floats) -> Floats:
        tiles, values = self._features, self._action_values
        self._tiling.locate(observation, tiles)
        for action in range(values.shape[1]):
            values[0, action] = 0.0
            for tile in tiles:
                values[0, action] += self.w[tile * values.shape[1] + action]
        return values

    @kernel
    def features_taken(self, step: Step) -> Ints:
        """The weights that make up Q(s, a) for the step just taken."""
        features = self._features
        self._tiling.locate(step.observations[0], features)
        for i in range(len(features)):
            features[i] = features[i] * self._action_values.shape[1] + int(step.actions[0, 0])
        return features

    @kernel
    def choose(self, observation: Floats, step: Step) -> int:
        return self.exploration.choose(self.action_values(observation), step, self.rng)

    @kernel
    def conclude(self, step: Step, diverged: bool) -> None:
        step.diverged = diverged
        if diverged or step.ended[0]:
            self.rms_error = self._truth.rms_error(self.w, self._action_values.shape[1])
            self.epsilon = self.exploration.epsilon

    @kernel
    def keep_best(self, step: Step) -> None:
        copy(self.w, self.best_w)

    def state_values(self, observations: Floats) -> Floats:
        return np.array([self.action_values(row).max() for row in observations])

    def policy_parts(self) -> dict[str, Any]:
        tiling = self._tiling
        return {
            "kind": "tiles",
            "table": self.w.reshape(tiling.size, -1),
            "tile_low": tiling.low,
            "tile_scale": tiling.scale,
            "tile_offsets": tiling.offsets,
            "tile_side": tiling.side,
        }
