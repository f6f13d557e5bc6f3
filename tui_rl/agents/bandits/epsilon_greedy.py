from dataclasses import replace

from tui_rl.agents import BanditAgent, Settings, Step, Task, common
from tui_rl.agents.parts import epsilon_greedy


class EpsilonGreedy(BanditAgent):
    """Pull the arm that has paid the most, or with chance ε any arm (§2.4 to §2.6)."""

    name = "epsilon-greedy"
    settings = (
        replace(common.STEADY_EPSILON, log=True, step=0.01, search=(0.005, 0.3)),
        common.AVERAGING_ALPHA,
        common.INITIAL_VALUE,
    )

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.w += settings.initial_value

    def act(self, step: Step) -> None:
        step.actions[0, 0] = epsilon_greedy(self.w, self.live.epsilon, step, self.rng)

    def observe(self, step: Step) -> None:
        self.estimate(step)
