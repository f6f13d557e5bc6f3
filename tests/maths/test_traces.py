"""Eligibility traces against whole-vector arithmetic."""

import math

import numpy as np
import pytest

from tui_rl.maths.linear import FeatureVector
from tui_rl.maths.traces import Traces


@pytest.mark.parametrize("size", [10, 100])  # swept whole, and kept as a list
def test_traces_agree_with_the_plain_form(size):
    traces, found, rng = Traces(size), np.zeros(size), np.random.default_rng(0)
    z, w = np.zeros(size), np.zeros(size)
    for step in range(200):
        features, change = rng.choice(size, 3, replace=False), rng.normal()
        decay = 0.0 if step % 70 == 69 else 0.3
        x = FeatureVector(features, rng.uniform(size=3), 0, 1)
        traces.add(x, 1.0 - 0.1 * traces.dot(x))
        assert not traces.update(found, change, decay, math.inf)
        z[features] += (1.0 - 0.1 * z[features] @ x.amounts) * x.amounts
        w += change * z
        z *= decay
    np.testing.assert_allclose(found, w, atol=1e-13)


@pytest.mark.parametrize("size", [60, 300])
def test_a_first_reward_reaches_the_start_of_a_long_episode(size):
    traces, w = Traces(size, breaks_ties=True), np.zeros(size)
    for state in range(size):
        traces.replace(FeatureVector(np.array([state]), np.ones(1), 0, 1))
        traces.update(w, 1.0 if state == size - 1 else 0.0, 0.25, math.inf)
    np.testing.assert_array_equal(w, 0.25 ** np.arange(size)[::-1])
