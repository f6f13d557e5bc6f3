"""How often importance credits a setting that does nothing, and finds one that does something.

python benchmarks/importance.py [SEARCHES] simulates that many for each row, and trains nothing.
"""

import sys
from collections.abc import Callable

import numpy as np
from measuring import heading, row

from tui_rl.arrays import Floats
from tui_rl.runs.sensitivity import percentiles, total_effects

SETTINGS = 6
# The score, from the first three settings. Each is uniform on 0..1, and the noise has variance 1.
SCORES: dict[str, Callable[..., Floats]] = {
    "Noise alone": lambda a, b, c: 0 * a,
    "Three slopes": lambda a, b, c: 6 * a + 4 * b + 2 * c,
    "A ridge and a slope": lambda a, b, c: 5 * np.exp(-12 * (a + b - 1) ** 2) + 3 * c,
}


def simulated(score: Callable[..., Floats], draws: int, seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng(seed)
    settings = rng.random((SETTINGS, draws))
    ranks = percentiles((score(*settings[:3]) + rng.normal(size=draws)).tolist())
    return total_effects(tuple(map(tuple, settings.tolist())), tuple(ranks))


def main(searches: int) -> None:
    heading("Score", "Draws", "First", "Second", "Third", "An idle one")
    for name, score in SCORES.items():
        for draws in (20, 54):
            found = np.array([simulated(score, draws, seed) for seed in range(searches)]) > 0
            shares = [*found[:, :3].mean(axis=0), found[:, 3:].mean()]
            row(name, draws, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
