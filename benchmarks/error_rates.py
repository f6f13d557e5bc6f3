"""How often intervals cover the true mean, and how often a table of equals names a loser."""

import sys
from collections.abc import Callable

import numpy as np
from measuring import heading, row

from tui_rl.arrays import Floats
from tui_rl.runs.estimates import apart_from_first, mean_and_margin

SEEDS, CONFIGURATIONS = (3, 5, 10, 30, 100), (2, 5, 20, 200)
rng = np.random.default_rng(0)
Draw = Callable[[tuple[int, int]], Floats]


def two_modes(failing: float) -> tuple[Draw, float]:
    """Like CartPole: a seed ends just under 500, or else far below it."""

    def draw(shape: tuple[int, int]) -> Floats:
        fails = rng.random(shape) < failing
        return np.where(fails, 10 + rng.exponential(30, shape), 500 - rng.exponential(5, shape))

    return draw, failing * 40 + (1 - failing) * 495


SCORES: dict[str, tuple[Draw, float]] = {  # how to draw them, and their true mean
    "normal": (lambda shape: rng.normal(size=shape), 0.0),
    "skewed": (lambda shape: rng.exponential(size=shape), 1.0),
    "half fail": two_modes(0.5),
    "30% fail": two_modes(0.3),
    "10% fail": two_modes(0.1),
}


def names_a_loser(scores: Floats) -> bool:
    ordered = scores[np.argsort(-scores.mean(axis=1))]
    return bool(apart_from_first(list(ordered), np.ones(len(scores), bool)).any())


def main(repeats: int) -> None:
    heading("Intervals that cover", *(f"{seeds} seeds" for seeds in SEEDS))
    for name, (draw, truth) in SCORES.items():
        found = (mean_and_margin(draw((seeds, 25 * repeats))) for seeds in SEEDS)
        row(name, *(f"{np.mean(abs(mean - truth) <= margin):.0%}" for mean, margin in found))

    heading("Tables of equals with a loser", "Configurations", *(f"{n} seeds" for n in SEEDS))
    for name, (draw, _) in SCORES.items():
        for count in CONFIGURATIONS:
            rates = (
                np.mean([names_a_loser(draw((count, seeds))) for _ in range(repeats)])
                for seeds in SEEDS
            )
            row(name, count, *(f"{rate:.1%}" for rate in rates))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
