from tui_rl.agents import Choice, Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Traces, dot, weight_limit

TRACE = Choice(
    "trace",
    "accumulating",
    "What a visit does to a trace: adds 1, or sets it to 1.",
    options=("accumulating", "replacing"),
)


class TDLambda(Predictor):
    """TD(λ): each TD error is shared among recent states by their traces (§12.2)."""

    name = "td-lambda"
    settings = (common.ALPHA, common.LAMBDA, common.UNDISCOUNTED, TRACE, *common.PREDICTION)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.z = Traces(len(self.w))
        self.replacing = settings.trace == "replacing"

    def observe(self, step: Step) -> None:
        x = self.x(step.observations[0])
        delta = step.rewards[0] + self.gamma * self.next_value(step) - dot(self.w, x)
        if self.replacing:
            self.z.replace(x)
        else:
            self.z.add(x, 1.0)  # z ← z + ∇v̂(S)

        change = self.live.alpha / self.features.tilings * delta  # w ← w + αδz
        decay = 0.0 if step.ended[0] else self.gamma * self.live.lambda_  # z ← γλz
        too_large = self.z.update(self.w, change, decay, weight_limit(step))
        step.diverged = too_large
