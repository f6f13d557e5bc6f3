import numpy as np
import pytest

import tui_rl


def weights(config):
    return config.step_samples[max(config.step_samples)].weights


def test_bairds_first_errors():
    (config,) = tui_rl.run("off-policy-td", alpha=0, steps=1).configs
    assert weights(config) == [1, 1, 1, 1, 1, 1, 10, 1]
    first = config.series("rms_error")[0], config.series("rms_pbe")[0]
    assert first == pytest.approx((5.3184, 8.2214), abs=5e-5)


def test_figure_11_2_samples_and_sweeps_both_diverge(book):
    sampled, expected = book("fig-11-2").configs
    assert weights(expected) == pytest.approx([114.434] * 6 + [6.850, 335.001], abs=5e-4)
    assert weights(sampled)[7] > 200 and min(weights(sampled)[:6]) > 50


def test_figure_11_5_tdc_removes_the_projected_error_and_not_the_true_one(book):
    sampled, expected = book("fig-11-5").configs
    assert weights(expected) == pytest.approx([2.1353] * 6 + [6.6281, -2.3380], abs=1e-4)
    assert expected.series("rms_error")[-1] == pytest.approx(1.9355, abs=5e-5)
    assert sampled.series("rms_error")[-1] == pytest.approx(1.9355, abs=0.1)
    assert expected.series("rms_pbe")[-1] < 0.02 and sampled.series("rms_pbe")[-1] < 0.2


def test_figure_11_6_emphasis_converges_in_expectation(book):
    (config,) = book("fig-11-6").configs
    assert weights(config) == pytest.approx(np.array([22] * 6 + [88, -44]) / 13, abs=1e-4)
    assert config.series("rms_error")[-1] < 1e-4


def test_example_11_1_each_sweep_is_the_least_squares_fit(book):
    for config in book("example-11-1").configs:
        gamma, ending = config.settings["gamma"], config.settings["env.ending"]
        assert weights(config) == pytest.approx([(gamma * (6 - 4 * ending) / 5) ** 100], rel=1e-4)
        assert (weights(config)[0] > 1) == (gamma > 5 / (6 - 4 * ending))
    on_policy = tui_rl.study("example-11-1", updates="expected").configs
    assert all(abs(weights(config)[0]) < 1e-6 for config in on_policy)
