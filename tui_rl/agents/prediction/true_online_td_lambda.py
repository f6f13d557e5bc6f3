from tui_rl.agents import Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Traces, add, dot, weight_limit


class TrueOnlineTDLambda(Predictor):
    """True online TD(λ): exactly the online λ-return, at the cost of TD(λ) (§12.5)."""

    name = "true-online-td-lambda"
    settings = (common.ALPHA, common.LAMBDA, common.UNDISCOUNTED, *common.PREDICTION)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.z = Traces(len(self.w))
        self.old_value = 0.0

    def observe(self, step: Step) -> None:
        alpha, x = self.live.alpha / self.features.tilings, self.x(step.observations[0])
        value, next_value = dot(self.w, x), self.next_value(step)
        delta = step.rewards[0] + self.gamma * next_value - value
        drift = value - (self.old_value if step.elapsed[0] > 1 else 0.0)  # V − V_old
        decay = 0.0 if step.ended[0] else self.gamma * self.live.lambda_

        self.z.add(x, 1.0 - alpha * self.z.dot(x))  # the dutch trace
        add(self.w, x, -alpha * drift, weight_limit(step))
        # w ← w + α(δ + V − V_old)z, then z ← γλz
        step.diverged = self.z.update(self.w, alpha * (delta + drift), decay, weight_limit(step))
        self.old_value = next_value
