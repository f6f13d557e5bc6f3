import numpy as np

from tui_rl.agents import Floats, LinearController, Settings, Step, Task, common
from tui_rl.agents.parts import (
    Averages,
    Episode,
    add,
    best_action,
    dot,
    epsilon_greedy_chance,
    weight_limit,
    zeros,
)


class EpisodeWithChances(Episode):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.chances = zeros(task.time_limit, dtype=float)  # b(A_t | S_t)


class OffPolicyMonteCarloControl(LinearController):
    """Off-policy Monte Carlo control: act ε-greedily, and learn the greedy policy's Q (§5.7).

    Start Q low. An untried action that looks best cuts short what an episode teaches.
    """

    name = "off-policy-mc-control"
    settings = (
        common.UNDISCOUNTED,
        common.INITIAL_VALUE,
        common.STEADY_EPSILON,
        *common.FEATURES,
    )
    schedules = reports = ()
    default_env = "Racetrack-v0"
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.w = self.features.first_weights(settings.initial_value)
        self.episode, self.averages = EpisodeWithChances(task), Averages(self.features)

    def act(self, step: Step) -> None:
        values = self.action_values(step.observations[0])
        step.actions[0, 0] = action = self.choose(values, step)
        if step.learning:
            chance = epsilon_greedy_chance(values, self.epsilon, step.forbidden[0], action)
            self.episode.chances[step.elapsed[0]] = chance

    def observe(self, step: Step) -> None:
        episode = self.episode
        episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        total, weight = self.best_next_value(step), 1.0  # G is 0, unless time ran out; and W
        for t in range(episode.length - 1, -1, -1):
            state, action = episode.observations[t], int(episode.actions[t, 0])
            total = episode.rewards[t] + self.gamma * total
            x = self.features.of(state, action)
            alpha = self.averages.step_size(x, weight) / self.features.tilings  # W / C(S, A)
            step.diverged |= add(self.w, x, alpha * (total - dot(self.w, x)), weight_limit(step))
            if action != best_action(self.action_values(state), episode.forbidden[t]):
                break  # the greedy policy would never have made the earlier steps' returns
            weight /= episode.chances[t]

    def state_values(self, observations: Floats) -> Floats:
        """A state that has had no return is left blank, or its low start would swamp the rest."""
        counts = self.features.estimates(self.averages.counts, observations)
        return np.where(counts.any(axis=1), self.estimates(observations).max(axis=1), np.nan)
