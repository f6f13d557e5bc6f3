"""How often `--seeds auto` claims what is false, and how many seeds it takes. Also how often the
interval of an IQM covers the truth."""

import sys
from itertools import combinations

import numpy as np
from error_rates import SCORES, Draw, two_modes
from measuring import heading, row

from tui_rl.arrays import Floats
from tui_rl.runs import bootstrap, sequential
from tui_rl.runs.estimates import apart_from_first

CAP = 30
KINDS = {name: SCORES[name][0] for name in ("normal", "skewed", "30% fail")}


def procedure(scores: Floats) -> tuple[int, list[tuple[int, int]]]:
    """From scores by configuration, env and seed: the seeds used, and who is said to beat whom."""
    for seeds in sequential.looks(CAP):
        known = scores[:, :, :seeds]
        best = int(sequential.merit(known).argmax())
        others = {place: own for place, own in enumerate(known) if place != best}
        beaten = sequential.behind(known[best], others, len(scores), CAP)
        if len(beaten) == len(others):
            break
    return seeds, [(best, other) for other in beaten]


def repeated_t_test(scores: Floats) -> bool:
    """What the procedure replaces: a plain test after every batch."""
    paired = np.ones(2, bool)
    return any(apart_from_first(scores[:, :n], paired).any() for n in sequential.looks(CAP))


def errs(scores: Floats, equals: int) -> bool:
    """Whether one of the first configurations, which are equal, is said to beat another."""
    rate, pairs = sequential.rate_for_a_pair(len(scores)), combinations(scores[:equals], 2)
    # A pair that is undecided at the cap was never decided, which is quicker to find out.
    if not any(sequential.compare(np.array(pair), CAP, rate, lambda s: s) for pair in pairs):
        return False
    return any(max(claim) < equals for claim in procedure(scores)[1])


def error_rate(draw: Draw, equals: int, worse: int, envs: int, repeats: int) -> float:
    shift = np.repeat([0, -2 * draw((100, 100)).std()], [equals, worse])[:, None, None]
    runs = (draw((equals + worse, envs, CAP)) + shift for _ in range(repeats))
    return float(np.mean([errs(scores, equals) for scores in runs]))


def main(repeats: int = 1000) -> None:
    heading("Runs with a false claim", *KINDS)
    for name, equals, worse, envs in (
        ("2 equal, 1 env", 2, 0, 1),
        ("3 equal, 1 env", 3, 0, 1),
        ("2 equal, 3 envs", 2, 0, 3),
        ("2 equal and 1 worse, 3 envs", 2, 1, 3),
    ):
        count = repeats if envs == 1 else repeats // 2
        rates = (error_rate(draw, equals, worse, envs, count) for draw in KINDS.values())
        row(name, *(f"{rate:.1%}" for rate in rates))
    rates = (
        np.mean([repeated_t_test(d((2, CAP))) for _ in range(repeats)]) for d in KINDS.values()
    )
    row("2 equal, 1 env, by a t-test after each batch", *(f"{rate:.1%}" for rate in rates))

    def against_normal(draw: Draw, mean: float, deviation: float) -> bool:
        other = mean + deviation * KINDS["normal"]((1, CAP))
        return errs(np.array([draw((1, CAP)), other]), 2)

    unlike = ((KINDS["normal"], 0, 5), (*SCORES["skewed"], 0.1), (*two_modes(0.3), 20))
    rates = (np.mean([against_normal(*case) for _ in range(repeats)]) for case in unlike)
    row(
        "Equal only in the mean: against normal scores of another spread",
        *(f"{r:.1%}" for r in rates),
    )

    heading("Decided, and mean seeds", *KINDS)
    for gap, envs in ((0.5, 1), (1, 1), (2, 1), (1, 3)):
        cells = []
        for draw in KINDS.values():
            shift = np.array([gap * draw((100, 100)).std(), 0])[:, None, None]
            found = [procedure(draw((2, envs, CAP)) + shift) for _ in range(repeats // 10)]
            decided = np.mean([claims == [(0, 1)] for _, claims in found])
            cells.append(f"{decided:.0%}, {np.mean([seeds for seeds, _ in found]):.0f}")
        row(f"A gap of {gap} deviations, {envs} env{'s' * (envs > 1)}", *cells)

    heading("IQM intervals that cover, 3 envs", *KINDS)
    for seeds in (3, 5, 10, 30):
        cells = []
        for draw in KINDS.values():
            truth = bootstrap.iqm(list(draw((1, 10**6))))
            found = (bootstrap.iqm_estimate(list(draw((3, seeds)))) for _ in range(repeats // 4))
            cells.append(f"{np.mean([low <= truth <= high for _, low, high in found]):.0%}")
        row(f"{seeds} seeds", *cells)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
