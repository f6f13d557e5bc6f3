"""tui-rl run ppo,kl_ppo.py --seeds 10"""

import tui_rl
from tui_rl.agents.parts import exp


class KLPenaltyPPO(tui_rl.PPO):
    """PPO with a KL penalty in place of clipping (Schulman et al., 2017, section 4)."""

    settings = (
        *tui_rl.PPO.settings,
        tui_rl.Number("beta", 1.0, "The weight of the penalty.", low=0, log=True, live=True),
    )
    reports = (*tui_rl.PPO.reports, "kl")

    def update(self, batch):
        self.kl = 0.0
        super().update(batch)

    def actor_loss(self, log_prob, batch, i):
        log_ratio = log_prob - batch.log_probs[i]
        ratio = exp(log_ratio)
        kl = ratio - 1 - log_ratio  # its mean estimates KL(old ‖ new), and it is never negative
        self.kl += kl.value / len(batch.actions)
        return -ratio * batch.advantages[i] + self.live.beta * kl
