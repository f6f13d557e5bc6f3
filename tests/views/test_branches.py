"""Forks on charts and in lists."""

from dataclasses import replace

import numpy as np
import pytest

import tui_rl
from tui_rl.exchange.figures import draw
from tui_rl.execution import launch
from tui_rl.planning.forks import fork_of
from tui_rl.planning.repeats import repeat_of
from tui_rl.runs.lengths import Length
from tui_rl.runs.report import summary_rows
from tui_rl.runs.storage.store import Store
from tui_rl.views.charts import charts
from tui_rl.views.options import checked_view
from tui_rl.views.shown import shown_of
from tui_rl.views.tables.differences import differences
from tui_rl.views.tables.listing import families
from tui_rl.views.view import opening_view


def fork(record, episode, **changes):
    planned = fork_of(record, Length("episode", episode), changes)
    session = launch.start(planned, Store(), launch.workers_for(1))
    session.ended.wait()
    return session.record


def starts(records, **options):
    (plot,) = charts(shown_of(records), replace(opening_view(records), **options))
    return {str(trace.label): next(iter(trace.x), None) for trace in plot.traces if trace.label}


@pytest.fixture(params=[1, 4])
def family(request):
    parent = tui_rl.run("td-lambda", episodes=100, seeds=request.param).record
    child = fork(parent, 30, alpha=0.3)
    return parent, child, fork(child, 60, alpha=0.5)


def test_each_fork_starts_where_it_leaves_the_curves_on_display(family):
    parent, child, grandchild = family
    first, second = "alpha@30=0.3", "alpha@30=0.3 alpha@60=0.5"
    assert starts(family) == starts(family[::-1]) == {"td-lambda": 1, first: 30, second: 60}
    assert starts([parent, grandchild]) == {"td-lambda": 1, second: 30}
    assert starts([child]) == {first: 1}
    assert starts(family, upto=Length("episode", 40))[second] is None
    assert differences(shown_of(family))[1] == ["alpha from episode 30", "alpha from episode 60"]


def test_against_steps_a_fork_starts_where_its_first_seed_leaves(family):
    parent, child, _ = family
    earliest = parent.configs[0].grid("length")[:, :30].sum(axis=1).min()
    assert starts([parent, child], x="steps")["alpha@30=0.3"] == pytest.approx(earliest, rel=0.01)


def test_a_list_of_values_shares_one_past(family):
    assert list(starts([fork(family[0], 50, alpha="0.2,0.4")]).values()) == [1, 50]


def test_a_figure_names_each_future_once(family):
    records = [family[0], fork(family[0], 50, alpha="0.2,0.4")]
    (axes,) = draw(records, opening_view(records)).axes
    labels = [text.get_text() for text in axes.get_legend().texts]
    assert labels == ["td-lambda", "alpha@50=0.2", "alpha@50=0.4"]
    assert not [text for text in axes.texts if "alpha" in text.get_text()]


def test_a_fork_is_whole_beside_a_run_with_another_past(family):
    other = tui_rl.run("td-lambda", episodes=100, seeds=family[0].experiment.seeds, alpha=0.05)
    assert np.all(np.array([*starts([other.record, family[1]]).values()]) == 1)


def test_a_list_puts_forks_under_their_parents_even_if_files_name_each_other(family):
    other = tui_rl.run("td-lambda", episodes=1).record
    entries = Store().entries()
    rows = [(indent, entry.header.id) for indent, entry in families(entries)]
    ids = [record.header.id for record in (other, *family)]
    assert rows == list(zip(["", "", "└ ", "  └ "], ids, strict=True))
    entries[-1].header.parent = replace(family[2].header.parent, id=ids[-1])
    assert len(families(entries)) == 4


def test_a_sweep_plots_the_forked_values_and_the_parents_own():
    parent = tui_rl.run("td-lambda", episodes=60, alpha=0.1)
    child = parent.fork(30, alpha=[0.4, 0.2])
    records = [parent.record, child.record]
    (plot,) = charts(shown_of(records), checked_view(records, against="alpha@30"))
    scores = [row["score"] for run in (parent, child) for row in summary_rows(run.record)]
    assert plot.x_label == "alpha@30" and plot.traces[-1].x.tolist() == [0.1, 0.2, 0.4]
    assert plot.traces[-1].y.tolist() == [scores[0], scores[2], scores[1]]


def test_a_heat_map_crosses_a_forked_value_with_the_grid():
    parent = tui_rl.run("td-lambda", episodes=60, lambda_=[0, 0.5])
    records = [parent.fork(30, alpha=[0.1, 0.2, 0.4]).record]
    (heat,) = charts(shown_of(records), checked_view(records, chart="heat"))
    assert (heat.x_label, heat.y_label) == ("alpha@30", "lambda")
    assert heat.cells.ravel().tolist() == [row["score"] for row in summary_rows(records[0])]
    assert [row["config"] for row in summary_rows(parent.fork(30, alpha=0.2).record)] == [
        "lambda=0 alpha@30=0.2",
        "lambda=0.5 alpha@30=0.2",
    ]


def test_a_forks_rerun_is_listed_in_its_family(family):
    launch.start(repeat_of(family[1]), Store(), launch.workers_for(1)).ended.wait()
    assert sorted(indent for indent, _ in families(Store().entries())) == ["", "  └ ", "└ ", "└ "]
