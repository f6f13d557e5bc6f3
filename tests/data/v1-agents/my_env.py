import gymnasium


class Corridor(gymnasium.Env):
    """Walk right to the exit. Every step costs 1."""

    def __init__(self, length=8, slip=0.1):
        self.length, self.slip = length, slip
        self.observation_space = gymnasium.spaces.Discrete(length)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action):
        right = (action == 1) != (self.np_random.random() < self.slip)
        self.place = max(self.place + (1 if right else -1), 0)
        return self.place, -1.0, self.place == self.length - 1, False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=100, reward_threshold=-10)
