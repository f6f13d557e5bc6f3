from tui_rl.agents import ModelLearner, Number, Settings, Step, Task, common
from tui_rl.agents.parts import Predecessors, PriorityQueue


class PrioritizedSweeping(ModelLearner):
    """Prioritized sweeping: plan backwards from the values that have changed most (§8.4)."""

    name = "prioritized-sweeping"
    settings = (
        common.PLANNING_STEPS,
        Number(
            "theta",
            1e-6,
            "An error no larger than this is not worth an update.",
            low=0,
            log=True,
            step=1e-9,
            live=True,
        ),
        common.ALPHA.at(1.0),
        common.FIXED_GAMMA.at(0.95),
        common.STEADY_EPSILON,
        common.SLACK,
    )
    default_env = "DynaMaze-v0"

    def __init__(self, settings: Settings, task: Task, seed: int) -> None:
        super().__init__(settings, task, seed)
        self.queue = PriorityQueue(task.states * task.actions)  # of pairs, as s·actions + a
        self.predecessors = Predecessors(task)

    def consider(self, pair: int) -> None:
        state, action = divmod(pair, self.model.actions)
        priority = abs(self.error(state, action))
        if priority > self.live.theta:
            self.queue.push(pair, priority)

    def observe(self, step: Step) -> None:
        state, action = self.model.remember(step)
        pair = state * self.model.actions + action
        self.predecessors.connect(pair, self.model.next_state[state, action])
        self.consider(pair)
        for _ in range(self.live.planning_steps):
            if not self.queue.length:
                break
            state, action = divmod(self.queue.pop(), self.model.actions)
            self.update(state, action, self.error(state, action), step)
            pair = self.predecessors.first[state]
            while pair >= 0:
                self.consider(pair)
                pair = self.predecessors.following[pair]
