from tui_rl.agents import Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import BatchUpdates, weight_limit


class BatchTD(Predictor):
    """Batch TD(0): after each episode, replay all so far until the values settle (§6.3, §9.8)."""

    name = "batch-td"
    settings = (common.UNDISCOUNTED, *common.PREDICTION)
    needs_episodes = is_batch = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.batch = BatchUpdates(self.features)

    def observe(self, step: Step) -> None:
        next_x = self.features.of_next(step.next_observations[0], 0)
        gamma = 0.0 if step.terminated[0] else self.gamma
        self.batch.add(self.x(step.observations[0]), step.rewards[0], gamma, next_x)
        if step.ended[0]:
            step.diverged = self.batch.converge(self.w, weight_limit(step))
