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
        side, size, offsets = self.side, self.size, self.offsets
        for tiling in range(len(tiles)):
            tiles[tiling] = tiling
        for j in range(len(observation)):
            place = (observation[j] - self.low[j]) * self.scale[j]
            for tiling in range(len(tiles)):
                index = tiles[tiling] * side + min(
                    max(int(place + offsets[tiling, j]), 0), side - 1
                )
                tiles[tiling] = index if index < size else index % size
