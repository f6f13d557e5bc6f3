import numpy as np
import pytest
from support.agents import task_of
from support.sweeps import assert_minima

from tui_rl.agents.parts.feature_choice import Request, feature_matrix
from tui_rl.agents.parts.policy import target_values, time_shares

BEST_FIT = [-0.8301, -0.6516, -0.4661, -0.2791, -0.0867, 0.0928, 0.2791, 0.4661, 0.6516, 0.8301]
FIXED_POINT = [-0.6932, -0.4805, -0.3033, -0.1458, -0.0009, 0.1224, 0.2497, 0.3881, 0.5437, 0.7305]


@pytest.fixture(scope="module")
def walk():
    """The task, and the values and time shares of states 1 to 1,000."""
    task = task_of("RandomWalk-v0", states=1000, jump=100).tabular
    return task, target_values(task, 1.0), time_shares(task, False)[1:-1]


def test_the_long_walks_values_and_time_shares(walk):
    task, values, shares = walk
    assert values[[0, 99, 499]] == pytest.approx([-0.9220, -0.7542, -0.0009], abs=5e-5)
    assert 100 * shares[[499, 500, 0]] == pytest.approx([1.369, 0.1726, 0.0147], rel=3e-3)
    onward = np.zeros((1002, 1002))
    table = task.transitions
    np.add.at(onward, (np.arange(1002)[:, None], table.next_state[:, 0]), table.goes_on[:, 0])
    lengths = np.linalg.solve(np.eye(1000) - onward[1:-1, 1:-1], np.ones(1000))
    assert lengths @ table.start[1:-1] == pytest.approx(83.152, abs=5e-4)
    assert (shares @ values**2) ** 0.5 == pytest.approx(0.40544, abs=5e-6)
    assert np.mean(values**2) ** 0.5 == pytest.approx(0.54348, abs=5e-6)


def test_where_the_methods_end_with_groups(walk):
    task, values, shares = walk

    def error(x, w):
        return (shares @ (x @ w - values) ** 2) ** 0.5

    x, table = feature_matrix(task, Request("aggregation", 10, 1)), task.transitions
    ahead = np.einsum("sk,ski->si", table.goes_on[:, 0], x[table.next_state[:, 0]])[1:-1]
    x, weighted = x[1:-1], x[1:-1].T * shares
    fit = np.linalg.solve(weighted @ x, weighted @ values)
    fixed = np.linalg.solve(weighted @ (x - ahead), weighted @ table.expected_reward[1:-1, 0])
    assert [*fit, *fixed] == pytest.approx([*BEST_FIT, *FIXED_POINT], abs=5e-5)
    assert (error(x, fit), error(x, fixed)) == pytest.approx((0.05438, 0.11674), abs=5e-6)

    x = feature_matrix(task, Request("tiles", 5, 1))[1:-1]
    fit = np.linalg.solve(x.T * shares @ x, x.T * shares @ values)
    assert error(x, fit) == pytest.approx(0.10495, abs=5e-6)


@pytest.mark.parametrize(
    ("name", "limit", "error"),
    [("fig-9-1", BEST_FIT, 0.05438), ("fig-9-2-values", FIXED_POINT, 0.11674)],
)
def test_figures_9_1_and_9_2_end_near_their_limits(book, walk, name, limit, error):
    (config,) = book(name).configs
    assert config.samples[100_000].values[1:-1:100] == pytest.approx(limit, abs=0.025)
    assert config.series("rms_error")[[0, -1]] == pytest.approx([0.40544, error], abs=0.005)
    assert config.steps[0] / 100_000 == pytest.approx(83.152, abs=0.8)
    assert config.scene["shares"][1:-1] == pytest.approx(walk[2], abs=1e-7)


def test_figure_9_2_four_steps_are_best(book):
    minima = {1: (0.353, 0.8), 2: (0.305, 0.63), 4: (0.29, 0.4), 8: (0.3, 0.24), 16: (0.335, 0.15)}
    assert_minima(book("fig-9-2-errors", seeds=40), minima)


def last_errors(run):
    return np.array([config.grid("rms_error")[:, -1].mean() for config in run.configs])


def test_figure_9_5_cosines_beat_powers_whatever_the_order(book):
    polynomial, fourier = last_errors(book("fig-9-5", seeds=2)).reshape(2, 3)
    assert polynomial == pytest.approx([0.125] * 3, abs=0.025)
    assert fourier == pytest.approx([0.06] * 3, abs=0.02)


def test_figure_9_8_width_decides_the_start_and_not_the_end(book):
    configs = book("fig-9-8").configs
    touched = [np.count_nonzero(config.samples[10].values) for config in configs]
    assert touched == sorted(touched) and touched[0] < touched[2]
    assert all(config.series("rms_error")[-1] < 0.05 for config in configs)


def test_figure_9_10_overlapping_tilings_pass_the_floor_of_one(book):
    one, fifty = last_errors(book("fig-9-10", seeds=4))
    assert 0.10495 < one < 0.125 and fifty == pytest.approx(0.075, abs=0.015)
