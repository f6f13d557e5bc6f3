"""A group-sequential permutation test, after Mathieu et al. (2024), on plain arrays.

If two configurations are equally good, then each seed's scores could as well have gone to the
other one. So the real results are one history among many that swap some seeds. At each look, the
histories with the widest gaps are struck out, until the error rate that may be spent by then is
used. The test decides if the real one is struck out, and that is as likely as for any other.
"""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal

import numpy as np

from tui_rl.arrays import Flags, Floats
from tui_rl.experiment import FIRST_BATCH
from tui_rl.runs.estimates import ERROR_RATE

BATCH = 5
LEAST_HISTORIES, STRUCK_OUT = 2000, 20  # there are enough histories to strike out this many
QUICK_SAMPLE = 20  # histories that `_may_strike` tries, for each one that may be struck out
AT_ONCE = 2**20  # scores in memory
# Given two configurations' scores, by env and seed, it puts the envs on one scale.
Normaliser = Callable[[Floats], Floats]


def looks(cap: int) -> list[int]:
    """After how many seeds the test is made. Batches grow, so that a high cap has few looks."""
    found = [FIRST_BATCH]
    while found[-1] < cap:
        found.append(found[-1] + BATCH * max(found[-1] // (3 * BATCH), 1))
    return [*found[:-1], cap]


def rate_for_a_pair(count: int) -> float:
    """Any configuration could come first, so all the pairs share the rate (Bonferroni)."""
    return ERROR_RATE / math.comb(count, 2)


def least_cap(count: int) -> int:
    """The fewest seeds with which one of `count` configurations could be shown to be ahead."""
    return max(math.ceil(math.log2(4 / rate_for_a_pair(count))), FIRST_BATCH)


@lru_cache(maxsize=1)
def _swaps(cap: int, histories: int) -> Flags:
    """By history and seed. The first history is the real one."""
    swaps = np.random.default_rng(0).random((histories, cap)) < 0.5
    swaps[0] = False
    return swaps


def merit(scores: Floats) -> Floats:
    """What the tables rank by, from scores by history, env and seed: on one env the mean, and on
    several the IQM. The mean then breaks ties, which are common where scores have a ceiling."""
    pooled = scores.reshape(len(scores), -1)
    if scores.shape[1] == 1:
        return pooled.mean(axis=1)
    cut = pooled.shape[1] // 4
    return np.sort(pooled)[:, cut:-cut].mean(axis=1) + 1e-9 * pooled.mean(axis=1)


def _gaps(pair: Floats, swaps: Flags) -> Floats:
    """A seed is swapped on all the envs at once, since its scores on them may be related."""
    parts = np.array_split(swaps[:, None, :], len(swaps) * pair[0].size // AT_ONCE + 1)
    ours, theirs = pair
    return np.concatenate(
        [merit(np.where(p, theirs, ours)) - merit(np.where(p, ours, theirs)) for p in parts]
    )


def _may_strike(pair: Floats, swaps: Flags, struck_out: int) -> bool:
    """A quick check, on a few histories, of whether the real one could be struck out.

    It cannot be if more than `struck_out` of them have a gap at least as wide.
    """
    widths = np.abs(_gaps(pair, swaps[: QUICK_SAMPLE * (struck_out + 1)]))
    return bool(np.count_nonzero(widths >= widths[0]) <= struck_out)


def compare(pair: Floats, cap: int, rate: float, normalised: Normaliser) -> Literal[-1, 0, 1]:
    """1 if the first is ahead, −1 if it is behind, and 0 if the seeds so far cannot tell.

    `pair` is by configuration, env and seed. More seeds never change an answer that is not 0.
    """
    swaps = _swaps(cap, max(LEAST_HISTORIES, math.ceil(STRUCK_OUT / rate)))
    histories = len(swaps)
    # For each look so far: its seeds, their scores, and how many histories may be gone by then.
    made = [
        (seeds, normalised(pair[:, :, :seeds]), int(rate * histories * seeds / cap))
        for seeds in looks(cap)
        if seeds <= pair.shape[2]
    ]
    if not any(_may_strike(scores, swaps[:, :seeds], most) for seeds, scores, most in made):
        return 0
    for seeds, scores, most in made:
        gaps = _gaps(scores, swaps[:, :seeds])
        spare = most - (histories - len(swaps))
        widths = np.abs(gaps)
        struck = widths > np.partition(widths, -spare - 1)[-spare - 1]  # equals all stay
        if struck[0]:
            return 1 if gaps[0] > 0 else -1
        swaps = swaps[~struck]
    return 0


def behind(
    best: Floats,
    others: Mapping[int, Floats],
    count: int,
    cap: int,
    normalised: Normaliser = lambda pair: pair,
) -> list[int]:
    """The `others` that the best is shown to be ahead of, in a comparison of `count` in all."""
    rate = rate_for_a_pair(count)
    return [
        k for k, own in others.items() if compare(np.array([best, own]), cap, rate, normalised) > 0
    ]
