"""Compiled code gives what Python gives, where numba alone would not."""

import numpy as np
import pytest

from tui_rl.jit import kernel


def shifted(a):
    a[0, 1:] += a[0, :-1]


def reversed_row(a):
    a[1] -= a[1][::-1]


def transposed(a):
    a += a.T


def apart(a):
    a[0] *= a[2]


@pytest.mark.parametrize("change", [shifted, reversed_row, transposed, apart])
def test_an_array_changed_by_a_view_of_itself_is_as_in_numpy(change):
    compiled, plain = np.arange(1.0, 10).reshape(3, 3), np.arange(1.0, 10).reshape(3, 3)
    kernel(change)(compiled)
    change(plain)
    np.testing.assert_array_equal(compiled, plain)


def forgets_a_branch(n):
    if n == 0:
        reward = 1.0
    elif n == 1:
        reward = 2.0
    return reward


def reads_after_a_loop(n):
    for i in range(2 - n):
        reward = 2.0 - i
    return reward


@pytest.mark.parametrize("function", [forgets_a_branch, reads_after_a_loop])
def test_a_variable_with_no_value_is_an_error_and_not_zero(function):
    assert [kernel(function)(n) for n in (0, 1)] == [function(n) for n in (0, 1)]
    with pytest.raises(UnboundLocalError):
        kernel(function)(2)


def adds(a, b):
    a += b


def test_arrays_of_different_shapes_are_not_added():
    a = np.zeros((2, 3))
    kernel(adds)(a, np.ones(3))
    kernel(adds)(a, np.ones(1))
    assert (a == 2).all()
    with pytest.raises(ValueError, match="shapes"):
        kernel(adds)(a, np.ones(4))
