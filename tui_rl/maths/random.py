"""Random numbers from SplitMix64 (Steele, Lea and Flood, 2014), whose state is one integer."""

import math

import numpy as np

from tui_rl.arrays import Ints
from tui_rl.jit import Compiled, kernel

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
MIX_1, MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Random(Compiled):
    def __init__(self) -> None:
        self.state = 0

    @kernel
    def seed(self, seed: int, stream: int) -> None:
        """Start the sequence that belongs to this seed and stream alone."""
        self.state = seed + (stream << 48)
        self.state = np.int64(self.bits())  # type: ignore[assignment]

    @kernel
    def bits(self) -> np.uint64:
        z = np.uint64(self.state) + GOLDEN_GAMMA
        self.state = np.int64(z)  # type: ignore[assignment]
        z = (z ^ (z >> np.uint64(30))) * MIX_1
        z = (z ^ (z >> np.uint64(27))) * MIX_2
        return z ^ (z >> np.uint64(31))

    @kernel
    def uniform(self) -> float:
        """A number in [0, 1)."""
        return float(np.int64(self.bits() >> np.uint64(11))) * 2.0**-53

    @kernel
    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.uniform()

    @kernel
    def below(self, count: int) -> int:
        """A whole number from 0 to `count` − 1."""
        if count < 1:
            raise ValueError("rng.below needs a count of 1 or more")
        return int(self.uniform() * count)

    @kernel
    def normal(self) -> float:
        """A standard normal number, by the Box–Muller transform."""
        radius = math.sqrt(-2.0 * np.log(np.float32(1.0 - self.uniform())))
        return radius * np.cos(np.float32(2.0 * math.pi * self.uniform()))

    @kernel
    def permute(self, order: Ints) -> None:
        """Fill `order` with 0, 1, 2 … in a random order (Fisher–Yates)."""
        for i in range(len(order)):
            j = self.below(i + 1)
            order[i] = order[j]
            order[j] = i
