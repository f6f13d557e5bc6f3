import numpy as np

from tui_rl.agents import OneStepPredictor, Settings, Step, Task, common


class EmphaticTD(OneStepPredictor):
    """Emphatic TD(0): a state counts by how much the target policy would lead to it (§11.8)."""

    name = "emphatic-td"
    settings = (
        common.SMALL_ALPHA.at(0.03),
        common.FIXED_GAMMA,
        common.UPDATES,
        *common.PREDICTION,
    )
    default_env = "Baird-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        size = task.states if self.experience.is_sweep else 1  # a sweep keeps each state's mean
        self.emphasis, self.carried = np.zeros(size), np.zeros(size)

    def observe(self, step: Step) -> None:
        made = self.experience
        for state in range(len(self.emphasis)):  # M ← γρM + I, with an interest I of 1
            self.emphasis[state], self.carried[state] = self.carried[state] + 1.0, 0.0
        for i in range(self.begin_updates(step)):
            t, emphasis = self.transition(i), self.emphasis[made.states[i]]
            self.move(t.x, self.live.alpha * emphasis * t.rho * t.delta, step)  # w ← w + αMρδx
            self.carried[made.next_states[i]] += t.gamma * made.arrivals[i] * emphasis
