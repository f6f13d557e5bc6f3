from tui_rl.agents import Floats, Settings, Step, Sweeper, Task, common
from tui_rl.agents.parts import draw_action


class PolicyEvaluation(Sweeper):
    """Iterative policy evaluation: sweep towards the values of a fixed policy (§4.1).

    That is the env's own, or else the uniformly random one. The arrows, and greedy play, show the
    policy that is greedy for the values so far.
    """

    name = "policy-evaluation"
    settings = (common.FIXED_GAMMA, common.IN_PLACE)
    default_env = "Gridworld4x4-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.policy = self.first_policy(task)

    @classmethod
    def measured_policy(cls, task: Task) -> Floats:
        return cls.first_policy(task)

    def act(self, step: Step) -> None:
        super().act(step)
        if not step.greedy:
            chances = self.policy[int(step.observations[0, 0])]
            step.actions[0, 0] = draw_action(chances, step.forbidden[0], self.rng)

    def observe(self, step: Step) -> None:
        values = self.begin_sweep()
        for state in self.states:
            self.update(state, self.model.policy_value(values, state, self.policy[state]))
        self.changed_states = 0.0
        for state in self.states:
            self.look_ahead(state, self.v)
