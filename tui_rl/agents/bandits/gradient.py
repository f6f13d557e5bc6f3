from tui_rl.agents import BanditAgent, Number, Settings, Step, Switch, Task
from tui_rl.agents.parts import argmax, draw_action, softmax, zeros


class GradientBandit(BanditAgent):
    """Climb the gradient of the expected reward, with a softmax over preferences (§2.8)."""

    name = "gradient-bandit"
    settings = (
        Number(
            "alpha",
            0.1,
            "Step size of the preferences.",
            low=0,
            high=1000,
            log=True,
            step=0.01,
            search=(0.03, 4),
            live=True,
        ),
        Switch("baseline", True, "Compare each reward with the mean of those so far."),
    )

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.has_baseline, self.mean_reward, self.t = settings.baseline, 0.0, 0
        self.chances = zeros(task.actions, dtype=float)

    def act(self, step: Step) -> None:
        """π(a) ∝ exp H(a)"""
        forbidden = step.forbidden[0]
        chances = softmax(self.w, forbidden, self.chances)
        action = argmax(chances) if step.greedy else draw_action(chances, forbidden, self.rng)
        step.actions[0, 0] = action

    def observe(self, step: Step) -> None:
        """H(a) ← H(a) + α·(R − R̄)·(1[a = A] − π(a)), where R̄ counts this R too."""
        self.t += 1
        self.mean_reward += (step.rewards[0] - self.mean_reward) / self.t
        baseline = self.mean_reward if self.has_baseline else 0.0
        change = self.live.alpha * (step.rewards[0] - baseline)
        for arm in range(len(self.w)):
            self.w[arm] -= change * self.chances[arm]
        self.w[int(step.actions[0, 0])] += change
