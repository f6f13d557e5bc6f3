"""Round numbers for an axis."""

import math

from tui_rl.views.text import compact


def round_step(span: float, most: int) -> float:
    """The smallest of 1, 2, 2.5 or 5 times a power of ten that cuts `span` into `most` or fewer."""
    power = 10.0 ** math.floor(math.log10(span / most))
    shares = (1, 2, 2.5, 5, 10) if power != 1 else (1, 2, 5, 10)  # episodes have no halves
    return next(share * power for share in shares if share * power * most >= span * (1 - 1e-9))


def round_ticks(low: float, high: float, most: int, log: bool = False) -> list[float]:
    most = max(most, 2)
    if log and high / low >= 5:
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for shares in ((1, 2, 5), (1, 3), (1,)):
            ticks = [t for p in powers for s in shares if low <= (t := float(f"{s}e{p}")) <= high]
            if len(ticks) <= most + 1:
                break
        return ticks[:: math.ceil(len(ticks) / (most + 1)) or 1]
    return _multiples(round_step(high - low, most), low, high)


def height_axis(low: float, high: float, most: int) -> tuple[tuple[float, float], list[float]]:
    """A range and its ticks: widened to end on ticks where that wastes little room."""

    def widened(step: float) -> tuple[float, float]:
        below, above = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return min(below, low), max(above, high)

    span = high - low
    steps = [round_step(span, count) for count in range(most, max(most // 2, 2) - 1, -1)]
    for step in steps:
        below, above = widened(step)
        if above - below <= 1.2 * span:
            return (below, above), _multiples(step, below, above)
    below, above = widened(steps[0])
    low, high = (
        below if low - below <= span / 5 else low,
        above if above - high <= span / 5 else high,
    )
    return (low, high), _multiples(steps[0], low, high)


def _multiples(step: float, low: float, high: float) -> list[float]:
    first, last = math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6)
    return [float(f"{k * step:.12g}") for k in range(first, last + 1)]


def tick_labels(ticks: list[float]) -> list[str]:
    """With as many digits as it takes to be exact."""
    digits = next((d for d in range(3, 12) if all(float(f"{t:.{d}g}") == t for t in ticks)), 12)
    return [compact(tick, digits) for tick in ticks]
