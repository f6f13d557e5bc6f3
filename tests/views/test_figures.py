import pytest
from PIL import Image

import tui_rl


@pytest.fixture
def sweep():
    return tui_rl.run(
        "td-lambda", alpha=[0.1, 0.4, 1], lambda_=[0, 1], episodes=10, seeds=5, name="$\\bad{ <b>"
    )


@pytest.mark.parametrize("chart", ["curves", "sweep", "heat"])
def test_each_chart_exports_in_each_format(sweep, tmp_path, chart):
    assert Image.open(sweep.export(tmp_path / "a.png", chart=chart)).width > 900
    assert b"<svg" in sweep.export(tmp_path / "a.svg", chart=chart).read_bytes()
    assert sweep.export(tmp_path / "a.pdf", chart=chart).read_bytes().startswith(b"%PDF")


def test_a_figure_plots_the_summarys_scores(sweep):
    (axes,) = sweep.figure(against="alpha").axes
    scores = [row["score"] for row in sweep.summary() if row["settings"]["lambda"] == 0]
    assert axes.lines[0].get_ydata().tolist() == scores
    assert axes.get_xlabel() == "alpha"


def test_a_notebook_shows_a_chart_and_a_table_with_names_as_text(sweep):
    html = sweep._repr_html_()
    assert "data:image/png" in html and "alpha=0.4 lambda=0" in html
    assert "&lt;b&gt;" in html


def test_a_bad_export_names_the_choices_and_leaves_the_old_file(sweep, tmp_path):
    with pytest.raises(tui_rl.InputError, match=r"\.csv, \.png"):
        sweep.export(tmp_path / "a.xlsx")
    (tmp_path / "a.png").write_text("old")
    with pytest.raises(tui_rl.InputError, match="rms_error"):
        sweep.export(tmp_path / "a.png", metric="rewrad")
    assert (tmp_path / "a.png").read_text() == "old"


def test_the_mark_of_a_diverged_curve_is_on_the_frame_and_not_at_a_value():
    run = tui_rl.run("td-lambda", alpha=[0.1, 1], lambda_=1, episodes=200, seeds=5)
    axes = run.figure(chart="curves").axes[0]
    heights = {line.get_ydata()[0] for line in axes.lines if line.get_marker() == "x"}
    assert heights == {axes.get_ylim()[1]}
