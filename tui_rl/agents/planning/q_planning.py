import math

import numpy as np

from tui_rl.agents import Choice, Count, Planner, Score, Settings, Step, Task, common
from tui_rl.agents.parts import argmax, random_action


class QPlanning(Planner):
    """Q-planning, by expected or sample updates (§8.5), in a cycle or along episodes (§8.6).

    Each step is a batch of updates. The n-th sample update of a pair has a step size of 1/n.
    """

    name = "q-planning"
    settings = (
        Choice(
            "update",
            "expected",
            "Average over all of an action's outcomes, or draw one.",
            options=("expected", "sample"),
        ),
        Choice(
            "distribution",
            "uniform",
            "Cycle through every state and action, or follow simulated ε-greedy episodes.",
            options=("uniform", "on-policy"),
        ),
        Count("updates", 1000, "Updates in each batch.", high=1e7, live=True),
        common.STEADY_EPSILON,
        common.FIXED_GAMMA,
        common.INITIAL_VALUE,
    )
    step_name = "batch"
    # The greedy policy's true value, Q's own estimate of that, and the RMS of what an expected
    # update would change.
    step_reports = ("start_value", "estimated_value", "bellman_error")
    report_digits = dict.fromkeys(step_reports, 5)
    scores = (
        Score("final_start_value", "train/start_value", "final"),
        Score("final_error", "train/bellman_error", "final", lower_is_better=True),
        *Planner.scores,
    )
    default_env = "RandomTask-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.gamma, self.time_limit = settings.gamma, task.time_limit
        self.samples = settings.update == "sample"
        self.is_uniform = settings.distribution == "uniform"
        self.v += settings.initial_value
        self.q += settings.initial_value
        self.visits = np.zeros(self.q.shape if self.samples else (0, 0), int)
        self.state, self.action, self.elapsed = -1, task.actions - 1, self.time_limit
        self._forbidden = np.zeros(task.actions, bool)

    def next_in_cycle(self) -> None:
        while True:
            self.action += 1
            if self.action == self.model.actions:
                self.state, self.action = (self.state + 1) % self.model.states, 0
            if self.model.allowed[self.state, self.action]:
                return

    def next_on_policy(self) -> None:
        model, rng, is_over = self.model, self.rng, self.elapsed >= self.time_limit
        if not is_over:
            self.state, _, is_over = model.outcome(self.state, self.action, rng.uniform())
        if is_over:
            self.state, self.elapsed = model.first_state(rng.uniform()), 0
        self.elapsed += 1
        explores, best = rng.uniform() < self.live.epsilon, self.v[self.state]
        for action in range(model.actions):
            is_open = model.allowed[self.state, action] if explores else False
            self._forbidden[action] = not (is_open or self.q[self.state, action] == best)
        self.action = random_action(model.actions, self._forbidden, rng)

    def update(self, state: int, action: int) -> None:
        if self.samples:
            after, reward, is_over = self.model.outcome(state, action, self.rng.uniform())
            target = reward if is_over else reward + self.gamma * self.v[after]
            self.visits[state, action] += 1
            self.q[state, action] += (target - self.q[state, action]) / self.visits[state, action]
        else:
            self.q[state, action] = self.model.action_value(self.v, state, action)
        self.v[state] = self.q[state, argmax(self.q[state])]

    def observe(self, step: Step) -> None:
        for _ in range(self.live.updates):
            if self.is_uniform:
                self.next_in_cycle()
            else:
                self.next_on_policy()
            self.update(self.state, self.action)

    def update_reports(self, step: Step) -> None:
        model, squares, pairs = self.model, 0.0, 0
        self.start_value, self.estimated_value = model.start_value(self.q), 0.0
        for first in model.starts:
            self.estimated_value += model.start[first] * self.v[first]
        for state in range(model.states):
            for action in range(model.actions):
                if model.allowed[state, action]:
                    target = model.action_value(self.v, state, action)
                    squares, pairs = squares + (target - self.q[state, action]) ** 2, pairs + 1
        self.bellman_error = math.sqrt(squares / pairs)
