from typing import Any

from tui_rl.envs import Count, Discrete, Number, Outcome, TableEnv


class Gambler(TableEnv):
    """Stake on coin flips until you reach the goal, or are broke.

    The book's example 4.3. A state is the capital, and action a stakes a + 1, up to what you have
    or still need. Reaching the goal pays 1.
    """

    id = "Gambler-v0"
    settings = (
        Number("heads", 0.4, "The chance of winning a flip.", low=0, high=1, step=0.05),
        Count("goal", 100, "The capital that wins.", low=4, high=1000),
    )

    def __init__(self, settings: Any) -> None:
        self.heads, self.goal = settings.heads, settings.goal
        self.observation_space = Discrete(self.goal + 1)
        self.action_space = Discrete(self.goal // 2)
        self.scene = {
            "kind": "line",
            "axes": [{"name": "capital", "first": 0, "count": self.goal + 1}],
            "ends": True,
            "actions": list(range(1, self.goal // 2 + 1)),
            "action_name": "stake",
        }
        super().__init__(settings)

    def starts(self) -> range:
        return range(1, self.goal)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        won, lost = state + action + 1, state - action - 1
        if lost < 0 or won > self.goal:
            return []
        wins = won == self.goal
        return [(self.heads, won, float(wins), wins), (1 - self.heads, lost, 0.0, lost == 0)]
