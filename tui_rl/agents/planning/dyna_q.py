import math

from tui_rl.agents import ModelLearner, Number, Step, common
from tui_rl.agents.parts import random_action


class DynaQ(ModelLearner):
    """Dyna-Q: Q-learning from each real step, and then from steps that a model recalls (§8.2).

    With κ above 0 it is Dyna-Q+, which plans to try what it has long neglected (§8.3). The model
    keeps only an action's last outcome, which misleads it where outcomes are random.
    """

    name = "dyna-q"
    settings = (
        common.PLANNING_STEPS,
        Number(
            "kappa",
            0.0,
            "In planning, an action earns this times the root of the steps since it was tried.",
            low=0,
            log=True,
            step=1e-4,
            live=True,
        ),
        common.ALPHA.at(0.5),
        common.FIXED_GAMMA.at(0.95),
        common.STEADY_EPSILON,
        common.SLACK,
    )
    default_env = "DynaMaze-v0"

    def observe(self, step: Step) -> None:
        model, kappa = self.model, self.live.kappa
        state, action = model.remember(step)
        self.update(state, action, self.error(state, action), step)
        for _ in range(self.live.planning_steps):
            state, bonus = model.random_state(), 0.0
            if kappa > 0:
                action = random_action(model.actions, model.forbidden[state], model.rng)
                bonus = kappa * math.sqrt(step.count - model.tried_at[state, action])
            else:
                action = model.random_tried_action(state)
            self.update(state, action, bonus + self.error(state, action), step)
