from tui_rl.agents import Count, Floats, Number, Settings, Step, Sweeper, Task, common
from tui_rl.agents.parts import argmax, epsilon_greedy


class PolicyIteration(Sweeper):
    """Policy iteration: evaluate a policy, make it greedy for its values, and repeat (§4.3).

    It starts from the env's own policy, or else from the uniformly random one.
    """

    name = "policy-iteration"
    settings = (
        common.FIXED_GAMMA,
        Number(
            "theta",
            1e-4,
            "An evaluation ends once a sweep changes every value by less than this.",
            low=0,
            log=True,
            step=1e-6,
            live=True,
        ),
        Count("sweeps", 20, "An evaluation also ends after this many sweeps.", high=1e9, live=True),
        common.IN_PLACE,
    )
    default_env = "FrozenLake-v1"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.policy, self.sweeps = self.first_policy(task), 0

    def act(self, step: Step) -> None:
        chances = self.policy[int(step.observations[0, 0])]
        step.actions[0, 0] = epsilon_greedy(chances, 0.0, step, self.rng)

    def observe(self, step: Step) -> None:
        values = self.begin_sweep()
        for state in self.states:
            self.update(state, self.model.policy_value(values, state, self.policy[state]))
        self.sweeps += 1
        if self.largest_change < self.live.theta or self.sweeps >= self.live.sweeps:
            self.improve()

    def improve(self) -> None:
        self.sweeps, self.changed_states = 0, 0.0
        for state in self.states:
            best = self.model.action_values(self.v, state, self.q[state])
            action = argmax(self.policy[state])
            if self.policy[state, action] < 1 or self.falls_short(self.q[state, action], best):
                greedy = argmax(self.q[state])
                for other in range(self.model.actions):
                    self.policy[state, other] = other == greedy
                self.changed_states += 1

    def preferences(self) -> Floats:
        return self.policy
