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
    step = round_step(high - low, most)
    first, last = math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6)
    return [float(f"{k * step:.12g}") for k in range(first, last + 1)]


def rounded_out(low: float, high: float, most: int) -> tuple[float, float]:
    """The range, widened to the nearest ticks where that wastes little room."""
    step, slack = round_step(high - low, max(most, 2)), (high - low) / 5
    below, above = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    return min(below, low) if low - below <= slack else low, max(
        above, high
    ) if above - high <= slack else high


def tick_labels(ticks: list[float]) -> list[str]:
    """With as many digits as it takes to be exact."""
    digits = next((d for d in range(3, 12) if all(float(f"{t:.{d}g}") == t for t in ticks)), 12)
    return [compact(tick, digits) for tick in ticks]
