from tui_rl.agents import Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import BatchUpdates, Episode, Returns, weight_limit


class BatchMonteCarlo(Predictor):
    """Batch Monte Carlo: after each episode, replay every return until the values settle (§6.3)."""

    name = "batch-monte-carlo"
    settings = (common.UNDISCOUNTED, *common.PREDICTION)
    needs_episodes = is_batch = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.returns = Episode(task), Returns(task)
        self.batch = BatchUpdates(self.features)

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        rewards = self.episode.rewards[: self.episode.length]
        returns = self.returns.bootstrapped(rewards, self.gamma, self.next_value(step))
        for t in range(len(returns)):
            x = self.x(self.episode.observations[t])
            self.batch.add(x, returns[t], 0.0, x)  # a return needs no next value
        step.diverged = self.batch.converge(self.w, weight_limit(step))
