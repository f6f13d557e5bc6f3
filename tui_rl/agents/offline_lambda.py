import numpy as np

from tui_rl.agents.parts.declarations import ALPHA, LAMBDA
from tui_rl.agents.parts.episode import Episode
from tui_rl.agents.parts.prediction import UNDISCOUNTED, Predictor
from tui_rl.arrays import zeros
from tui_rl.envs.task import Step, Task
from tui_rl.jit import kernel, vector_kernel
from tui_rl.maths.returns import discounted_returns
from tui_rl.maths.vectors import NEGLIGIBLE, is_runaway
from tui_rl.settings import Settings


class OfflineLambda(Predictor):
    """The offline λ-return: after the episode, each state moves towards its λ-return (§12.1).

    Each target reads the weights as the sweep has left them so far. Unrolled, that is

        G_t = Σ_k (γλ)^(k−t)·R_{k+1} + γ(1−λ)·Σ_{k>t} (γλ)^(k−t−1)·w[S_k].

    Grouping the second sum by state makes a step cost the number of states, however long the
    episode: with k the state's next visit, its share is (γλ)^(k−t−1)·u_k·w[S_k], where u_k counts
    that visit and, discounted, all later ones.
    """

    name = "offline-lambda"
    settings = (ALPHA, LAMBDA, UNDISCOUNTED)

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.lambda_ = settings.lambda_
        self.episode = Episode(task)
        steps = task.time_limit + 1
        self._paid, self._visits, self._powers = (zeros(steps, dtype=np.float64) for _ in range(3))
        self._revisit = zeros(steps, dtype=np.uint32)  # when the state of step k comes up again
        self._upcoming = zeros(task.states, dtype=np.uint32)  # each state's next visit, k
        self._worth = zeros(task.states, dtype=np.float64)  # and its u_k·w[S_k]

    @kernel
    def observe(self, step: Step) -> None:
        self.episode.add(step)
        if step.ended[0]:
            self.look_back()
            self.conclude(step, self.sweep(step))

    @kernel
    def look_back(self) -> None:
        steps, decay = self.episode.length, self.gamma * self.lambda_
        rewards, upcoming = self.episode.rewards[:steps], self._upcoming
        discounted_returns(rewards, decay, 0.0, self._paid)
        power = 1.0
        for k in range(steps + 1):
            self._powers[k] = power
            power = power * decay if power > NEGLIGIBLE else 0.0
        for s in range(len(upcoming)):
            upcoming[s], self._worth[s] = steps, 0.0
        self._visits[steps] = 0.0
        for k in range(steps - 1, -1, -1):
            state = np.uint64(self.episode.observations[k, 0])
            self._revisit[k] = again = upcoming[state]
            self._visits[k] = 1.0 + self._powers[again - k] * self._visits[again]
            upcoming[state], self._worth[state] = k, self._visits[k] * self.table.w[state]

    @vector_kernel
    def sweep(self, step: Step) -> bool:
        w, upcoming, worth, powers = self.table.w, self._upcoming, self._worth, self._powers
        steps, cut_off = self.episode.length, not step.terminated[0]
        for t in range(steps):
            state = np.uint64(self.episode.observations[t, 0])
            upcoming[state] = again = self._revisit[t]
            worth[state] = self._visits[again] * w[state]
            future = 0.0
            for s in range(len(upcoming)):
                future += powers[np.uint64(upcoming[s] - t - 1)] * worth[s]
            target = self._paid[t] + self.gamma * (1.0 - self.lambda_) * future
            if cut_off:  # the state that was reached stands for the rest of the episode
                target += self.gamma * powers[steps - t - 1] * self.next_value(step)
            w[state] += self.alpha * (target - w[state])
            worth[state] = self._visits[again] * w[state]
            if is_runaway(w[state]):
                return True
        return False
