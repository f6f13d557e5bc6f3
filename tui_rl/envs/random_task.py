from collections.abc import Mapping
from typing import Any

import numpy as np

from tui_rl.envs import Count, Number, TableEnv, Transitions

ACTIONS = 2
MOST_OUTCOMES = 5_000_000


class RandomTask(TableEnv):
    """Earn what you can where the transitions and their rewards were drawn at random.

    The book's figures 8.7 and 8.8. Each of two actions leads to one of `branching` states, or ends
    the episode. Each of those outcomes has its own reward, drawn once from N(0, 1).
    """

    id = "RandomTask-v0"
    settings = (
        Count("states", 1000, "How many states there are.", high=100_000),
        Count("branching", 3, "The equally likely next states of each action.", high=10_000),
        Number("ending", 0.1, "The chance that a step ends the episode.", low=0, high=1, step=0.05),
        Count(
            "task",
            "seed",
            "Which of the random tasks. With seed, each trial has its own.",
            low=0,
            high=2**32 - 1,
            log=False,
            words=("seed",),
        ),
    )

    def __init__(self, settings: Any) -> None:
        self.shape = (settings.states, ACTIONS, settings.branching + 1)
        self.ending, self.task = settings.ending, 0 if settings.task == "seed" else settings.task
        self.continuing = not self.ending
        if np.prod(self.shape) > MOST_OUTCOMES:
            raise ValueError(f"states × branching must be under {MOST_OUTCOMES // ACTIONS:,}")
        super().__init__(settings)

    @classmethod
    def for_trial(cls, arguments: Mapping[str, Any], seed: int, steps: int) -> dict[str, Any]:
        return {"task": seed} if arguments["task"] == "seed" else {}

    def tabulate(self) -> Transitions:
        """The last outcome ends the episode."""
        rng, (states, _, outcomes) = np.random.default_rng(self.task), self.shape
        chance, terminal = np.empty(self.shape), np.zeros(self.shape, bool)
        chance[...], chance[..., -1] = (1 - self.ending) / (outcomes - 1), self.ending
        terminal[..., -1] = True
        return Transitions(
            chance=chance,
            next_state=rng.integers(states, size=self.shape),
            reward=rng.normal(size=self.shape),
            terminal=terminal,
            start=1.0 * (np.arange(states) == 0),
        )
