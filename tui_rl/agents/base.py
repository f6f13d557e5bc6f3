"""What every algorithm is."""

import math
from typing import Any, ClassVar

from tui_rl.arrays import Floats
from tui_rl.envs.task import Step, Task
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.random import Random
from tui_rl.settings import Setting, Settings

AGENT_STREAM = 1


class Agent(Compiled):
    """A learner. The loop calls `act`, moves the environment, then calls `observe`.

    Its attributes are saved for resuming. In this package, those that start with `_` are scratch.
    """

    name: ClassVar[str]
    settings: ClassVar[tuple[Setting, ...]] = ()
    reports: ClassVar[tuple[str, ...]] = ()  # attributes that are recorded after each episode
    default_env: ClassVar[str] = "CartPole-v1"
    default_episodes: ClassVar[int] = 1000
    tabular: ClassVar[bool] = False  # wants a finite env's states as numbers, not one-hot vectors
    predicts: ClassVar[bool] = False  # only estimates values: scored by RMS error, not by reward

    @classmethod
    def objection(cls, task: Task) -> str | None:
        """Why this algorithm cannot learn this task, if it cannot."""
        return "needs a choice of actions" if task.actions == 1 else None

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        self.rng = Random()
        self.rng.seed(seed, AGENT_STREAM)
        for name in self.reports:
            setattr(self, name, math.nan)

    def _shared_numbers(self) -> tuple[str, ...]:
        return self.reports

    @kernel
    def start(self, step: Step) -> None:
        """Called once before the first episode."""

    @kernel
    def act(self, step: Step) -> None:
        """Fill `step.actions` from `step.observations`."""

    @kernel
    def observe(self, step: Step) -> None:
        """Learn from what the actions led to."""

    @kernel
    def keep_best(self, step: Step) -> None:
        """The moving average is at a high: copy each `x` that the policy needs to `best_x`."""

    def state_values(self, observations: Floats) -> Floats | None:
        """What the agent thinks these states are worth, for replays."""
        return None

    def policy_parts(self) -> dict[str, Any] | None:
        """What an exported policy holds: arrays and plain values, a `network`, a `normaliser`."""
        return None
