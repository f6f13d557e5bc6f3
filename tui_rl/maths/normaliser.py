"""Observation normalisation by a running mean and variance."""

import math

import numpy as np

from tui_rl.arrays import Floats, zeros
from tui_rl.jit import Compiled, kernel
from tui_rl.maths.vectors import copy, within

CLIP = 10.0


class Normaliser(Compiled):
    """x ← clip((x − mean)·scale, ±10). When it is off, observations pass unchanged."""

    def __init__(self, enabled: bool, size: int, rows: int) -> None:
        self.enabled = enabled
        self.count = 1e-4  # a faint prior of mean 0 and variance 1
        self.squares = np.full(size, self.count)
        self.mean, self.scale = np.zeros(size), np.ones(size)
        self.best_mean, self.best_scale = np.zeros(size), np.ones(size)
        self._scaled = zeros(rows, size)

    @kernel
    def update(self, observations: Floats) -> None:
        """Welford's update."""
        if not self.enabled:
            return
        for row in range(len(observations)):
            self.count += 1.0
            for j in range(len(self.mean)):
                surprise = observations[row, j] - self.mean[j]
                self.mean[j] += surprise / self.count
                self.squares[j] += surprise * (observations[row, j] - self.mean[j])
        for j in range(len(self.mean)):
            self.scale[j] = 1.0 / math.sqrt(self.squares[j] / self.count + 1e-8)

    @kernel
    def apply(self, observations: Floats) -> Floats:
        """A scaled copy, valid until the next call."""
        if not self.enabled:
            return observations
        for row in range(len(observations)):
            for j in range(len(self.mean)):
                scaled = (observations[row, j] - self.mean[j]) * self.scale[j]
                self._scaled[row, j] = within(scaled, CLIP)
        return self._scaled[: len(observations)]

    def keep_best(self) -> None:
        copy(self.mean, self.best_mean)
        copy(self.scale, self.best_scale)
