"""Our own instructions for indexing, ranges and references, against Python and NumPy."""

import gc
import itertools
import weakref

import numpy as np
import pytest

from tui_rl.jit import kernel

PLACES = range(-6, 7)
TABLE = np.arange(20.0).reshape(4, 5)


def outcome(function, *arguments):
    try:
        return np.array(function(*arguments)).tolist()
    except (IndexError, ValueError) as error:
        return type(error)


def item(a, i, j):
    return a[i, j], a[i][j], a[-1, 0], a[np.uint8(1), j]


def views(a, i, j):
    total = 0.0
    for view in (a[i:j, 1], a[:i, -1], a[j:, 0]):
        total = 100 * total + view.size
        for k in range(len(view)):
            total += (k + 1) * view[k]
    inner = a[i:, :j]
    return total, inner.shape[0], inner.shape[1], inner.size, inner.strides[0], a[1, i:j].size


def stored(a, i, j):
    a[i, j] = i > j
    a[j][i] = 7
    return a[0, 0]


def counted(a, i, j):
    found, last = 0, 99
    for last in range(i, j):
        found = 3 * found + last
    for k in range(i):
        found += k
    for k in range(-4, i, j):
        found = 3 * found + k
    return found, last


def caught(a, i, j):
    try:
        return a[i, j] + item(a, j, i)[0]
    except Exception:
        return -1.0


@pytest.mark.parametrize(
    ("function", "view"),
    [(f, np.s_[:]) for f in (item, views, stored, counted, caught)]
    + [(f, np.s_[::-1, ::2]) for f in (views, stored)],
)
def test_indices_and_ranges_are_as_in_python(function, view):
    for i, j in itertools.product(PLACES, PLACES):
        ours, plain = TABLE.copy(), TABLE.copy()
        expected = outcome(function, plain[view], i, j)
        assert outcome(kernel(function), ours[view], i, j) == expected, (i, j)
        np.testing.assert_array_equal(ours, plain)


def extremes(x, n):
    return min(x, n), max(n, x), min(n, 2, x), max(x, x), float(n > 0), int(n / 2), int(n > 0)


@pytest.mark.parametrize("x", [-1.5, 2.5, np.inf, np.nan])
def test_builtins_of_numbers_are_as_in_python(x):
    for n in (-3, 0, 3):
        np.testing.assert_array_equal(kernel(extremes)(x, n), extremes(x, n))


def tail(a):
    return a[1:]


def passed_around(a, rounds):
    """Views of an argument and of new arrays share variables, and outlive what they came from."""
    kept, total = a[1:], 0.0
    for k in range(rounds):
        made = np.full(4, float(k))
        if k % 2:
            kept = tail(made)[:2]
        other = np.full(4, -1.0)  # would take the place of `made`, if that had been freed
        total += kept[0] + other[0]
    return total, tail(a)[0]


def test_arrays_live_as_long_as_their_views_and_no_longer():
    a = np.arange(3.0)
    for rounds in (0, 1, 6):
        assert kernel(passed_around)(a, rounds) == passed_around(a, rounds)
    assert kernel(tail)(a).tolist() == [1, 2]
    reference = weakref.ref(a)
    del a
    gc.collect()
    assert reference() is None


def doubled(x):
    return 2 * tail(np.array([0, x]))[0]


def evens(n):
    for k in range(n):
        yield doubled(k)


def with_closures(n):
    def shifted(x):
        return doubled(x) + 1

    listed = [shifted(k) for k in range(n)]
    return sum(listed), max(map(doubled, (n, 1))), max(evens(n))


def test_comprehensions_closures_and_generators_can_call_helpers():
    assert kernel(with_closures)(4) == with_closures(4)
