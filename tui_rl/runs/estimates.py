"""Averages, intervals and tests, on plain arrays. NaN stands for "no value" throughout."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tui_rl.arrays import Flags, Floats

ERROR_RATE = 0.05
AT_ONCE = 2**15  # values to work on in one go: that takes several copies of them
quietly = np.errstate(all="ignore")


def _window_sums(values: Floats, window: int) -> Floats:
    """Trailing sums along the rows, put together from sums of 1, 2, 4 and so on.

    Differences of one running total would let a huge early value spoil every later sum.
    """
    count = values.shape[1]
    if count <= window:
        return np.cumsum(values, axis=1)
    sums, part, size = np.zeros(values.shape), values.astype(float), 1
    while size <= window:
        if window & size:
            covered = window % size
            sums[:, covered:] += part[:, : count - covered]
        if 2 * size <= window:
            part[:, size:] += part[:, :-size]
        size *= 2
    return sums


def _trailing_means(values: Floats, window: int) -> Floats:
    known = np.isfinite(values)
    if known.all():
        return _window_sums(values, window) / np.minimum(np.arange(1, values.shape[1] + 1), window)
    sums = _window_sums(np.where(known, values, 0.0), window)
    return np.where(known, sums / _window_sums(known.astype(float), window), np.nan)


@quietly
def moving_average(values: Floats, window: int) -> Floats:
    """Each row's trailing mean, over fewer at the start. Gaps stay gaps, and count for nothing."""
    if window <= 1 or not values.size:
        return values
    averages, piece = np.empty(values.shape), max(AT_ONCE, 4 * window)
    for start in range(0, values.shape[1], piece):
        before = min(start, window - 1)
        means = _trailing_means(values[:, start - before : start + piece], window)
        averages[:, start : start + piece] = means[:, before:]
    return averages


@quietly
def binned_moving_average(means: Floats, ends: Floats, window: int) -> Floats:
    """`moving_average` for bins along the last axis. Each holds the episodes up to its end."""
    if window <= 1 or not means.size:
        return means
    known, edges = np.isfinite(means), np.append(0.0, ends)
    sizes = np.diff(edges) * known
    # Each window starts in the bin `first`, at the fraction `part` of the way through it.
    first, part = np.divmod(np.interp(ends - window, edges, np.arange(len(edges))), 1)
    first = first.astype(int).clip(max=len(ends) - 1)

    def trailing(amounts: Floats) -> Floats:
        totals = np.cumsum(amounts, axis=-1)
        return totals - totals[..., first] + (1 - part) * amounts[..., first]

    return np.where(known, trailing(np.where(known, means, 0.0) * sizes) / trailing(sizes), np.nan)


@quietly
def mean_of_known(values: Floats, weights: Floats | None = None) -> Floats:
    """The mean of the finite values, along the last axis."""
    known = np.isfinite(values)
    if weights is None:
        return np.sum(values, axis=-1, where=known) / known.sum(axis=-1)
    return np.sum(values * weights, axis=-1, where=known) / np.sum(weights * known, axis=-1)


@lru_cache(maxsize=4096)
def t_quantile(freedom: float, error_rate: float = ERROR_RATE) -> float:
    """How many standard errors Student's t exceeds, on either side, at this rate."""
    if freedom < 1:
        return math.nan
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, error_rate / 2))


@quietly
def _standard_errors(values: Floats) -> Floats:
    """Of the mean over rows. Fewer than two rows give NaN."""
    count = len(values)
    shifted = values - values[:1]  # so that equal values give exactly 0, however their mean rounds
    variance = np.square(shifted - shifted.sum(axis=0) / count).sum(axis=0) / (count - 1)
    return np.sqrt(variance / count)


@quietly
def mean_and_margin(values: Floats) -> tuple[Floats, Floats]:
    """The mean over rows, and half the width of its 95% interval. One gap leaves no mean."""
    count = len(values)
    return values.sum(axis=0) / count, t_quantile(count - 1) * _standard_errors(values)


def standard_error(values: Floats) -> float:
    return float(_standard_errors(values))


def middle(count: int) -> slice:
    """The one or two of `count` sorted values whose mean is their median."""
    return slice((count - 1) // 2, count // 2 + 1)


def interquartile_mean(values: Floats) -> float:
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())


@quietly
def apart_from_first(samples: Sequence[Floats], paired: Flags) -> Flags:
    """Which samples differ from the first, given all of them in order from the best down.

    Each has a t-test: paired if it has the first's seeds, or else Welch's. Any of them could have
    come first, so the error rate is shared among all the pairs (Bonferroni's correction).
    """
    best, count = samples[0], len(samples)
    # For each sample: its gap to the best, that gap's variance, and its degrees of freedom.
    gaps, variances, freedom = np.zeros(count), np.zeros(count), np.full(count, len(best) - 1.0)
    differences = best - np.array([samples[place] for place in np.flatnonzero(paired).tolist()])
    gaps[paired] = differences.mean(axis=1)
    variances[paired] = differences.var(axis=1, ddof=1) / len(best)
    for place in np.flatnonzero(~paired).tolist():
        other = samples[place]
        sizes = np.array([len(best), len(other)])
        parts = np.array([best.var(ddof=1), other.var(ddof=1)]) / sizes
        gaps[place], variances[place] = best.mean() - other.mean(), parts.sum()
        freedom[place] = np.fmax(parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum(), sizes.min() - 1)
    # Where seeds either learn or fail, a few can all fail by luck, and then hardly vary. So each
    # gap's variance is raised to at least the mean variance of the gaps ranked up to it.
    variances = np.fmax(variances, np.cumsum(variances) / np.arange(count))
    rate = ERROR_RATE / max(count * (count - 1) // 2, 1)
    limits = np.array([t_quantile(own, rate) for own in freedom.tolist()])
    return np.abs(gaps) > limits * np.sqrt(variances)
