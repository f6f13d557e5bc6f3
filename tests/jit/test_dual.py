"""Dual numbers against torch's autograd, compiled and as Python."""

import numpy as np
import pytest
import torch

from tui_rl.jit import kernel
from tui_rl.jit.dual import Dual, as_dual, clip, exp, log

POINTS = [-2.5, -0.7, -0.1, 0.3, 0.9, 1.7, 4.0]


def our_terms(x, c):
    """Each operation, with a dual number and with a plain one on either side."""
    total = x
    total += c
    total *= x
    total -= 1
    total /= c
    return (
        as_dual(total),
        as_dual((x + c) * (c + x) + x),
        as_dual((x - c) * (1 - x) - x),
        as_dual(c * -x * 3),
        as_dual(x / c + c / x + x / (x + 5)),
        as_dual(x**2 + x**3 + abs(x) ** c),
        as_dual(c**x + abs(x) ** x),
        as_dual(min(x, c) + 2 * min(0.5, x) + 4 * min(x, x * x)),
        as_dual(max(x, c) + 2 * max(0.5, x) + 4 * max(x, x * x)),
        as_dual(x * x if x > 0 and x <= c else 3 * x),
        as_dual(x * x if c < x or x * x >= 4 else 1.0),
        as_dual(exp(c * x) + exp(c)),
        as_dual(log(x * x + c)),
        as_dual(clip(2 * x, -1.0, c) * x),
    )


def torch_terms(x, c):
    low, high = torch.minimum, torch.maximum
    return (
        ((x + c) * x - 1) / c,
        (x + c) * (c + x) + x,
        (x - c) * (1 - x) - x,
        c * -x * 3,
        x / c + c / x + x / (x + 5),
        x**2 + x**3 + x.abs() ** c,
        c**x + x.abs() ** x,
        x.clamp(max=c) + 2 * x.clamp(max=0.5) + 4 * low(x, x * x),
        x.clamp(min=c) + 2 * x.clamp(min=0.5) + 4 * high(x, x * x),
        torch.where((x > 0) & (x <= c), x * x, 3 * x),
        torch.where((c < x) | (x * x >= 4), x * x, 1.0),
        (c * x).exp() + np.exp(c),
        (x * x + c).log(),
        (2 * x).clamp(-1, c) * x,
    )


def differentiate(x, c, found):
    for i, term in enumerate(our_terms(Dual(x, 1.0), c)):
        found[i, 0], found[i, 1] = term.value, term.slope


@pytest.mark.parametrize("run", [differentiate, kernel(differentiate)], ids=["python", "compiled"])
@pytest.mark.parametrize("c", [1.3, np.float32(0.75)], ids=["float", "numpy"])
def test_values_and_slopes_agree_with_autograd(run, c):
    for point in POINTS:
        x = torch.tensor(point, dtype=torch.double, requires_grad=True)
        expected = [
            (term.item(), torch.autograd.grad(term, x)[0].item())
            for term in torch_terms(x, float(c))
        ]
        found = np.zeros((len(expected), 2))
        run(point, c, found)
        np.testing.assert_allclose(found, expected, rtol=1e-6, err_msg=f"at {point}")


def clipped_slope(x):
    return clip(Dual(x, 1.0), -1.0, 1.0).slope


@pytest.mark.parametrize("run", [clipped_slope, kernel(clipped_slope)], ids=["python", "compiled"])
def test_a_value_on_a_bound_keeps_its_slope(run):
    """As with torch 2.13's clamp. Any slope from 0 to 1 is valid there, and 2.16 gives 0."""
    assert [run(point) for point in (-1.5, -1.0, 1.0, 1.5)] == [0, 1, 1, 0]
