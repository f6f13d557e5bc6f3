"""tui-rl run n_step_dqn.py n_steps=1,3,10 --seeds 10"""

import tui_rl
from tui_rl.agents.parts import copy


class NStepDQN(tui_rl.DQN):
    """DQN whose targets sum n rewards before they bootstrap."""

    settings = (
        *tui_rl.DQN.settings,
        tui_rl.Count("n_steps", 3, "Rewards in each target.", high=100, live=True),
    )

    def compute_targets(self, batch):
        replay = self.replay
        size = len(replay.rewards)
        newest = (replay.added - 1) % size
        for i in range(len(batch.rows)):
            row = batch.rows[i]
            for _ in range(self.live.n_steps - 1):
                if replay.ended[row] or row == newest:
                    break
                row = (row + 1) % size
                batch.rewards[i] += batch.discounts[i] * replay.rewards[row]
                batch.discounts[i] *= self.live.gamma
            batch.terminated[i] = replay.terminated[row]
            for j in range(batch.next_observations.shape[1]):
                batch.next_observations[i, j] = replay.next_observations[row, j]
            copy(replay.next_forbidden[row], batch.next_forbidden[i])
        super().compute_targets(batch)
