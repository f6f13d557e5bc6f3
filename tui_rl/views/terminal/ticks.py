"""Round numbers for an axis."""

import math

from tui_rl.views.text import compact

SLACK = 0.375  # from the middle of a row to its outermost dots, in rows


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
            candidates = (float(f"{share}e{power}") for power in powers for share in shares)
            ticks = [tick for tick in candidates if low <= tick <= high]
            if len(ticks) <= most + 1:
                break
        return ticks[:: math.ceil(len(ticks) / (most + 1)) or 1]
    step = round_step(high - low, most)
    first, last = math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6)
    return [float(f"{k * step:.12g}") for k in range(first, last + 1)]


def height_axis(
    low: float, high: float, rows: int, log: bool = False
) -> tuple[float, float, dict[int, float]]:
    """The value in the middle of the bottom row, the rise from row to row, and each row's tick.

    A label can only stand on a row, so the range is widened until a step is a whole number of
    rows. On a log scale, the first two are powers of ten.
    """
    if log:
        low, high = math.log10(low), math.log10(high)

    def layout(step: float, apart: int) -> tuple[float, float, float, dict[int, float]]:
        """With ticks `step` apart in value and `apart` in rows: its merit, and then the axis."""
        rise = step / apart
        first, last = math.floor(low / rise + SLACK), math.ceil(high / rise - SLACK)
        spare = rows - 1 - (last - first)
        # Spare rows go to both ends, but not across 0.
        below = max(spare // 2, spare + last) if high <= 0 else spare // 2
        first -= min(below, first) if low >= 0 else below
        ticks = {r: (first + r) // apart * step for r in range(-first % apart, rows, apart)}
        # The share of the height that the data fills, less penalties for awkward ticks.
        merit = (high - low) / (rise * rows) - 0.04 * abs(len(ticks) - min(rows / 3 + 1, 6))
        merit -= 0.3 * (apart == 1) + 0.2 * (log and step < 1) + 9 * (spare < 0)
        merit -= 0.12 * (len(ticks) < 3) + (len(ticks) < 2)
        return merit, first * rise, rise, ticks

    steps = {round_step(high - low, count) for count in (1, 2, 3, 4, 5, 6, 8, 10)}
    fitting = [(step, int(step * (rows - 1 + 2 * SLACK) / (high - low))) for step in sorted(steps)]
    layouts = [layout(step, n) for step, most in fitting for n in range(max(most - 4, 1), most + 1)]
    _, bottom, rise, ticks = max(layouts, key=lambda found: found[0])
    # On a log scale, a label has the digits that tell its row from the next.
    digits = max(2 - math.floor(math.log10(rise * 5)), 2) if log else 12
    return bottom, rise, {r: float(f"{10**t if log else t:.{digits}g}") for r, t in ticks.items()}


def tick_labels(ticks: list[float]) -> list[str]:
    """The ticks as text, with as many digits as it takes to be exact."""
    digits = next((d for d in range(3, 12) if all(float(f"{t:.{d}g}") == t for t in ticks)), 12)
    return [compact(tick, digits) for tick in ticks]
