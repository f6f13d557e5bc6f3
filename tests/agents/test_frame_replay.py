"""A buffer of shared frames gives the batches that a plain one does."""

import gymnasium
import numpy as np
import pytest

from tui_rl.agents.parts import ReplayBuffer, replay_for
from tui_rl.envs import Box, Discrete, Step, Task
from tui_rl.errors import InputError
from tui_rl.maths.random import Random

SIDE, CAPACITY = 5, 60


class Static(gymnasium.Env):
    """Random pictures, which now and then stand still."""

    observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw(), {}

    def draw(self):
        self.frame = self.np_random.integers(256, size=(SIDE, SIDE), dtype=np.uint8)
        return self.frame

    def step(self, action):
        still, ends = self.np_random.random(2) < 0.1
        return self.frame if still else self.draw(), self.np_random.random(), ends, False, {}


def stacked_task(stack, side=SIDE):
    return Task(Box(0, 255, (stack, side, side), np.uint8), Discrete(2), 99, stacked=stack).compact


@pytest.mark.parametrize(
    ("stack", "padding", "copies"), [(1, "reset", 1), (4, "reset", 1), (3, "zero", 4)]
)
def test_its_batches_are_those_of_a_plain_buffer(stack, padding, copies):
    task = stacked_task(stack)
    stacker = gymnasium.wrappers.FrameStackObservation
    envs = [stacker(Static(), stack, padding_type=padding) for _ in range(copies)]
    buffers = [make(task, CAPACITY, 16) for make in (replay_for, ReplayBuffer)]
    step, generators = Step(task, copies), [Random(), Random()]
    latest = [env.reset(seed=i)[0] for i, env in enumerate(envs)]
    for _ in range(300):
        for i, env in enumerate(envs):
            reached, step.rewards[i], step.terminated[i], *_ = env.step(0)
            step.observations[i], step.next_observations[i] = latest[i].ravel(), reached.ravel()
            latest[i] = env.reset()[0] if step.terminated[i] else reached
        for buffer in buffers:
            buffer.add(step)
        found, expected = (b.sample(rng, 1.0) for b, rng in zip(buffers, generators, strict=True))
        for name in ("observations", "next_observations", "rewards", "terminated"):
            np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert buffers[0].pool.used < 1.6 * CAPACITY  # one for each step, and a few for each episode


def test_a_buffer_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r"buffer_size=2000000 needs 13\.1 GiB"):
        replay_for(stacked_task(4, side=84), 2_000_000, 32)
