from tui_rl.agents import SarsaController, Step, common
from tui_rl.agents.parts import add, dot, weight_limit


class Sarsa(SarsaController):
    """Sarsa: move Q(s, a) towards the reward and the value of the next action (§6.4, §10.1)."""

    name = "sarsa"
    settings = (common.ALPHA.at(0.5), common.FIXED_GAMMA, *common.EXPLORATION, *common.FEATURES)
    default_env = "WindyGridworld-v0"

    def observe(self, step: Step) -> None:
        x = self.features.of(step.observations[0], int(step.actions[0, 0]))
        delta = step.rewards[0] + self.gamma * self.next_value(step) - dot(self.w, x)
        step.diverged = add(self.w, x, self.step_size() * delta, weight_limit(step))
