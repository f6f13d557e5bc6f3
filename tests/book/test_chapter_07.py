import pytest
from support.sweeps import assert_minima

MINIMA = {1: (0.347, 0.8), 2: (0.28, 0.6), 4: (0.267, 0.37), 8: (0.28, 0.22), 16: (0.312, 0.13)}
MINIMA |= {32: (0.36, 0.08), 64: (0.41, 0.05)}


def test_figure_7_2_an_n_in_the_middle_is_best(book):
    run = book("fig-7-2", seeds=40)
    assert_minima(run, MINIMA)
    unmoved = [row["mean_rms"] for row in run.summary() if row["settings"]["alpha"] == 0]
    assert unmoved == pytest.approx([0.54772] * 10, abs=5e-6)
