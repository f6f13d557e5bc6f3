from tui_rl.agents import Number, SarsaController, Settings, Step, Task, common
from tui_rl.agents.parts import add, dot, weight_limit


class DifferentialSarsa(SarsaController):
    """Differential Sarsa: Sarsa for the best average reward, with no discount (§10.3)."""

    name = "differential-sarsa"
    settings = (
        common.ALPHA.at(0.01),
        Number(
            "beta",
            0.01,
            "The step size of the average reward.",
            low=0,
            high=1,
            log=True,
            step=1e-4,
            search=(1e-4, 0.1),
            live=True,
        ),
        common.STEADY_EPSILON,
        *common.FEATURES,
    )
    reports = ("average_reward",)
    schedules = ()
    default_env = "AccessControl-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.average_reward = 0.0  # R̄

    def observe(self, step: Step) -> None:
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        delta = step.rewards[0] - self.average_reward + self.next_value(step) - dot(self.w, x)
        self.average_reward += self.live.beta * delta
        step.diverged = add(self.w, x, self.step_size() * delta, weight_limit(step))

    @classmethod
    def objection(cls, task: Task) -> str | None:
        return super().objection(task) or (None if task.continuing else "needs a task with no end")
