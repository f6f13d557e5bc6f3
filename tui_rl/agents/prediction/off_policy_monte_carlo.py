from tui_rl.agents import Choice, Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Averages, Episode, Visits, dot


class OffPolicyMonteCarlo(Predictor):
    """Off-policy Monte Carlo: another policy's returns, scaled by importance sampling (§5.5)."""

    name = "off-policy-monte-carlo"
    settings = (
        Choice(
            "sampling",
            "weighted",
            "Divide the sum of scaled returns by the sum of the ratios, or by their number.",
            options=("weighted", "ordinary"),
        ),
        common.VISITS,
        common.UNDISCOUNTED,
        *common.PREDICTION,
    )
    reports = ("rms_error", "start_value", "start_squared_error")
    report_digits = dict.fromkeys(reports, 6)
    default_env = "Blackjack-v0"
    default_episodes = 10_000
    off_policy = True
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.visits = Episode(task), Visits(task, settings.visits == "first")
        self.averages, self.weighted = Averages(self.features), settings.sampling == "weighted"

    def observe(self, step: Step) -> None:
        episode = self.episode
        episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        self.visits.find(episode)
        g, rho = self.next_value(step), 1.0
        for t in range(episode.length - 1, -1, -1):
            state = episode.observations[t]
            g = episode.rewards[t] + self.gamma * g
            rho *= self.ratio(state, int(episode.actions[t, 0]), episode.forbidden[t])
            if self.visits.counts(episode, t):
                x = self.x(state)
                weight, target = (rho, g) if self.weighted else (1.0, rho * g)
                self.move(x, self.averages.step_size(x, weight) * (target - dot(self.w, x)), step)

    def update_reports(self, step: Step) -> None:
        self.rms_error = self.errors.rms(self.w)
        self.start_value = self.errors.start_value(self.w)
        self.start_squared_error = (self.start_value - self.errors.true_start_value) ** 2
