import gymnasium
import numpy as np

SIDE = 5


class Catch(gymnasium.Env):
    """Move a paddle under a falling ball. At random, a fifth are caught."""

    observation_space = gymnasium.spaces.Box(0, 1, (SIDE, SIDE, 2), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.ball, self.paddle = 0, int(self.np_random.integers(SIDE)), SIDE // 2
        return self.picture(), {}

    def picture(self):
        planes = np.zeros((SIDE, SIDE, 2), np.uint8)
        planes[self.row, self.ball, 0] = planes[-1, self.paddle, 1] = 1
        return planes

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), SIDE - 1)
        landed = self.row == SIDE - 1
        return self.picture(), float(landed and self.paddle == self.ball), landed, False, {}


class Slide(Catch):
    """The same, with a continuous action."""

    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def step(self, action):
        return super().step(round(float(action[0])) + 1)
