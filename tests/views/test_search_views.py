"""How a search is shown: its pruned configurations, its settings, and its confirmation."""

import json
import re

import numpy as np
import pytest

import tui_rl
from tui_rl.app.train.form_state import FormState
from tui_rl.app.viewer.contents import contents_of
from tui_rl.cli import execute
from tui_rl.experiment import Search
from tui_rl.views.charts import CHARTS, charts
from tui_rl.views.command import reproducing
from tui_rl.views.options import checked_view
from tui_rl.views.shown import shown_of
from tui_rl.views.terminal.picture import Look

SPACE = {"alpha": "0.01..0.4", "lambda_": "0..0.9"}


@pytest.fixture
def run():
    return tui_rl.search("td-lambda", trials=18, episodes=9, prune=True, **SPACE)


def charts_of(run, **view):
    return charts(shown_of([run.record]), checked_view([run.record], **view))


@pytest.mark.parametrize("chart", ["sweep", "settings"])
def test_early_scores_are_drawn_apart_from_final_ones(run, chart):
    finished, *pruned = charts_of(run, chart=chart)[0].traces
    assert sorted(finished.y) == sorted(row["score"] for row in run.summary() if row["ranked"])
    named = [(str(trace.label), len(trace.y), trace.faint) for trace in pruned]
    assert named == [("pruned at 1/3", 4, True), ("pruned at 1/9", 12, True)]


def test_curves_and_heat_maps_say_what_was_pruned(run):
    remarks = [trace.remark for trace in charts_of(run, chart="curves")[0].traces if trace.label]
    assert sorted(remarks) == ["", "", "(pruned)", "(pruned)", "(pruned)"]
    (heat,) = charts_of(run, chart="heat")
    assert "16 pruned left out" in heat.title and not np.isinf(heat.cells).any()


def test_every_chart_of_a_search_can_be_printed_and_exported(run, capsys, tmp_path):
    for chart in CHARTS:
        assert execute(["show", run.id, "--chart", chart]) == 0
    printed = capsys.readouterr().out
    assert "Not ranked: 16 pruned" in printed and "What mattered, roughly: " in printed
    assert len(run.figure(chart="settings").axes) == 2
    widths = [bar.get_width() for bar in run.figure(chart="importance").axes[0].patches]
    assert widths == pytest.approx([row["importance"] for row in run.importance()], abs=1e-6)
    table = run.export(tmp_path / "settings.md", chart="settings").read_text()
    assert table.count("| alpha |") == table.count("| lambda |") == 3


def test_the_app_lists_the_settings_and_each_row_selects_its_best(run):
    view = checked_view([run.record], chart="settings")
    contents = contents_of(shown_of([run.record]), view, None, Look(), False, 1)
    cells = {c.title: [c.cell(row) for row in contents.rows] for c in contents.columns}
    assert sorted(cells["setting"]) == ["alpha"] * 3 + ["lambda"] * 3
    for row, best in zip(contents.rows, cells["best score"], strict=True):
        assert best == "–" or float(best) == pytest.approx(row.summary.score, rel=1e-3)


def test_json_has_the_importance_and_the_confirmation(capsys):
    words = ["search", "td-lambda,n-step-td", "alpha=0.01..0.5", "--prune", "--episodes", "9"]
    assert execute([*words, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [row["algorithm"] for row in found["importance"]] == ["n-step-td", "td-lambda"]
    assert [row["seeds"] for row in found["confirmation"]["summary"]] == [10, 10]
    execute(["show", "last"])
    table = capsys.readouterr().out.partition("On fresh seeds")[2].splitlines()[2:4]
    assert [" alpha=" in row for row in table] == [True, True]


@pytest.mark.parametrize("search", [{"prune": True}, {"minutes": 5, "trials": 20}, {"minutes": 5}])
def test_the_form_the_command_and_a_study_keep_how_it_searches(search, tmp_path):
    run = tui_rl.search("td-lambda", alpha=[0.1, 0.2], episodes=2, **search)
    form = FormState()
    form.load(run.record)
    assert form.experiment().search == Search(**search)
    assert tui_rl.api.read_study(run.export(tmp_path / "s.toml")).search == Search(**search)
    assert all(f"--{name}" in reproducing(run.record) for name in search)


def test_a_setting_with_no_evidence_is_said_to_have_none(capsys):
    idle = {"env.max_episode_steps": "50000..90000"}
    run = tui_rl.search("td-lambda", alpha="0.01..0.2", trials=20, episodes=5, **idle)
    execute(["show", run.id])
    assert "; no evidence for env.max_episode_steps." in capsys.readouterr().out
    execute(["show", run.id, "--chart", "importance"])
    assert re.search(r"\nenv\.max\S+ +no evidence", capsys.readouterr().out)


def test_a_searchs_tables_lead_with_the_fresh_seeds_and_the_tuned_settings(tmp_path):
    run = tui_rl.search("td-lambda,n-step-td", alpha="0.01..0.5", prune=True, trials=18, episodes=9)
    fresh, caption, own, last = run.export(tmp_path / "t.md").read_text().split("\n\n")
    assert fresh.count("±") == 2 and caption.startswith("The search's best, on fresh seeds.")
    for row in run.confirmation.summary():
        assert f"{row['algorithm']} has alpha={row['settings']['alpha']}." in caption
    best = next(row for row in run.summary() if row["rank"] == 1)
    assert best["config"] in own.splitlines()[3] and "pruned" not in own and "16 pruned" in last
    with pytest.raises(tui_rl.InputError, match="Only a search"):
        run.confirmation.export(tmp_path / "t.md", chart="importance")
