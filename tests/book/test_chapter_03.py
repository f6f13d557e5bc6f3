"""The 5×5 gridworld, against values that were calculated apart from this code."""

import numpy as np
from support.planning import values_at

RANDOM = """
     3.31  8.79  4.43  5.32  1.49
     1.52  2.99  2.25  1.91  0.55
     0.05  0.74  0.67  0.36 -0.40
    -0.97 -0.44 -0.35 -0.59 -1.18
    -1.86 -1.35 -1.23 -1.42 -1.98"""
OPTIMAL = """
    21.98 24.42 21.98 19.42 17.48
    19.78 21.98 19.78 17.80 16.02
    17.80 19.78 17.80 16.02 14.42
    16.02 17.80 16.02 14.42 12.98
    14.42 16.02 14.42 12.98 11.68"""
UP, RIGHT, DOWN, LEFT = 1, 2, 4, 8


def test_figure_3_2_has_the_random_policys_values(book):
    (config,) = book("fig-3-2").configs
    np.testing.assert_allclose(values_at(config), np.array(RANDOM.split(), float), atol=0.0051)


def test_figure_3_5_has_the_best_values_and_every_tied_move(book):
    (config,) = book("fig-3-5").configs
    np.testing.assert_allclose(values_at(config), np.array(OPTIMAL.split(), float), atol=0.0051)
    ties, anywhere = np.reshape(config.step_samples[100].ties, (5, 5)), UP | RIGHT | DOWN | LEFT
    assert ties[0].tolist() == [RIGHT, anywhere, LEFT, anywhere, LEFT]
    assert ties[1].tolist() == [UP | RIGHT, UP, UP | LEFT, LEFT, LEFT]
    assert ties[2:].tolist() == [[UP | RIGHT, UP, UP | LEFT, UP | LEFT, UP | LEFT]] * 3
