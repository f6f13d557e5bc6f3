from collections.abc import Mapping
from typing import Any

from tui_rl.agents import UNLIMITED, SarsaController, Settings, Step, Task, common
from tui_rl.agents.parts import add, copy, dot, weight_limit, zeros


class NStepSarsa(SarsaController):
    """n-step Sarsa: Q(s, a) moves towards n rewards and the value after them (§7.2, §10.2)."""

    name = "n-step-sarsa"
    settings = (
        common.ALPHA.at(0.3),
        common.N_STEPS.at(4),
        common.FIXED_GAMMA,
        *common.EXPLORATION,
        *common.FEATURES,
    )
    default_env = "MountainCarBook-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.n = UNLIMITED if settings.n_steps == "mc" else settings.n_steps
        # The latest n steps are kept, step t in row t mod 2ᵏ, which is t & mask.
        rows = 1 << (self.n if task.continuing else min(self.n, task.time_limit)).bit_length()
        self.mask, self.states = rows - 1, zeros(rows, task.observation_size)
        self.actions, self.rewards, self.returns = (zeros(rows, dtype=float) for _ in range(3))

    def observe(self, step: Step) -> None:
        now, mask, total = step.elapsed[0] - 1, self.mask, self.next_value(step)
        copy(step.observations[0], self.states[now & mask])
        self.actions[now & mask], self.rewards[now & mask] = step.actions[0, 0], step.rewards[0]

        # The return of step τ is now complete. At the episode's end, so are all the later ones.
        tau = now + 1 - self.n
        first, last = max(tau, 0), now if step.ended[0] else tau
        if last < 0:
            return
        for t in range(now, first - 1, -1):
            self.returns[t & mask] = total = self.rewards[t & mask] + self.gamma * total
        for t in range(first, last + 1):
            x = self.features.of(self.states[t & mask], int(self.actions[t & mask]))
            error = self.returns[t & mask] - dot(self.w, x)
            step.diverged |= add(self.w, x, self.step_size() * error, weight_limit(step))

    @classmethod
    def waits_for_episodes(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("n_steps") == "mc")
