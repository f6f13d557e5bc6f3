"""The sums that make up a λ-return, for a sweep that changes the weights as it goes."""

import numpy as np

from tui_rl.agents.parts.episode import Episode
from tui_rl.agents.parts.features import Features
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Task
from tui_rl.jit import Compiled, unchecked_kernel, vector_kernel
from tui_rl.maths.linear import FeatureVector, place
from tui_rl.maths.returns import discounted_returns
from tui_rl.maths.vectors import NEGLIGIBLE, require


class LambdaSums(Compiled):
    """Σ_k (γλ)^(k−t)·R_{k+1} and Σ_{k>t} (γλ)^(k−t−1)·v̂(S_k),
    each at a cost of the number of features however long the episode is.

    The second is grouped by feature. With k the next step at which feature i is active, its share
    is (γλ)^(k−t−1)·u·w_i, where u sums x_i at that step and, discounted, at all later ones.
    """

    def __init__(self, task: Task, features: Features) -> None:
        steps, self.features = task.time_limit + 1, features
        self._rewards, self._powers = (zeros(steps, dtype=float) for _ in range(2))
        self._powers[0], self._decay, self._known = 1.0, 0.0, 1  # kept while γλ stays the same
        # For each active feature of each step: when it is next active, and its u there.
        self._revisit = zeros(steps, features.width, dtype=np.uint32)
        self._later = zeros(steps, features.width, dtype=float)
        self._upcoming = zeros(features.size, dtype=np.uint32)  # each feature's k
        self._shares = zeros(features.size, dtype=float)  # and its u·w_i

    @unchecked_kernel
    def prepare(self, episode: Episode, w: Floats, decay: float) -> None:
        steps, upcoming, shares = episode.length, self._upcoming, self._shares
        require(0 <= steps < min(len(self._powers), len(episode.observations)))
        require(len(w) >= len(shares))
        discounted_returns(episode.rewards[:steps], decay, 0.0, self._rewards)
        if decay != self._decay:
            self._decay, self._known = decay, 1
        for k in range(self._known, steps + 1):
            power = self._powers[k - 1]
            self._powers[k] = power * decay if power > NEGLIGIBLE else 0.0
        self._known = max(self._known, steps + 1)
        for i in range(len(upcoming)):
            upcoming[i], shares[i] = steps, 0.0
        for k in range(steps - 1, -1, -1):
            x = self.features.of(episode.observations[k], 0)
            for j in range(len(x.features)):
                i = place(x, j)
                self._revisit[k, j], self._later[k, j] = upcoming[i], shares[i]
                shares[i] = x.amounts[j] + self._powers[np.uint64(upcoming[i] - k)] * shares[i]
                upcoming[i] = k
        for i in range(len(shares)):
            shares[i] *= w[i]

    @unchecked_kernel
    def leave(self, t: int, x: FeatureVector, w: Floats) -> None:
        """Step t, whose features are x, is past. Call it again once their weights have changed."""
        require(0 <= t < len(self._later) and len(x.features) <= self._later.shape[1])
        for j in range(len(x.features)):
            i, row = place(x, j), np.uint64(t)
            require(i < min(len(w), len(self._shares)))
            self._upcoming[i], self._shares[i] = self._revisit[row, j], self._later[row, j] * w[i]

    def decay(self, steps: int) -> float:
        return self._powers[steps]

    def rewards(self, t: int) -> float:
        return self._rewards[t]

    @vector_kernel
    def values(self, t: int) -> float:
        total, now, last = 0.0, np.uint32(t + 1), np.uint32(len(self._powers) - 1)
        for i in range(len(self._upcoming)):
            total += self._powers[min(np.uint32(self._upcoming[i] - now), last)] * self._shares[i]
        return total
