from tui_rl.agents import OneStepPredictor, Step, common


class OffPolicyTD(OneStepPredictor):
    """Semi-gradient off-policy TD(0): TD's update, times the ratio ρ. It can diverge (§11.1)."""

    name = "off-policy-td"
    settings = (common.SMALL_ALPHA.at(0.01), common.FIXED_GAMMA, common.UPDATES, *common.PREDICTION)
    default_env = "Baird-v0"

    def observe(self, step: Step) -> None:
        for i in range(self.begin_updates(step)):
            t = self.transition(i)
            self.move(t.x, self.live.alpha * t.rho * t.delta, step)  # w ← w + αρδx
