"""Observation normalisation."""

import numpy as np

from tui_rl.maths.normaliser import Normaliser


def test_rows_are_scaled_by_the_mean_and_deviation_of_all_so_far():
    rows = np.random.default_rng(0).normal(3, 2, (50, 4)).astype(np.float32)
    normaliser = Normaliser(True, 4, 50)
    normaliser.update(rows[:20])
    normaliser.update(rows[20:])
    expected = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    np.testing.assert_allclose(normaliser.apply(rows), expected, atol=1e-4)
