from tui_rl.agents import Predictor, Settings, Step, Task, common
from tui_rl.agents.parts import Episode, LambdaSums, add, dot, weight_limit


class OfflineLambda(Predictor):
    """The offline λ-return: after the episode, each state moves towards its λ-return (§12.1).

    Each target reads the weights as the sweep has left them so far. Unrolled, that is

        G_t = Σ_k (γλ)^(k−t)·R_{k+1} + γ(1−λ)·Σ_{k>t} (γλ)^(k−t−1)·v̂(S_k).
    """

    name = "offline-lambda"
    settings = (common.ALPHA, common.LAMBDA, common.UNDISCOUNTED, *common.PREDICTION)
    needs_episodes = True

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.episode, self.sums = Episode(task), LambdaSums(task, self.features)

    def observe(self, step: Step) -> None:
        self.episode.add(step, step.rewards[0])
        if not step.ended[0]:
            return
        w, sums, steps, lambda_ = self.w, self.sums, self.episode.length, self.live.lambda_
        alpha, limit = self.live.alpha / self.features.tilings, weight_limit(step)
        sums.prepare(self.episode, w, self.gamma * lambda_)
        for t in range(steps):
            x = self.x(self.episode.observations[t])
            sums.leave(t, x, w)
            target = sums.rewards(t) + self.gamma * (1.0 - lambda_) * sums.values(t)
            if not step.terminated[0]:  # the state that was reached stands for the rest
                target += self.gamma * sums.decay(steps - t - 1) * self.next_value(step)
            too_large = add(w, x, alpha * (target - dot(w, x)), limit)
            sums.leave(t, x, w)
            if too_large:
                step.diverged = True
                return
