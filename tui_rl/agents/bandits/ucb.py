import math

from tui_rl.agents import BanditAgent, Number, Settings, Step, Task, common
from tui_rl.agents.parts import epsilon_greedy, zeros


class UCB(BanditAgent):
    """Upper confidence bounds: pull the arm that could yet prove the best (§2.7)."""

    name = "ucb"
    settings = (
        Number(
            "c",
            2.0,
            "The weight of an arm's uncertainty beside its estimate.",
            low=0,
            high=1e6,
            log=True,
            search=(0.05, 4),
            live=True,
        ),
        common.AVERAGING_ALPHA,
    )

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.t = 1
        self.bounds, self.uncertainty = (zeros(task.actions, dtype=float) for _ in range(2))

    def act(self, step: Step) -> None:
        """The largest Q(a) + c·√(ln t / N(a)). An arm that is yet to be tried comes first."""
        bonus = self.live.c * math.sqrt(math.log(self.t))
        for arm in range(len(self.w)):
            bound = self.w[arm] + bonus * self.uncertainty[arm]
            self.bounds[arm] = bound if self.pulls[arm] else math.inf
        values = self.w if step.greedy else self.bounds
        step.actions[0, 0] = epsilon_greedy(values, 0.0, step, self.rng)  # it breaks ties at random

    def observe(self, step: Step) -> None:
        self.estimate(step)
        arm = int(step.actions[0, 0])
        self.uncertainty[arm] = 1 / math.sqrt(self.pulls[arm])
        self.t += 1
