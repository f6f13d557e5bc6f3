"""From observations, as a `compact` agent gets and stores them, to a network's inputs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.envs import Task
from tui_rl.jit import Compiled, kernel, unchecked_kernel
from tui_rl.maths.normaliser import CLIP, Normaliser
from tui_rl.maths.vectors import require
from tui_rl.nets.architecture import Inputs

BRIGHTEST = 255  # a number whose bounds are 0 and this is taken for a pixel


class Encoder(Compiled):
    """A state's number becomes a one-hot row. Up to `rows` are encoded at once."""

    def __init__(self, task: Task, rows: int, normalise: bool) -> None:
        self._one_hot = task.numbered
        self._floats = zeros(rows, task.states if task.numbered else task.observation_size)
        self._hot = zeros(rows, dtype=np.int64)  # where each row's 1 is
        if task.numbered:
            shape: tuple[int, ...] = (task.states,)
        else:
            shape = task.observation_space.shape or (task.observation_size,)
        self._inputs = Inputs(shape, task.picture)
        self.normaliser = Normaliser(normalise, self._inputs.size, rows)
        self.unit = 1.0  # what a pixel is multiplied by

    def inputs(self) -> Inputs:
        return self._inputs

    @kernel
    def encode(self, observations: Floats) -> Floats:
        """The inputs, valid until the next call."""
        return self.normaliser.apply(self.as_floats(observations))

    def update(self, observations: Floats) -> None:
        """Count these towards the running mean and deviation."""
        if self.normaliser.enabled:
            self.normaliser.update(self.as_floats(observations))

    @kernel
    def as_floats(self, observations: Floats) -> Floats:
        if not self._one_hot:
            return observations
        for row in range(len(observations)):
            self._floats[row, self._hot[row]] = 0.0
            self._hot[row] = observations[row, 0]
            self._floats[row, self._hot[row]] = 1.0
        return self._floats[: len(observations)]

    def keep_best(self) -> None:
        self.normaliser.keep_best()

    def in_batches(self, observations: Floats) -> Iterator[Floats]:
        for first in range(0, len(observations), len(self._floats)):
            yield self.encode(observations[first : first + len(self._floats)])

    def policy_parts(self) -> dict[str, Any]:
        """Every exported policy has these, even if they change nothing, so that all load alike."""
        normaliser = self.normaliser
        return {
            "observation_mean": normaliser.mean,
            "observation_scale": normaliser.scale * self.unit,
            "observation_clip": CLIP if normaliser.enabled else math.inf,
        }


class ByteEncoder(Encoder):
    """Pixels from 0 to 255 become 0 to 1."""

    def __init__(self, task: Task, rows: int, normalise: bool) -> None:
        super().__init__(task, rows, normalise)
        if not normalise:
            self.unit = 1.0 / max(float(task.observation_high.max()), 1.0)

    @unchecked_kernel
    def as_floats(self, observations: Floats) -> Floats:
        floats, unit = self._floats[: len(observations)], np.float32(self.unit)
        require(observations.shape == floats.shape)
        for row in range(len(floats)):
            for j in range(floats.shape[1]):
                floats[row, j] = observations[row, j] * unit
        return floats


class PixelEncoder(Encoder):
    """The same for pixels that come as floats, perhaps among other numbers, as from a Dict."""

    def __init__(self, task: Task, rows: int, normalise: bool) -> None:
        super().__init__(task, rows, normalise)
        self._is_pixel, self.unit = _pixels(task), 1.0 / BRIGHTEST

    @unchecked_kernel
    def as_floats(self, observations: Floats) -> Floats:
        floats, unit = self._floats[: len(observations)], np.float32(self.unit)
        require(observations.shape == floats.shape)
        for row in range(len(floats)):
            for j in range(floats.shape[1]):
                value = observations[row, j]
                floats[row, j] = value * unit if self._is_pixel[j] else value
        return floats

    def policy_parts(self) -> dict[str, Any]:
        scale = np.where(self._is_pixel, self.unit, 1.0)
        return super().policy_parts() | {"observation_scale": scale}


def _pixels(task: Task) -> Any:
    return (task.observation_low == 0) & (task.observation_high == BRIGHTEST)


def encoder_for(task: Task, rows: int, normalise: bool = False) -> Encoder:
    if task.dtype == np.uint8:
        return ByteEncoder(task, rows, normalise)
    if not (normalise or task.numbered) and _pixels(task).any():
        return PixelEncoder(task, rows, normalise)
    return Encoder(task, rows, normalise)
