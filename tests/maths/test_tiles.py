"""Tile coding."""

import numpy as np
import pytest

from tui_rl.maths.tiles import Tiling


def tiles_of(tiling, point, count):
    found = np.zeros(count, np.int64)
    tiling.locate(np.float32(point), found)
    return found


@pytest.mark.parametrize("dimensions", [1, 2, 12])  # 12 has so many tiles that they are hashed
def test_any_point_has_its_tiles_inside_the_table(dimensions):
    tiling = Tiling(-np.ones(dimensions), np.ones(dimensions), 8, 10)
    points = [*np.random.default_rng(0).normal(size=(50, dimensions))]
    points += [np.full(dimensions, edge) for edge in (-1, 1, -1e30, 1e30, np.inf, np.nan)]
    for point in points:
        found = tiles_of(tiling, point, 8)
        assert len(set(found)) == 8
        assert 0 <= found.min() <= found.max() < tiling.size


def test_points_share_fewer_tiles_the_further_apart_they_are():
    tiling = Tiling(np.zeros(1), np.ones(1), 8, 4)
    here = tiles_of(tiling, [0.301], 8)
    shared = [np.sum(here == tiles_of(tiling, [0.301 + k / 32], 8)) for k in range(10)]
    assert shared == [8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
