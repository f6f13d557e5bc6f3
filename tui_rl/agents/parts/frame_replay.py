"""A replay buffer for pictures, which keeps each frame once.

A step's next observation is the following step's first, and a stack of four frames shares three
with the one before it. So Atari's steps take an eighth of the room.
"""

from typing import Any

import numpy as np

from tui_rl import limits
from tui_rl.agents.parts.replay import Batch, ReplayBuffer
from tui_rl.arrays import Floats, Ints, zeros
from tui_rl.envs import Step, Task
from tui_rl.errors import InputError, TrialError
from tui_rl.jit import Compiled, kernel, vector_kernel
from tui_rl.maths.vectors import copy


class FramePool(Compiled):
    """A frame's place is free again when nothing refers to it."""

    def __init__(self, task: Task, capacity: int) -> None:
        size = task.observation_size // task.stacked
        if (needed := capacity * size * np.dtype(task.dtype).itemsize) > limits.FRAME_BYTES:
            raise InputError(
                f"buffer_size={capacity} needs {needed / 2**30:.1f} GiB for these pictures; the "
                f"limit is {limits.FRAME_BYTES // 2**30} GiB.",
                "buffer_size",
            )
        # An episode's first frame is one more. Places that are never used take no memory.
        places = 2 * (capacity + limits.ENVS * task.stacked)
        self.frames = zeros(places, size, dtype=task.dtype, limit=4 * limits.FRAME_BYTES)
        self.references, self.free = (zeros(places, dtype=np.int32) for _ in range(2))
        self.used = self.free_count = 0

    def keep(self, frame: Floats, likely: int, possible: int) -> int:
        """Return the frame's place: `likely` or `possible` if it is there, or else a new one."""
        for attempt in range(2):
            place = possible if attempt else likely
            if place >= 0 and are_equal(frame, self.frames[place]):
                self.references[place] += 1
                return place
        if self.free_count:
            self.free_count -= 1
            place = self.free[self.free_count]
        elif self.used < len(self.frames):
            place, self.used = self.used, self.used + 1
        else:
            raise TrialError("The episodes are too short for their stack of frames: stack fewer.")
        copy(frame, self.frames[place])
        self.references[place] = 1
        return place

    def release(self, places: Ints) -> None:
        for place in places:
            self.references[place] -= 1
            if self.references[place] == 0:
                self.free[self.free_count] = place
                self.free_count += 1

    def rows_in_use(self) -> int:
        return self.used


@vector_kernel
def are_equal(a: Floats, b: Floats) -> bool:
    differ = False
    for i in range(min(len(a), len(b))):
        differ |= a[i] != b[i]
    return not differ


class FrameReplayBuffer(ReplayBuffer):
    """Its `observations` and `next_observations` hold their frames' places in the pool."""

    def __init__(self, task: Task, capacity: int, batch_size: int) -> None:
        self.pool = FramePool(task, capacity)
        super().__init__(task, capacity, batch_size)

    def room(self, task: Task, rows: int) -> Any:
        return zeros(rows, task.stacked, dtype=np.int32)

    @kernel
    def keep_observations(self, step: Step, env: int, row: int) -> None:
        pool, capacity, envs = self.pool, len(self.rewards), len(step.rewards)
        first, second = self.observations[row], self.next_observations[row]
        size = pool.frames.shape[1]
        if self.added >= capacity:
            pool.release(first)
            pool.release(second)
        has_earlier = envs <= self.added and envs < capacity
        earlier = self.next_observations[(row - envs) % capacity]
        for k in range(len(first)):
            frame = step.observations[env, k * size : (k + 1) * size]
            first[k] = pool.keep(
                frame, earlier[k] if has_earlier else -1, first[k - 1] if k else -1
            )
        for k in range(len(first)):
            frame = step.next_observations[env, k * size : (k + 1) * size]
            second[k] = pool.keep(frame, first[min(k + 1, len(first) - 1)], -1)

    @kernel
    def fetch_observations(self, row: int, batch: Batch, i: int) -> None:
        frames, size = self.pool.frames, self.pool.frames.shape[1]
        for k in range(self.observations.shape[1]):
            copy(frames[self.observations[row, k]], batch.observations[i, k * size :])
            copy(frames[self.next_observations[row, k]], batch.next_observations[i, k * size :])


def replay_for(task: Task, capacity: int, batch_size: int) -> ReplayBuffer:
    return (FrameReplayBuffer if task.picture else ReplayBuffer)(task, capacity, batch_size)
