import math
from typing import Any

from tui_rl.envs import Count, Discrete, Number, Outcome, TableEnv

PRIORITIES = (1, 2, 4, 8)
REJECT, ACCEPT = 0, 1


class AccessControl(TableEnv):
    """Give servers to some customers, and keep others free for those who pay more.

    The book's example 10.2. A state is the next customer's priority, and the free servers.
    """

    id = "AccessControl-v0"
    settings = (
        Count("servers", 10, "How many servers there are.", high=100),
        Number("release", 0.06, "The chance that a busy one comes free.", low=0, high=1, step=0.01),
    )
    action_space = Discrete(2)
    continuing, default_steps = True, 2_000_000

    def __init__(self, settings: Any) -> None:
        self.servers, self.release = settings.servers, settings.release
        self.observation_space = Discrete(len(PRIORITIES) * (self.servers + 1))
        self.scene = {
            "kind": "plane",
            "axes": [
                {"name": "priority", "labels": [str(priority) for priority in PRIORITIES]},
                {"name": "free servers", "first": 0, "count": self.servers + 1},
            ],
            "actions": ["reject", "accept"],
        }
        super().__init__(settings)

    def states_with(self, free: int) -> list[int]:
        return [customer * (self.servers + 1) + free for customer in range(len(PRIORITIES))]

    def starts(self) -> list[int]:
        return self.states_with(self.servers)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        customer, free = divmod(state, self.servers + 1)
        if action == ACCEPT and not free:
            return []
        free, reward = (free - 1, PRIORITIES[customer]) if action == ACCEPT else (free, 0)
        busy, p = self.servers - free, self.release
        chances = [math.comb(busy, k) * p**k * (1 - p) ** (busy - k) for k in range(busy + 1)]
        return [
            (chance / len(PRIORITIES), following, reward, False)
            for released, chance in enumerate(chances)
            for following in self.states_with(free + released)
        ]
