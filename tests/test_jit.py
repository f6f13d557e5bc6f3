"""One source gives one result, compiled or interpreted, and both sides see the same state."""

import gc
import math

import numpy as np
import pytest
from support.agents import CHOICES, TORQUES, Driver

from tui_rl import agents, envs
from tui_rl.jit import Compiled, kernel, link
from tui_rl.maths.random import Random
from tui_rl.maths.scaling import Normaliser
from tui_rl.maths.traces import Traces


class Tank(Compiled):
    def __init__(self, leak):
        self.level, self.fills, self.full, self.leak = 0.0, 0, False, leak
        self.history = np.zeros((3, 2), np.float32)

    @kernel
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

    def __init__(self, tank):
        self.main, self.spares, self.drain = tank(0.5), [tank(0.1), tank(0.2)], tank(0.9)
        self.spill = link(self.drain.pour, 0.0)

    @kernel
    def run(self, amount):
        level = self.main.pour(amount)
        for spare in self.spares:
            level = spare.pour(level / 2)
        return self.spill(level) if self.main.full else level

    @kernel
    def record(self):
        return self.main.history[1]

    @kernel
    def force(self, amount):
        self.spill(amount)


def ours(kind):
    """The same class as if it were part of the package, which is what lets it compile."""
    return type(kind)(kind.__name__, (kind,), {"__module__": "tui_rl.tanks"})


OwnTank, OwnWorks = ours(Tank), ours(Works)


def state_of(works):
    tanks = (works.main, *works.spares, works.drain)
    return [dict(tank.attributes()) for tank in tanks]


def test_compiled_and_interpreted_objects_agree():
    compiled, interpreted = OwnWorks(OwnTank), Works(Tank)
    assert compiled.compiles and not interpreted.compiles
    for amount in (0.5, 3.0, 0.0, 0.25, 7.0):
        assert compiled.run(amount) == interpreted.run(amount)
        np.testing.assert_equal(state_of(compiled), state_of(interpreted))
    assert compiled.drain.fills == 2


def test_numbers_are_shared_both_ways_and_keep_their_types():
    works = OwnWorks(OwnTank)
    tank = works.main
    tank.level, tank.fills, tank.leak = 10, -(2**40), 0.25
    works.run(1.0)
    assert (tank.level, tank.fills, tank.full) == (8.5, 1 - 2**40, True)
    assert (type(tank.level), type(tank.fills), type(tank.full)) == (float, int, bool)
    tank.level = math.nan
    works.run(1.0)
    assert math.isnan(tank.level) and tank.full is False


def test_arrays_are_shared_both_ways_and_cannot_be_replaced():
    works = OwnWorks(OwnTank)
    works.main.history[1] = 4, 5
    assert works.record().tolist() == [4, 5]
    works.run(1.5)
    works.main.history *= 2
    assert works.main.history.tolist() == [[3, 0], [8, 10], [0, 0]]
    with pytest.raises(AttributeError, match="change it in place"):
        works.main.history = np.zeros((3, 2), np.float32)


def test_an_array_from_a_kernel_outlives_its_owner():
    works = OwnWorks(OwnTank)
    works.main.history[1] = 4, 5
    record = works.record()
    works.main.history[:] = 0
    del works
    gc.collect()
    assert record.tolist() == [4, 5]


def test_objects_of_one_class_share_no_state():
    first, second = OwnWorks(OwnTank), OwnWorks(OwnTank)
    first.run(5.0)
    np.testing.assert_equal(state_of(second), state_of(Works(Tank)))


def test_an_error_comes_back_through_a_link():
    with pytest.raises(ValueError, match="nothing to pour"):
        OwnWorks(OwnTank).force(-1.0)


def test_one_part_that_cannot_compile_makes_its_owner_run_as_python():
    mixed = OwnWorks(Tank)
    assert not mixed.compiles
    assert mixed.run(5.0) == Works(Tank).run(5.0)


def interpreted(kind):
    return type(kind)(kind.__name__, (kind,), {"__module__": __name__})


@pytest.mark.parametrize("size", [10, 100])
def test_traces_agree_when_interpreted(size):
    both, rng = (Traces(size), interpreted(Traces)(size)), np.random.default_rng(0)
    assert [traces.compiles for traces in both] == [True, False]
    for _ in range(100):
        features, error = rng.choice(size, 3, replace=False), rng.normal()
        for traces in both:
            traces.true_online(features, 0.1, error, 0.2, 0.3)
    np.testing.assert_allclose(both[0].w, both[1].w, atol=1e-13)


def test_the_normaliser_agrees_when_interpreted():
    rows = np.random.default_rng(0).normal(3, 2, (50, 4)).astype(np.float32)
    for normaliser in (Normaliser(True, 4, 50), interpreted(Normaliser)(True, 4, 50)):
        normaliser.include(rows)
        expected = (rows - rows.mean(axis=0)) / rows.std(axis=0)
        np.testing.assert_allclose(normaliser.apply(rows), expected, atol=1e-4)


def test_random_bits_are_splitmix64s():
    rng, state, mask = Random(), 0, 2**64 - 1
    for _ in range(20):
        z = state = (state + 0x9E3779B97F4A7C15) & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        assert rng.bits() == z ^ z >> 31


def test_every_order_is_equally_likely():
    rng, order, orders = Random(), np.zeros(3, np.int64), []
    for _ in range(6000):
        rng.permute(order)
        orders.append(order.tolist())
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert np.sort(found).tolist() == [[0, 1, 2]] * 6
    assert counts == pytest.approx(1000, abs=120)


@pytest.mark.parametrize("algorithm", agents.BUILT_IN)
def test_every_built_in_agent_is_compiled(algorithm):
    """One NumPy scalar among its attributes would leave it correct, and a hundred times slower."""
    kind = agents.find(algorithm)
    tasks = [CHOICES, TORQUES, envs.describe("RandomWalk-v0", {})]
    task = next(task for task in tasks if not kind.objection(task))
    assert Driver(algorithm, task).agent.compiles
