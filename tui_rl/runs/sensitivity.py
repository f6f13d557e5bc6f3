"""How much of a result goes with each of its inputs, from scattered and noisy samples.

A Gaussian process is fitted with a length scale for each input (Rasmussen and Williams, 2006,
section 5.4). An input that explains nothing gets a flat one, and so an effect of nearly 0.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tui_rl.arrays import Floats

APART = 0.5  # the squared distance between two choices; a whole range of numbers spans 1
SPARSITY = 0.5  # of the exponential prior on each input's weight


def percentiles(keys: Sequence) -> Floats:
    """The share of the others that each is above. A tie counts as a half."""
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    counts = np.bincount(groups := [places[key] for key in keys])
    return (np.cumsum(counts) - (counts + 1) / 2)[groups] / max(len(keys) - 1, 1)


def _distances(values: Sequence) -> Floats:
    """Squared, between each pair. Numbers go by their order, so their scale does not matter."""
    numeric = np.array([type(value) in (int, float) for value in values])
    places, texts = np.zeros(len(values)), np.array([repr(value) for value in values])
    if numeric.any():
        places[numeric] = percentiles([v for v, own in zip(values, numeric, strict=True) if own])
    between = (places[:, None] - places) ** 2
    return np.where(numeric[:, None] & numeric, between, APART * (texts[:, None] != texts))


def _fitted(distances: Floats, y: Floats) -> Floats:
    """The likeliest weight of each input, then the variances of the signal and of the noise."""
    from scipy.linalg import cho_factor, cho_solve
    from scipy.optimize import minimize

    inputs, identity = distances.shape[2], np.eye(len(y))

    def loss(logs: Floats) -> tuple[float, Floats]:
        weights, (signal, noise) = np.exp(logs[:inputs]), np.exp(logs[inputs:])
        kernel = signal * np.exp(-distances @ weights)
        factor = cho_factor(kernel + noise * identity)
        inverse = cho_solve(factor, identity)
        alpha = inverse @ y
        by_kernel = (inverse - np.outer(alpha, alpha)) / 2  # the loss's slope in each element
        by_weight = SPARSITY - np.tensordot(by_kernel * kernel, distances, 2)
        slopes = [*by_weight * weights, np.sum(by_kernel * kernel), noise * np.trace(by_kernel)]
        value = y @ alpha / 2 + np.log(np.diag(factor[0])).sum() + SPARSITY * weights.sum()
        return value, np.array(slopes)

    # From smooth functions alone, it would take a narrow peak for noise.
    starts = ([weight] * inputs + [0.0, -1.5] for weight in (-1.0, 1.5))
    bounds = [(-9, 4)] * inputs + [(-3, 3), (-5, 1)]
    fits = (minimize(loss, start, jac=True, bounds=bounds, tol=1e-6) for start in starts)
    return np.exp(min(fits, key=lambda fit: fit.fun).x)


@lru_cache(maxsize=16)
def total_effects(columns: tuple[tuple, ...], results: tuple[float, ...]) -> tuple[float, ...]:
    """Sobol's total index of each column: the share of the results' variance that changing it
    alone brings, with its interactions. What is noise goes to none of them."""
    y = np.array(results)
    if not np.ptp(y):
        return (0.0,) * len(columns)
    y, distances = (y - y.mean()) / y.std(), np.stack([*map(_distances, columns)], axis=2)
    *weights, signal, noise = _fitted(distances, y)
    exponents = distances * weights
    whole = exponents.sum(axis=2)
    alpha = np.linalg.solve(signal * np.exp(-whole) + noise * np.eye(len(y)), y)

    def effect(own: Floats) -> float:
        # [i, k] is the prediction for sample i, if it had sample k's value of this input.
        swapped = (signal * np.exp(own - whole) * alpha) @ np.exp(-own)
        return min(float(swapped.var(axis=1).mean()), 1.0)

    return tuple(effect(exponents[:, :, place]) for place in range(len(columns)))
