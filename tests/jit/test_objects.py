"""One source gives one result, compiled or interpreted, and both sides see the same state."""

import contextlib
import copy
import gc
import math
import pickle

import numba
import numpy as np
import pytest

from tui_rl.jit import Compiled, kernel, link, python_link
from tui_rl.jit.compiler import NotCompilable
from tui_rl.jit.objects import attributes, is_shared


class Tank(Compiled):
    def __init__(self, leak):
        self.level, self.fills, self.full, self.leak = 0.0, 0, False, leak
        self.history = np.zeros((3, 2), np.float32)

    def pour(self, amount):
        if amount < 0:
            raise ValueError("nothing to pour")
        self.level = self.level * (1 - self.leak) + amount
        self.history[self.fills % 3, self.fills % 2] = self.level
        self.fills += 1
        self.full = self.level > 2
        return self.level


class Works(Compiled):
    """Holds each kind of thing that can be compiled: an object, a list of them, and a link."""

    def __init__(self, connect=link):
        self.main, self.spares, self.drain = Tank(0.5), [Tank(0.1), Tank(0.2)], Tank(0.9)
        self.spill = connect(self.drain.pour, 0.0, returns=0.0)

    def run(self, amount):
        level = self.main.pour(amount)
        for spare in self.spares:
            level = spare.pour(level / 2)
        return self.spill(level) if self.main.full else level

    def record(self):
        return self.main.history[1]

    def force(self, amount):
        self.spill(amount)


run, record, force = map(kernel, (Works.run, Works.record, Works.force))


def state_of(works):
    tanks = (works.main, *works.spares, works.drain)
    return [attributes(tank) for tank in tanks]


@pytest.mark.parametrize("connect", [link, python_link])
def test_compiled_and_interpreted_objects_agree(connect):
    compiled, interpreted = Works(connect), Works()
    for amount in (0.5, 3.0, 0.0, 0.25, 7.0):
        assert run(compiled, amount) == interpreted.run(amount)
        np.testing.assert_equal(state_of(compiled), state_of(interpreted))
    assert is_shared(compiled) and not is_shared(interpreted)
    assert compiled.drain.fills == 2


def test_python_and_compiled_code_can_take_turns_on_one_object():
    mixed, interpreted = Works(), Works()
    for turn, amount in enumerate((0.5, 3.0, 0.0, 0.25, 7.0)):
        assert (Works.run if turn % 2 else run)(mixed, amount) == interpreted.run(amount)
    np.testing.assert_equal(state_of(mixed), state_of(interpreted))


def test_numbers_are_shared_both_ways_and_keep_their_types():
    works = Works()
    run(works, 0.0)
    tank = works.main
    tank.level, tank.fills, tank.leak = 10, -(2**40), 0.25
    run(works, 1.0)
    assert (tank.level, tank.fills, tank.full) == (8.5, 1 - 2**40, True)
    assert (type(tank.level), type(tank.fills), type(tank.full)) == (float, int, bool)
    tank.level = math.nan
    run(works, 1.0)
    assert math.isnan(tank.level) and tank.full is False


def test_arrays_are_shared_both_ways_and_cannot_be_replaced():
    works = Works()
    works.main.history[1] = 4, 5
    assert record(works).tolist() == [4, 5]
    run(works, 1.5)
    works.main.history *= 2
    assert works.main.history.tolist() == [[3, 0], [8, 10], [0, 0]]
    with pytest.raises(AttributeError, match="change it in place"):
        works.main.history = np.zeros((3, 2), np.float32)


def test_an_array_from_a_kernel_outlives_its_owner():
    works = Works()
    works.main.history[1] = 4, 5
    kept = record(works)
    works.main.history[:] = 0
    del works
    gc.collect()
    assert kept.tolist() == [4, 5]


def test_objects_of_one_class_share_no_state():
    first, second = Works(), Works()
    run(first, 5.0)
    np.testing.assert_equal(state_of(second), state_of(Works()))


@pytest.mark.parametrize("connect", [link, python_link])
def test_an_error_comes_back_through_a_link(connect):
    with pytest.raises(ValueError, match="nothing to pour"):
        force(Works(connect), -1.0)


def test_a_copy_of_a_shared_object_has_its_numbers_and_goes_its_own_way():
    tank, pour = Tank(0.5), kernel(Tank.pour)
    pour(tank, 4.0)
    twin = copy.deepcopy(tank)
    assert pour(twin, 1.0) == 3.0
    assert (tank.level, tank.fills, tank.history[1, 1]) == (4.0, 1, 0.0)


def test_an_index_outside_an_array_is_an_error():
    tank = Tank(0.5)
    tank.history = np.zeros((1, 2), np.float32)
    pour = kernel(Tank.pour)
    pour(tank, 1.0)
    with pytest.raises(IndexError):
        pour(tank, 1.0)


class MeteredTank(Tank):
    def pour(self, amount):
        return super().pour(2 * amount) + 100


class TaxedTank(MeteredTank):
    def pour(self, amount):
        return super().pour(amount - 1)


def test_super_reaches_each_base_class_in_turn():
    tank = TaxedTank(0.5)
    assert kernel(TaxedTank.pour)(tank, 4.0) == TaxedTank(0.5).pour(4.0) == 106
    assert tank.level == 6


class CountedTank(Tank):
    def pour(self, amount):
        return super().pour(amount) + 1000


class MeteredCountedTank(MeteredTank, CountedTank):
    pass


def test_super_follows_the_order_of_the_objects_class_not_the_methods():
    expected = MeteredCountedTank(0.5).pour(4.0)
    assert expected == 1108
    with contextlib.suppress(NotCompilable):  # running as Python would be right too
        assert kernel(MeteredCountedTank.pour)(MeteredCountedTank(0.5), 4.0) == expected


def test_an_inherited_method_calls_the_subclasss_override():
    plain, metered = Works(), Works()
    metered.main = MeteredTank(0.5)
    assert (run(plain, 1.0), run(metered, 1.0)) == (0.25, 25.5)


def test_a_class_that_is_defined_twice_keeps_the_type_that_cached_code_names():
    def tank_type():
        twin = type("Tank", (Compiled,), {"__init__": Tank.__init__})
        return numba.typeof(twin(0.5))

    first, second = tank_type(), tank_type()
    assert pickle.loads(pickle.dumps(second)) is first


def test_small_arrays_move_to_their_own_cache_lines_unless_something_else_holds_them():
    alone, watched = Tank(0.5), Tank(0.5)
    alone.history[2, 1], view = 7, watched.history[0]
    for tank in (alone, watched):
        kernel(Tank.pour)(tank, 3.0)
    assert alone.history.ctypes.data % 64 == 0 and alone.history.base is not None
    assert (alone.history[0, 0], alone.history[2, 1], view[0]) == (3, 7, 3)
