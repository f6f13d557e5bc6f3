from tui_rl.agents import Choice, SarsaController, Settings, Step, Task, common
from tui_rl.agents.parts import Traces, add, dot, weight_limit, with_action


class SarsaLambda(SarsaController):
    """Sarsa(λ): TD(λ) on the values of the actions that the policy really takes (§12.7)."""

    name = "sarsa-lambda"
    settings = (
        common.ALPHA.at(0.3),
        common.LAMBDA.at(0.9),
        common.FIXED_GAMMA,
        Choice(
            "trace",
            "true-online",
            "A visit adds 1 to a trace; sets it to 1; also zeroes the other actions'; or is dutch.",
            options=("accumulating", "replacing", "clearing", "true-online"),
        ),
        *common.EXPLORATION,
        *common.FEATURES,
    )
    default_env = "MountainCar-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.z = Traces(len(self.w), breaks_ties=True)
        self.true_online = settings.trace == "true-online"
        self.accumulating = settings.trace == "accumulating"
        self.clearing = settings.trace == "clearing"
        self.old_value = 0.0

    def observe(self, step: Step) -> None:
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        next_value = self.next_value(step)
        alpha, value, drift = self.step_size(), dot(self.w, x), 0.0
        delta = step.rewards[0] + self.gamma * next_value - value

        if self.true_online:
            drift = value - (self.old_value if step.elapsed[0] > 1 else 0.0)  # Q − Q_old
            self.old_value = next_value
            self.z.add(x, 1.0 - alpha * self.z.dot(x))  # the dutch trace
            add(self.w, x, -alpha * drift, weight_limit(step))
        elif self.accumulating:
            self.z.add(x, 1.0)
        else:
            if self.clearing:
                for action in range(x.actions):
                    self.z.clear(with_action(x, action))
            self.z.replace(x)

        # w ← w + α(δ + Q − Q_old)z, then z ← γλz
        decay = 0.0 if step.ended[0] else self.gamma * self.live.lambda_
        step.diverged = self.z.update(self.w, alpha * (delta + drift), decay, weight_limit(step))
