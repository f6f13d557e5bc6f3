"""The generator that agents and envs draw from."""

import numpy as np
import pytest

from tui_rl.maths.random import Random


def test_random_bits_are_splitmix64s():
    rng, state, mask = Random(), 0, 2**64 - 1
    for _ in range(20):
        z = state = (state + 0x9E3779B97F4A7C15) & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        assert rng.bits() == z ^ z >> 31


def test_every_order_is_equally_likely():
    rng, order, orders = Random(), np.zeros(3, np.int64), []
    for _ in range(6000):
        rng.permute(order)
        orders.append(order.tolist())
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert np.sort(found).tolist() == [[0, 1, 2]] * 6
    assert counts == pytest.approx(1000, abs=120)
