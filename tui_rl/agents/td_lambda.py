from tui_rl.agents.parts.declarations import ALPHA, LAMBDA
from tui_rl.agents.parts.prediction import UNDISCOUNTED, Predictor
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.settings import Settings


class TDLambda(Predictor):
    """TD(λ): each TD error is shared among recent states by their traces (§12.2)."""

    name = "td-lambda"
    settings = (ALPHA, LAMBDA, UNDISCOUNTED)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.decay = settings.gamma * settings.lambda_

    @kernel
    def observe(self, step: Step) -> None:
        state = self._state
        state[0] = step.observations[0, 0]
        error = step.rewards[0] + self.gamma * self.next_value(step) - self.table.value(state)
        decay = 0.0 if step.ended[0] else self.decay  # traces do not outlive their episode
        self.conclude(step, self.table.accumulate(state, self.alpha, error, decay))
