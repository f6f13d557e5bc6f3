from tui_rl.agents import UNLIMITED, Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Episode, Returns, dot


class NStepTD(Predictor):
    """n-step TD: a state moves towards its next n rewards and the value after them (§7.1)."""

    name = "n-step-td"
    settings = (common.ALPHA, common.N_STEPS.at(4), common.UNDISCOUNTED, *common.PREDICTION)
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.n = UNLIMITED if settings.n_steps == "mc" else settings.n_steps
        self.discount = settings.gamma**self.n
        self.episode, self.returns = Episode(task), Returns(task)
        self.last_paid = -1  # the latest step whose reward was not 0

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        steps, next_value = self.episode.length, self.next_value(step)
        if step.rewards[0] != 0.0 or steps == 1:
            self.last_paid = steps - 1
        first = max(steps - self.n, 0)  # the oldest state that is still waiting for its update
        if step.ended[0]:
            rewards = self.episode.rewards[first:steps]
            returns = self.returns.n_step(rewards, rewards, self.gamma, self.n, next_value)
            for k in range(len(returns)):
                self.update(first + k, returns[k], step)
        elif steps >= self.n:
            paid = 0.0
            for t in range(self.last_paid, first - 1, -1):  # so that a long n costs no more
                paid = self.episode.rewards[t] + self.gamma * paid
            self.update(first, paid + self.discount * next_value, step)

    def update(self, t: int, target: float, step: Step) -> None:
        x = self.x(self.episode.observations[t])
        self.move(x, self.live.alpha * (target - dot(self.w, x)), step)
