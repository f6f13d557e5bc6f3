"""Envs that draw themselves: a dot that moves along a row of eight places."""

import os
import random

import gymnasium
import numpy as np

import tui_rl

if marker := os.environ.get("DRAWN_MARKER"):
    open(marker, "w").close()


def pixels(place):
    picture = np.zeros((4, 8, 3), np.uint8)
    picture[:, place] = 255, 0, 0
    return picture


class Dot(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space, action_space = gymnasium.spaces.Box(0, 7, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = int(self.np_random.integers(8)), 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.steps = (self.place + self.stride(action)) % 8, self.steps + 1
        return np.float32([self.place]), 1.0, self.steps == 6, False, {}

    def stride(self, action):
        return 1 + int(action) + int(self.np_random.integers(2))

    def render(self):
        assert self.render_mode == "rgb_array"
        return pixels(self.place)


class Printed(Dot):
    """As a beginner writes one: no render modes, and it prints."""

    metadata = {"render_modes": []}

    def __init__(self):
        pass

    def render(self):
        print("_" * self.place + "\x1b[31m@\x1b[0m" + "_" * (7 - self.place) + "\x1b]0;title\x07")


class Unseeded(Dot):
    def stride(self, action):
        return random.SystemRandom().randrange(8)


class Crashing(Dot):
    def render(self):
        os._exit(3)


class CompiledDot(tui_rl.Environment):
    observation_space, action_space, time_limit = tui_rl.Discrete(8), tui_rl.Discrete(2), 6

    def __init__(self, settings):
        self.place = 0

    def reset(self):
        self.place = 0
        return 0

    def step(self, action):
        self.place += 1
        return self.place, 1.0, False

    def render(self, observation):
        return pixels(observation)
