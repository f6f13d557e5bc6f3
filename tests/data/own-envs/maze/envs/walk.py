import gymnasium as g

from .consts import SIZE


class Walk(g.Env):
    observation_space, action_space = g.spaces.Discrete(SIZE), g.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return 0, {}

    def step(self, a):
        self.x = max(self.x + 2 * a - 1, 0)
        return self.x, -1.0, self.x == SIZE - 1, False, {}
