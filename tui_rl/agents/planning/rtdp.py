import numpy as np

from tui_rl.agents import Floats, Planner, Settings, Step, Task, common
from tui_rl.agents.parts import argmax, epsilon_greedy


class RTDP(Planner):
    """Real-time dynamic programming: value iteration, only on the states that it visits (§8.7).

    It finds the best policy if the values start too high, as 0 does where every step costs.
    """

    name = "rtdp"
    settings = (common.FIXED_GAMMA, common.INITIAL_VALUE, common.STEADY_EPSILON.at(0.0))
    # Each share is of the states that can be reached, by how often they have been updated.
    reports = ("updates", "never_share", "at_most_10_share", "at_most_100_share")
    report_digits = dict.fromkeys(reports[1:], 4)
    default_env = "Racetrack-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.v += settings.initial_value
        self.visits = np.zeros(task.states, int)
        self.share = 1 / len(self.model.transitions.reachable)  # of one state
        self.updates, self._row = 0.0, np.zeros(task.actions)
        self.never_share = self.at_most_10_share = self.at_most_100_share = 1.0

    def act(self, step: Step) -> None:
        self.model.action_values(self.v, int(step.observations[0, 0]), self._row)
        step.actions[0, 0] = epsilon_greedy(self._row, self.live.epsilon, step, self.rng)

    def observe(self, step: Step) -> None:
        state = int(step.observations[0, 0])
        self.v[state] = self._row[argmax(self._row)]
        self.never_share -= self.share * (self.visits[state] == 0)
        self.at_most_10_share -= self.share * (self.visits[state] == 10)
        self.at_most_100_share -= self.share * (self.visits[state] == 100)
        self.visits[state] += 1
        self.updates += 1

    def preferences(self) -> Floats:
        q = np.zeros((self.model.states, self.model.actions))
        self.model.fill(self.v, q)
        return q
