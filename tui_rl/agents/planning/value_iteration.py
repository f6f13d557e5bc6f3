from tui_rl.agents import Step, Sweeper, common


class ValueIteration(Sweeper):
    """Value iteration: sweep, giving each state the value of its best action (§4.4)."""

    name = "value-iteration"
    settings = (common.FIXED_GAMMA, common.IN_PLACE)
    default_env = "Gambler-v0"

    def observe(self, step: Step) -> None:
        values, self.changed_states = self.begin_sweep(), 0.0
        for state in self.states:
            self.update(state, self.look_ahead(state, values))
