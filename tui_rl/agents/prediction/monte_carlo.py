from tui_rl.agents import Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Averages, Episode, Returns, Visits, dot


class MonteCarlo(Predictor):
    """Monte Carlo prediction: each state moves towards the return that followed it (§5.1, §9.3)."""

    name = "monte-carlo"
    settings = (*common.AVERAGING, common.VISITS, common.UNDISCOUNTED, *common.PREDICTION)
    default_env = "Blackjack-v0"
    default_episodes = 10_000
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.returns = Episode(task), Returns(task)
        self.visits = Visits(task, settings.visits == "first")
        self.averages, self.is_average = Averages(self.features), settings.step_size == "average"

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        rewards = self.episode.rewards[: self.episode.length]
        returns = self.returns.bootstrapped(rewards, self.gamma, self.next_value(step))
        self.visits.find(self.episode)
        for t in range(len(returns)):
            if self.visits.counts(self.episode, t):
                x = self.x(self.episode.observations[t])
                alpha = self.averages.step_size(x, 1.0) if self.is_average else self.live.alpha
                self.move(x, alpha * (returns[t] - dot(self.w, x)), step)
