"""The random walk as a Gymnasium environment. Importing this module registers it."""

from typing import Any

import gymnasium
from gymnasium.spaces import Discrete

from tui_rl.envs.random_walk import STATES, walk_transitions


class RandomWalkEnv(gymnasium.Env[int, int]):
    def __init__(self, states: int = STATES.default) -> None:
        table = walk_transitions(STATES.one(states))
        self.observation_space = Discrete(len(table.start))  # type: ignore[assignment]
        self.action_space = Discrete(1)  # type: ignore[assignment]
        columns = (table.chance, table.next_state, table.reward, table.terminal)
        self.P = {
            state: {0: list(zip(*(column[state, 0].tolist() for column in columns), strict=True))}
            for state in range(len(table.start))
        }
        self.initial_state_distrib = table.start
        self.position = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = int(self.initial_state_distrib.argmax())
        return self.position, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        _, self.position, reward, terminated = self.P[self.position][0][self.np_random.integers(2)]
        return self.position, reward, terminated, False, {}


gymnasium.register("RandomWalk-v0", f"{__name__}:RandomWalkEnv")
