"""Linear functions of a feature vector x, of which most entries may be 0 (§9.4)."""

from typing import Any, NamedTuple

import numpy as np

from tui_rl.arrays import Floats


class FeatureVector(NamedTuple):
    """x(s, a). The weights are a matrix of features by actions, laid out flat."""

    features: Any  # the indices of those that are active
    amounts: Any  # their values
    action: int
    actions: int


def with_action(x: FeatureVector, action: int) -> FeatureVector:
    """The same state's vector for another action."""
    return FeatureVector(x.features, x.amounts, action, x.actions)


def place(x: FeatureVector, k: int) -> Any:
    """Where the weight of its k-th active feature is."""
    return np.uint64(x.features[k] * x.actions + x.action)


def dot(w: Floats, x: FeatureVector) -> float:
    """wᵀx"""
    total = -0.0  # −0 + x is always x, so the compiler can drop the first addition
    for k in range(len(x.features)):
        total += w[place(x, k)] * x.amounts[k]
    return total


def add(w: Floats, x: FeatureVector, amount: float, limit: float) -> bool:
    """w ← w + amount·x. Return whether a weight has passed ±`limit`."""
    too_large = False
    for k in range(len(x.features)):
        i = place(x, k)
        w[i] = weight = w[i] + amount * x.amounts[k]
        too_large |= not abs(weight) <= limit
    return too_large


def squared_length(x: FeatureVector) -> float:
    """xᵀx"""
    total = 0.0
    for amount in x.amounts:
        total += amount * amount
    return total
