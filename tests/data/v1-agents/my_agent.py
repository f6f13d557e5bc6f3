import numpy as np
import tui_rl


class ExpectedSarsa(tui_rl.Agent):
    """Move Q(s, a) towards the next state's value under the ε-greedy policy."""

    settings = (
        tui_rl.Number("alpha", 0.5, "Step size.", low=0, high=1),
        tui_rl.Number("epsilon", 0.1, "Chance of a random action.", low=0, high=1),
    )
    reports = ("td_error",)  # attributes to record after each episode
    default_env = "CliffWalking-v1"
    tabular = True  # observations are state numbers

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.alpha, self.epsilon = settings.alpha, settings.epsilon
        self.q = np.zeros((task.states, task.actions))
        self.random = np.random.default_rng(seed)

    def act(self, step):
        values = self.q[int(step.observations[0, 0])]
        explore = not step.greedy and self.random.random() < self.epsilon
        step.actions[0] = self.random.integers(len(values)) if explore else values.argmax()

    def observe(self, step):
        state, action = int(step.observations[0, 0]), int(step.actions[0, 0])
        after = self.q[int(step.next_observations[0, 0])]
        expected = (1 - self.epsilon) * after.max() + self.epsilon * after.mean()
        target = step.rewards[0] + (0 if step.terminated[0] else expected)
        self.td_error = target - self.q[state, action]
        self.q[state, action] += self.alpha * self.td_error
