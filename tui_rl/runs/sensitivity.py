"""How much of a result goes with each of its inputs, from scattered and noisy samples.

A Gaussian process is fitted with a length scale for each input (Rasmussen and Williams, 2006,
section 5.4). Such a fit finds some pattern even in an idle input, so an input stays in it only if
the results are much less likely without it. The others have an effect of exactly 0.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tui_rl.arrays import Floats
from tui_rl.runs.labels import is_number

APART = 0.5  # the squared distance between two choices; a whole range of numbers spans 1
SPARSITY = 0.5  # of the exponential prior on each input's weight
EVIDENCE = 2.0  # the log likelihood that an input must add, as in a likelihood-ratio test at 5%


def percentiles(keys: Sequence) -> Floats:
    """For each key, the share of the others that it is above. A tie counts as a half."""
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    counts = np.bincount(groups := [places[key] for key in keys])
    return (np.cumsum(counts) - (counts + 1) / 2)[groups] / max(len(keys) - 1, 1)


def _distances(values: Sequence) -> Floats:
    """Squared distances between each pair. Numbers go by rank, so their scale is of no account."""
    numeric = np.array([is_number(value) for value in values])
    places, texts = np.zeros(len(values)), np.array([repr(value) for value in values])
    if numeric.any():
        places[numeric] = percentiles([v for v, own in zip(values, numeric, strict=True) if own])
    between = (places[:, None] - places) ** 2
    return np.where(numeric[:, None] & numeric, between, APART * (texts[:, None] != texts))


class Fit(NamedTuple):
    loss: float
    logs: Floats  # of each input's weight, then of the variances of the signal and of the noise


def _fitted(distances: Floats, y: Floats, starts: Sequence[ArrayLike]) -> Fit:
    """The Gaussian process of the highest likelihood that is found from any of the starts."""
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

    bounds = [(-9, 4)] * inputs + [(-3, 3), (-5, 1)]
    fits = (minimize(loss, start, jac=True, bounds=bounds, tol=1e-5) for start in starts)
    best = min(fits, key=lambda fit: fit.fun)
    return Fit(best.fun, best.x)


def _selected(distances: Floats, y: Floats) -> Floats:
    """The fit's weights and variances after backward elimination, from the lightest input up."""
    inputs = distances.shape[2]
    # From smooth functions alone, it would take a narrow peak for noise.
    fit = _fitted(distances, y, [[weight] * inputs + [0.0, -1.5] for weight in (-1.0, 1.5)])
    kept = list(range(inputs))
    for place in np.argsort(fit.logs[:inputs]).tolist():
        others = [other for other in kept if other != place]
        without = _fitted(distances[:, :, others], y, [np.delete(fit.logs, kept.index(place))])
        if without.loss < fit.loss + EVIDENCE:
            kept, fit = others, without
    found = np.zeros(inputs + 2)
    found[[*kept, -2, -1]] = np.exp(fit.logs)
    return found


@lru_cache(maxsize=16)
def total_effects(columns: tuple[tuple, ...], results: tuple[float, ...]) -> tuple[float, ...]:
    """Sobol's total index of each column: the share of the results' variance that changing it
    alone brings, with its interactions. What is noise goes to none of them."""
    y = np.array(results)
    if not np.ptp(y):
        return (0.0,) * len(columns)
    y, distances = (y - y.mean()) / y.std(), np.stack([*map(_distances, columns)], axis=2)
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # on busy cores, its threads wait on each other for minutes
        *weights, signal, noise = _selected(distances, y)
    exponents = distances * weights
    whole = exponents.sum(axis=2)
    alpha = np.linalg.solve(signal * np.exp(-whole) + noise * np.eye(len(y)), y)

    def effect(own: Floats) -> float:
        # [i, k] is the prediction for sample i, if it had sample k's value of this input.
        swapped = (signal * np.exp(own - whole) * alpha) @ np.exp(-own)
        return min(float(swapped.var(axis=1).mean()), 1.0)

    return tuple(effect(exponents[:, :, i]) if weight else 0.0 for i, weight in enumerate(weights))
