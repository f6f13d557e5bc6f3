from typing import Any

from tui_rl.envs import Count, Discrete, Number, Outcome, TableEnv

LEFT_END, B, A, RIGHT_END = range(4)
LEFT, RIGHT = 0, 1


class MaximisationBias(TableEnv):
    """Stop at once for nothing, or go on to many noisy actions that each lose a little.

    The book's example 6.7. From A, right ends the episode, and left leads to B and those actions.
    """

    id = "MaximisationBias-v0"
    settings = (
        Count("actions", 10, "How many actions B has.", high=1000),
        Number("mean", -0.1, "The mean reward of each.", low=-100, high=100),
        Number("deviation", 1.0, "The standard deviation of those rewards.", low=0, high=100),
    )
    reports = ("left_share",)
    observation_space = Discrete(4)
    time_limit = 2
    scene = {
        "kind": "line",
        "axes": [{"name": "state", "labels": ["", "B", "A", ""]}],
        "ends": True,
    }

    def __init__(self, settings: Any) -> None:
        self.choices = settings.actions
        self.mean, self.deviation = settings.mean, settings.deviation
        self.action_space, self.left_share = Discrete(max(settings.actions, 2)), 0.0
        super().__init__(settings)

    def starts(self) -> list[int]:
        return [A]

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        if state == A and action in (LEFT, RIGHT):
            return [(1.0, B, 0.0, False) if action == LEFT else (1.0, RIGHT_END, 0.0, True)]
        return [(1.0, LEFT_END, self.mean, True)] if state == B and action < self.choices else []

    def step(self, action: int) -> tuple[int, float, bool]:
        is_from_b = self.state == B
        state, reward, terminated = super().step(action)
        self.left_share = float(state != RIGHT_END)
        if is_from_b:
            reward += self.deviation * self.rng.normal()
        return state, reward, terminated
