import numpy as np

from tui_rl.agents.parts.declarations import ALPHA, N_STEPS, length
from tui_rl.agents.parts.episode import Episode
from tui_rl.agents.parts.prediction import UNDISCOUNTED, Predictor
from tui_rl.arrays import zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.maths.returns import discounted_returns
from tui_rl.maths.vectors import is_runaway
from tui_rl.settings import Settings


class NStepTD(Predictor):
    """n-step TD: a state moves towards its next n rewards and the value after them (§7.1)."""

    name = "n-step-td"
    settings = (ALPHA, N_STEPS.at(4), UNDISCOUNTED)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.n = length(settings.n_steps)
        self.discount = settings.gamma**self.n
        self.episode = Episode(task)
        self.last_paid = -1  # the latest step whose reward was not 0
        self._returns = zeros(min(self.n, task.time_limit), dtype=np.float64)

    @kernel
    def observe(self, step: Step) -> None:
        self.episode.add(step)
        steps, runaway = self.episode.length, False
        if step.rewards[0] != 0.0 or steps == 1:
            self.last_paid = steps - 1
        first = max(steps - self.n, 0)  # the oldest state that is still waiting for its update
        rewards, returns = self.episode.rewards[first:steps], self._returns
        if step.ended[0]:
            discounted_returns(rewards, self.gamma, self.next_value(step), returns)
            for k in range(len(rewards)):
                runaway |= self.update(first + k, returns[k])
        elif steps >= self.n:
            returns[0] = 0.0  # rewards of 0 need no summing, so a long n costs no more
            paid = rewards[: max(self.last_paid + 1 - first, 0)]
            discounted_returns(paid, self.gamma, 0.0, returns)
            runaway = self.update(first, returns[0] + self.discount * self.next_value(step))
        self.conclude(step, runaway)

    @kernel
    def update(self, t: int, target: float) -> bool:
        w, state = self.table.w, np.uint64(self.episode.observations[t, 0])
        w[state] += self.alpha * (target - w[state])
        return is_runaway(w[state])
