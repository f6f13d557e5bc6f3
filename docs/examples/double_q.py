"""tui-rl run q-learning,double_q.py --seeds 30"""

import numpy as np

import tui_rl
from tui_rl.agents.parts import best_action, epsilon_greedy


class DoubleQLearning(tui_rl.Agent):
    """Two tables: one picks the next action, and the other values it (Sutton and Barto, §6.7)."""

    settings = (
        tui_rl.Number("alpha", 0.5, "Step size.", low=0, high=1, live=True),
        tui_rl.Number("gamma", 1.0, "Discount.", low=0, high=1, step=0.01, live=True),
        tui_rl.Number("epsilon", 0.1, "Chance of a random action.", low=0, high=1, live=True),
    )
    default_env, default_episodes, tabular = "CliffWalking-v1", 500, True

    def __init__(self, settings, task, seed):
        super().__init__(settings, task, seed)
        self.q = np.zeros((2, task.states, task.actions))
        self.both = np.zeros(task.actions)

    def act(self, step):
        state = int(step.observations[0, 0])
        for action in range(len(self.both)):
            self.both[action] = self.q[0, state, action] + self.q[1, state, action]
        step.actions[0, 0] = epsilon_greedy(self.both, self.live.epsilon, step, self.rng)

    def observe(self, step):
        state, action = int(step.observations[0, 0]), int(step.actions[0, 0])
        after, table, target = int(step.next_observations[0, 0]), self.rng.below(2), step.rewards[0]
        if not step.terminated[0]:
            best = best_action(self.q[table, after], step.forbidden[0])
            target += self.live.gamma * self.q[1 - table, after, best]
        self.q[table, state, action] += self.live.alpha * (target - self.q[table, state, action])
