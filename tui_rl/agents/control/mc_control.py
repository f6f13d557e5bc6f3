from tui_rl.agents import LinearController, Settings, Step, Switch, Task, common
from tui_rl.agents.parts import (
    Averages,
    Episode,
    Returns,
    Visits,
    add,
    dot,
    random_action,
    weight_limit,
)


class MonteCarloControl(LinearController):
    """Monte Carlo control: Q(s, a) is the mean of the returns that followed it (§5.3, §5.4)."""

    name = "mc-control"
    settings = (
        *common.AVERAGING,
        common.VISITS,
        common.UNDISCOUNTED,
        Switch(
            "exploring_starts",
            False,
            "Take each episode's first action at random. The first state is up to the env.",
            live=True,
        ),
        common.STEADY_EPSILON,
        *common.FEATURES,
    )
    schedules, reports = (), ("rms_error",)
    default_env = "Blackjack-v0"
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.returns = Episode(task), Returns(task)
        self.visits = Visits(task, settings.visits == "first", task.actions)
        self.averages, self.is_average = Averages(self.features), settings.step_size == "average"

    def act(self, step: Step) -> None:
        super().act(step)
        if self.live.exploring_starts and step.learning and step.elapsed[0] == 0:
            step.actions[0, 0] = random_action(self.features.actions, step.forbidden[0], self.rng)

    def observe(self, step: Step) -> None:
        episode = self.episode
        episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        rewards = episode.rewards[: episode.length]
        returns = self.returns.bootstrapped(rewards, self.gamma, self.best_next_value(step))
        self.visits.find(episode)
        for t in range(len(returns)):
            if self.visits.counts(episode, t):
                x = self.features.of(episode.observations[t], int(episode.actions[t, 0]))
                alpha = self.averages.step_size(x, 1.0) if self.is_average else self.live.alpha
                change = alpha / self.features.tilings * (returns[t] - dot(self.w, x))
                step.diverged |= add(self.w, x, change, weight_limit(step))
