"""Dynamic programming, against values that were calculated apart from this code."""

import numpy as np
import pytest
from support.planning import actions_at, by_step, values_at

LIMIT = [-14, -20, -22, -14, -18, -20, -20, -20, -20, -18, -14, -22, -20, -14]
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def steps_to_a_corner(row, column):
    return min(row + column, 6 - row - column)


def test_figure_4_1_is_greedy_for_the_best_long_before_its_values_settle(book):
    (config,) = book("fig-4-1").configs
    top_rows = {2: [-1.75, -2, -2], 3: [-2.4375, -2.9375, -3], 10: [-6.138, -8.352, -8.967]}
    for sweep, row in top_rows.items():
        np.testing.assert_allclose(values_at(config, sweep)[1:4], row, atol=5.1e-4)
    np.testing.assert_allclose(values_at(config)[1:15], LIMIT, atol=1e-4)

    def is_optimal(sweep):
        return all(
            steps_to_a_corner(*np.clip(np.add(divmod(state, 4), move), 0, 3))
            < steps_to_a_corner(*divmod(state, 4))
            for state in range(1, 15)
            for bit, move in enumerate(MOVES)
            if config.step_samples[sweep].ties[state] >> bit & 1
        )

    assert [is_optimal(sweep) for sweep in (0, 1, 2, 3, 10, 300)] == [False] * 3 + [True] * 3


def test_figure_4_2_improves_four_times(book):
    (config,) = book("fig-4-2").configs
    assert by_step(config, "changed_states")[0, 99::100].tolist() == [318, 272, 79, 8, 0]
    assert set(actions_at(config, 0)) == {5}
    values, moved = values_at(config).reshape(21, 21), actions_at(config).reshape(21, 21) - 5
    found = values[[0, 10, 20, 0, 20], [0, 10, 0, 20, 20]]
    np.testing.assert_allclose(found, [421.414, 574.948, 554.948, 567.769, 636.990], atol=1e-3)
    assert moved[20].tolist() == [5, 5, 5, 5, 4, 4, 3, 3, 3, 3, 2, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0]
    assert moved[:, 0].tolist() == [0] * 5 + [1, 2, 3, 3, 4, 4] + [5] * 10
    assert (-moved[0]).tolist() == [0] * 8 + [1, 1, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4]


def test_exercise_4_7_has_its_exact_values(book):
    values = values_at(book("exercise-4-7").configs[0]).reshape(21, 21)
    np.testing.assert_allclose(values.diagonal()[::10], [429.946, 580.964, 603.537], atol=1e-3)


def test_figure_4_3_has_the_books_values_and_spikes(book):
    (config,) = book("fig-4-3").configs
    expected = [0.002066, 0.16, 0.4, 0.403098, 0.64, 0.964333]
    np.testing.assert_allclose(values_at(config)[[1, 25, 50, 51, 75, 99]], expected, atol=1e-6)
    stakes = actions_at(config) + 1
    assert stakes[[25, 50, 75]].tolist() == [25, 50, 25]
    assert all(stakes[s] == min(s % 25, -s % 25) for s in range(1, 100) if s % 25)


def test_exercise_4_9_is_timid_only_with_the_odds_in_its_favour(book):
    against, favoured = book("exercise-4-9").configs
    assert values_at(against)[[50, 99]] == pytest.approx([0.25, 0.837972], abs=1e-6)
    assert actions_at(against)[50] + 1 == 50
    assert set(actions_at(favoured)[1:100] + 1) == {1}
    odds = 0.45 / 0.55  # the gambler's ruin
    ruin = (1 - odds ** np.arange(1, 100)) / (1 - odds**100)
    np.testing.assert_allclose(values_at(favoured)[1:100], ruin, atol=1e-6)
