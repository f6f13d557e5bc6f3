"""Normal numbers by the ziggurat method (Marsaglia and Tsang, 2000), for where millions are drawn.

Layers of equal area cover the bell curve. A point in a random layer is nearly always under the
curve, which one comparison shows, so most draws take no logarithm or cosine.
"""

import math

import numpy as np

from tui_rl.arrays import Floats
from tui_rl.jit import kernel, unchecked_kernel
from tui_rl.maths.random import Random

LAYERS = 256
TAIL = 3.6541528853610088  # where the lowest layer's tail starts, for that many layers


def _widths() -> Floats:
    """From the lowest layer up. Its width counts the tail's area in, and the last width is 0."""
    height = math.exp(-0.5 * TAIL**2)
    area = TAIL * height + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    widths = [area / height, TAIL]
    while len(widths) < LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


WIDTHS = _widths()
HEIGHTS = np.exp(-0.5 * WIDTHS**2)


@unchecked_kernel
def quick_normal(rng: Random) -> float:
    """As `rng.normal()`, but several times as fast, and with other numbers for a seed."""
    while True:
        bits = np.int64(rng.bits())
        layer = bits & (LAYERS - 1)
        x = float(bits >> 11) * 2.0**-52 * WIDTHS[layer]  # of either sign
        if abs(x) < WIDTHS[layer + 1]:
            return x
        if layer == 0:
            return math.copysign(_from_the_tail(rng), x)
        if rng.between(HEIGHTS[layer], HEIGHTS[layer + 1]) < math.exp(-0.5 * x * x):
            return x


@kernel
def _from_the_tail(rng: Random) -> float:
    while True:
        beyond = -math.log(1.0 - rng.uniform()) / TAIL
        if -2.0 * math.log(1.0 - rng.uniform()) > beyond * beyond:
            return TAIL + beyond
