from tui_rl.agents.td_lambda import TDLambda
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.settings import Settings


class TrueOnlineTDLambda(TDLambda):
    """True online TD(λ): exactly the online λ-return, at the cost of TD(λ) (§12.5)."""

    name = "true-online-td-lambda"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.old_value = 0.0

    @kernel
    def observe(self, step: Step) -> None:
        state = self._state
        state[0] = step.observations[0, 0]
        value, next_value = self.table.value(state), self.next_value(step)
        error = step.rewards[0] + self.gamma * next_value - value
        drift = value - (self.old_value if step.elapsed[0] > 1 else 0.0)
        self.old_value = next_value
        decay = 0.0 if step.ended[0] else self.decay
        self.conclude(step, self.table.true_online(state, self.alpha, error, drift, decay))
