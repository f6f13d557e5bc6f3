"""Angles, in radians."""

import math


def wrapped(angle: float) -> float:
    """The same direction, from −π to π."""
    return (angle + math.pi) % (2.0 * math.pi) - math.pi
