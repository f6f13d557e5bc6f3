"""Tile coding (§9.5.4): overlapping grids, each with one active tile."""

import numpy as np

from tui_rl.arrays import Floats, Ints
from tui_rl.jit import Compiled, unchecked_kernel
from tui_rl.maths.vectors import require

MOST_TILES = 1_048_573  # a prime; beyond this many, tiles share weights by hashing


class Tiling(Compiled):
    def __init__(self, low: Floats, high: Floats, tilings: int, tiles: int) -> None:
        self.low, self.scale = low.copy(), tiles / np.where(high > low, high - low, 1.0)
        self.side = tiles + (tilings > 1)  # a shifted grid needs one more tile to cover the range
        self.size = min(tilings * self.side ** len(low), MOST_TILES)
        # Shifts of 1, 3, 5 … keep the grids from lining up along the diagonal.
        shifts = np.outer(np.arange(tilings), 2 * np.arange(len(low)) + 1)
        self.offsets = shifts % tilings / tilings

    @unchecked_kernel
    def locate(self, observation: Floats, tiles: Ints) -> None:
        require(len(observation) == len(self.low) and len(tiles) == len(self.offsets))
        for tiling in range(len(self.offsets)):
            index = tiling
            for j in range(len(self.low)):
                place = (observation[j] - self.low[j]) * self.scale[j] + self.offsets[tiling, j]
                index = index * self.side + min(max(int(place), 0), self.side - 1)
                if index >= self.size:
                    index %= self.size
            tiles[tiling] = index
