from tui_rl.agents.parts.action_values import TILES, LinearController
from tui_rl.agents.parts.declarations import ALPHA, EXPLORATION, GAMMA, LAMBDA
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel
from tui_rl.settings import Choice, Settings


class SarsaLambda(LinearController):
    """Sarsa(λ): TD(λ) on the values of the actions that the policy really takes (§12.7)."""

    name = "sarsa-lambda"
    settings = (
        ALPHA.at(0.3),
        LAMBDA.at(0.9),
        GAMMA,
        Choice(
            "trace",
            "true-online",
            "What a visit does to a trace: adds 1, sets it to 1, or follows the online λ-return.",
            options=("accumulating", "replacing", "true-online"),
        ),
        *EXPLORATION,
        *TILES,
    )
    default_env = "MountainCar-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.decay = settings.gamma * settings.lambda_
        self.replacing = settings.trace == "replacing"
        self.true_online = settings.trace == "true-online"
        self.next_action = 0
        self.old_value = 0.0

    @kernel
    def act(self, step: Step) -> None:
        if step.learning and step.elapsed[0] > 0:  # `observe` has chosen already
            step.actions[0, 0] = self.next_action
        else:
            step.actions[0, 0] = self.choose(step.observations[0], step)

    @kernel
    def observe(self, step: Step) -> None:
        next_value = 0.0
        if not step.terminated[0]:  # the target needs the next action, so it is chosen now
            self.next_action = self.choose(step.next_observations[0], step)
            next_value = self._action_values[0, self.next_action]
        features = self.features_taken(step)
        value = self.table.value(features)
        error = step.rewards[0] + self.gamma * next_value - value
        decay = 0.0 if step.ended[0] else self.decay

        if self.true_online:
            drift = value - (self.old_value if step.elapsed[0] > 1 else 0.0)
            self.old_value = next_value
            diverged = self.table.true_online(features, self.alpha, error, drift, decay)
        elif self.replacing:
            diverged = self.table.replace(features, self.alpha, error, decay)
        else:
            diverged = self.table.accumulate(features, self.alpha, error, decay)
        self.conclude(step, diverged)
