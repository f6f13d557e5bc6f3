"""The built-in studies give the known answers."""

import csv
import re

import pytest
from support.saved import DATA

import tui_rl
from tui_rl import studies
from tui_rl.api import read_study
from tui_rl.views.charts import charts
from tui_rl.views.shown import shown_of
from tui_rl.views.view import opening_view

ROUNDING = 1e-4


def reference_cells():
    with (DATA / "random_walk_grid.csv").open() as file:
        return list(csv.DictReader(file))


def cell(algorithm, line, alpha):
    return algorithm, float(line), round(float(alpha), 3)


@pytest.mark.parametrize("name", ["fig-12-3", "fig-12-6", "fig-12-8"])
def test_walk_figures_agree_with_the_reference_in_every_cell(name):
    run = tui_rl.study(name)
    ours = {}
    for row in run.summary():
        settings = row["settings"]
        ours[
            cell(
                row["algorithm"], settings.get("lambda", settings.get("n_steps")), settings["alpha"]
            )
        ] = row
    cells = [c for c in reference_cells() if c["algorithm"] in run.record.header.algorithms]
    assert len(cells) > 100
    for expected in cells:
        row = ours[
            cell(
                expected["algorithm"], expected["lambda"] or expected["n_steps"], expected["alpha"]
            )
        ]
        allowed = 4.5 * float(expected["sd_of_one_seed"]) / 100**0.5 + ROUNDING
        assert row["mean_rms"] == pytest.approx(float(expected["mean_rms"]), abs=allowed)
        assert row["pooled_rms"] == pytest.approx(float(expected["pooled_rms"]), abs=0.05)

    panels = charts(shown_of([run.record]), opening_view([run.record]))
    assert [(panel.x_label, panel.y_range) for panel in panels] == [("alpha", (0.25, 0.55))] * 2
    assert run.path.stat().st_size < 30e6


@pytest.mark.parametrize("name", studies.built_in())
def test_every_study_guides_its_reader(name):
    experiment = read_study(name, full=True)
    guide = experiment.guide
    assert experiment.question.endswith("?") and guide.title and guide.look_for and guide.poke
    if name.startswith(("fig-", "example-", "exercise-")):
        assert guide.chapter == int(name.split("-")[1])


# The book's numbered studies are run in tests/book, which checks their findings too.
@pytest.mark.parametrize("name", [n for n in studies.built_in() if not re.search(r"-\d", n)])
def test_a_study_runs_and_opens_on_a_chart(name):
    run = tui_rl.study(name, seeds=2, episodes=3)
    assert run.status == "finished"
    assert all(chart.traces for chart in charts(shown_of([run.record]), opening_view([run.record])))


def test_more_steps_solve_cartpole_sooner():
    run = tui_rl.run("a2c", n_steps=[1, "mc"], seeds=9, episodes=700, solved_window=20)
    one_step, monte_carlo = run.summary()
    assert 255 / 1.6 < monte_carlo["episodes_to_solve"] < 255 * 1.6
    assert one_step["episodes_to_solve"] is None
    assert run.path.stat().st_size < 1e6
