import numpy as np
import pytest


def mean_errors(run):
    return np.array([config.grid("rms_error").mean(axis=0) for config in run.configs])


def test_example_6_2_the_estimates_approach_the_true_line(book):
    (config,) = book("example-6-2-values").configs
    truth = np.arange(1, 6) / 6
    np.testing.assert_allclose(config.true_values[1:-1], truth, atol=1e-6)
    samples = config.step_samples[0], config.samples[1], config.samples[100]
    first, one, last = (np.array(sample.values[1:-1]) for sample in samples)
    assert np.sqrt(np.mean((first - truth) ** 2)) == pytest.approx(0.23570, abs=5e-6)
    assert one.tolist() in ([0.45, 0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, 0.5, 0.55])
    assert np.abs(last - truth).max() < 0.15


def test_example_6_2_td_beats_monte_carlo(book):
    errors = mean_errors(book("example-6-2-errors"))
    td, monte_carlo = errors[:3, -1], errors[3:, -1]
    assert td == pytest.approx([0.035, 0.055, 0.07], abs=0.008)
    assert td.max() < monte_carlo.min() and np.all(np.abs(monte_carlo - 0.095) < 0.025)
    assert errors[2].min() < errors[2, -1] - 0.005  # the largest step size dips, and rises again


def test_figure_6_2_batch_td_beats_batch_monte_carlo(book):
    td, monte_carlo = mean_errors(book("fig-6-2"))
    assert td[[49, 99]] == pytest.approx([0.047, 0.035], abs=0.01)
    assert monte_carlo[[49, 99]] == pytest.approx([0.078, 0.052], abs=0.01)
    assert np.all(td[1:] < monte_carlo[1:])


def test_example_6_4_only_td_values_a_by_what_follows_it(book):
    td, monte_carlo = (config.samples[8].values for config in book("example-6-4").configs)
    assert td == pytest.approx([0.75, 0.75], abs=1e-6)
    assert monte_carlo == pytest.approx([0, 0.75], abs=1e-6)
