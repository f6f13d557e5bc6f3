"""The sums that make up a λ-return, for a sweep that changes the weights as it goes."""

import numpy as np

from tui_rl.agents.parts.episode import Episode
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Task
from tui_rl.jit import Compiled, unchecked_kernel, vector_kernel
from tui_rl.maths.returns import discounted_returns
from tui_rl.maths.vectors import NEGLIGIBLE, require


class LambdaSums(Compiled):
    """Σ_k (γλ)^(k−t)·R_{k+1} and Σ_{k>t} (γλ)^(k−t−1)·w[S_k],
    each at a cost of the number of states however long the episode is.

    The second is grouped by state. With k the state's next visit, its share is
    (γλ)^(k−t−1)·u_k·w[S_k], where u_k counts that visit and, discounted, all later ones.
    """

    def __init__(self, task: Task) -> None:
        steps = task.time_limit + 1
        self._rewards, self._visits, self._powers = (zeros(steps, dtype=float) for _ in range(3))
        self._revisit = zeros(steps, dtype=np.uint32)  # when the state of step k comes up again
        self._upcoming = zeros(task.states, dtype=np.uint32)  # each state's next visit, k
        self._shares = zeros(task.states, dtype=np.float64)  # and its u_k·w[S_k]
        self._now = -1

    @unchecked_kernel
    def prepare(self, episode: Episode, w: Floats, decay: float) -> None:
        steps, upcoming, power = episode.length, self._upcoming, 1.0
        require(0 <= steps < min(len(self._powers), len(episode.observations)))
        discounted_returns(episode.rewards[:steps], decay, 0.0, self._rewards)
        for k in range(steps + 1):
            self._powers[k] = power
            power = power * decay if power > NEGLIGIBLE else 0.0
        for state in range(len(upcoming)):
            upcoming[state], self._shares[state] = steps, 0.0
        self._visits[steps], self._now = 0.0, -1
        for k in range(steps - 1, -1, -1):
            state = int(episode.observations[k, 0])
            require(0 <= state < min(len(upcoming), len(w)))
            self._revisit[k] = again = upcoming[state]
            self._visits[k] = 1.0 + self._powers[again - k] * self._visits[again]
            upcoming[state], self._shares[state] = k, self._visits[k] * w[state]

    def leave(self, t: int, state: int, value: float) -> None:
        """Step t is past, and its state's later visits are worth `value` each."""
        require(t == self._now or t == self._now + 1 == self._upcoming[state])
        self._now = t
        self._upcoming[state] = again = self._revisit[t]
        self._shares[state] = self._visits[again] * value

    def decay(self, steps: int) -> float:
        return self._powers[steps]

    def rewards(self, t: int) -> float:
        return self._rewards[t]

    @vector_kernel
    def values(self, t: int) -> float:
        require(t == self._now)  # then each next visit is ahead of t, and within the episode
        total = 0.0
        for state in range(len(self._upcoming)):
            total += self._powers[np.uint64(self._upcoming[state] - t - 1)] * self._shares[state]
        return total
