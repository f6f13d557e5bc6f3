from tui_rl.agents import Choice, LinearController, Settings, Step, Task, common
from tui_rl.agents.parts import Traces, add, dot, weight_limit


class SarsaLambda(LinearController):
    """Sarsa(λ): TD(λ) on the values of the actions that the policy really takes (§12.7)."""

    name = "sarsa-lambda"
    settings = (
        common.ALPHA.at(0.3),
        common.LAMBDA.at(0.9),
        common.FIXED_GAMMA,
        Choice(
            "trace",
            "true-online",
            "What a visit does to a trace: adds 1, sets it to 1, or follows the online λ-return.",
            options=("accumulating", "replacing", "true-online"),
        ),
        *common.EXPLORATION,
        *common.FEATURES,
    )
    default_env = "MountainCar-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.z = Traces(len(self.w))
        self.replacing = settings.trace == "replacing"
        self.true_online = settings.trace == "true-online"
        self.next_action = 0
        self.old_value = 0.0

    def act(self, step: Step) -> None:
        if step.learning and step.elapsed[0] > 0:  # `observe` has chosen already
            step.actions[0, 0] = self.next_action
        else:
            step.actions[0, 0] = self.choose(self.action_values(step.observations[0]), step)

    def observe(self, step: Step) -> None:
        next_value = 0.0
        if not step.terminated[0]:  # the target needs the next action, so it is chosen now
            next_values = self.action_values(step.next_observations[0])
            self.next_action = self.choose(next_values, step)
            next_value = next_values[self.next_action]
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        alpha, value, drift = self.step_size(), dot(self.w, x), 0.0
        delta = step.rewards[0] + self.gamma * next_value - value

        if self.true_online:
            drift = value - (self.old_value if step.elapsed[0] > 1 else 0.0)  # Q − Q_old
            self.old_value = next_value
            self.z.add(x, 1.0 - alpha * self.z.dot(x))  # the dutch trace
            add(self.w, x, -alpha * drift, weight_limit(step))
        elif self.replacing:
            self.z.replace(x)
        else:
            self.z.add(x, 1.0)

        # w ← w + α(δ + Q − Q_old)z, then z ← γλz
        decay = 0.0 if step.ended[0] else self.gamma * self.live.lambda_
        step.diverged = self.z.update(self.w, alpha * (delta + drift), decay, weight_limit(step))
