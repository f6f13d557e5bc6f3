import numpy as np

from tui_rl.agents.base import Settings
from tui_rl.agents.parts import Episode, discounted_returns, weight_limit
from tui_rl.agents.prediction.base import UNDISCOUNTED, Predictor
from tui_rl.agents.settings import ALPHA, LAMBDA
from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Step, Task
from tui_rl.jit import Compiled, vector_kernel
from tui_rl.maths.vectors import NEGLIGIBLE, require


class OfflineLambda(Predictor):
    """The offline λ-return: after the episode, each state moves towards its λ-return (§12.1).

    Each target reads the weights as the sweep has left them so far. Unrolled, that is

        G_t = Σ_k (γλ)^(k−t)·R_{k+1} + γ(1−λ)·Σ_{k>t} (γλ)^(k−t−1)·w[S_k].
    """

    name = "offline-lambda"
    settings = (ALPHA, LAMBDA, UNDISCOUNTED)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.sums = Episode(task), LambdaSums(task)

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        w, sums, steps, lambda_ = self.w, self.sums, self.episode.length, self.live.lambda_
        sums.prepare(self.episode, w, self.gamma * lambda_)
        for t in range(steps):
            state = int(self.episode.observations[t, 0])
            sums.leave(t, state, w[state])
            target = sums.rewards(t) + self.gamma * (1.0 - lambda_) * sums.values(t)
            if not step.terminated[0]:  # the state that was reached stands for the rest
                target += self.gamma * sums.decay(steps - t - 1) * self.next_value(step)
            w[state] += self.live.alpha * (target - w[state])
            sums.leave(t, state, w[state])
            if not abs(w[state]) <= weight_limit(step):
                step.diverged = True
                return


class LambdaSums(Compiled):
    """The two sums of G_t, at a cost of the number of states however long the episode is.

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

    def prepare(self, episode: Episode, w: Floats, decay: float) -> None:
        steps, upcoming, power = episode.length, self._upcoming, 1.0
        discounted_returns(episode.rewards[:steps], decay, 0.0, self._rewards)
        for k in range(steps + 1):
            self._powers[k] = power
            power = power * decay if power > NEGLIGIBLE else 0.0
        for state in range(len(upcoming)):
            upcoming[state], self._shares[state] = steps, 0.0
        self._visits[steps], self._now = 0.0, -1
        for k in range(steps - 1, -1, -1):
            state = int(episode.observations[k, 0])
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
