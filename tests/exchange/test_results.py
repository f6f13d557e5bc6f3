"""Runs on several envs, as printed, as data, and as a paper's tables and figure."""

import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from support.records import configuration, over_envs, record

import tui_rl
from tui_rl.cli import execute
from tui_rl.runs.storage.store import Store

POLE, ARM = "CartPole-v1", "Acrobot-v1"
SCORES = {
    "old": {POLE: [100, 200, 300, 400], ARM: [-400, -300, -200, -100]},
    "new": {POLE: [350, 450, 500, 500], ARM: [-150, -100, -100, -50]},
}
BOUNDS = f"{POLE}=0..500,{ARM}=-500..0"


def saved(scores=SCORES, **experiment):
    return tui_rl.Run(Store().add(over_envs(scores, **experiment)))


def printed(capsys, *words):
    assert execute([*map(str, words)]) == 0
    return capsys.readouterr().out


def cells(text):
    """As a Markdown reader sees them."""
    html = MarkdownIt().enable("table").render(text)
    return [re.findall(r"<t[dh].*?>(.*)</t", row) for row in html.split("<tr>")[1:]]


def test_json_has_a_row_for_each_env_and_one_over_them_all(capsys):
    run = saved(score_bounds=BOUNDS)
    found = json.loads(printed(capsys, "show", "last", "--json"))
    assert [row["env"] for row in found["summary"]] == [POLE, POLE, ARM, ARM]
    old, new = found["aggregate"]
    assert (old["iqm"], new["iqm"]) == pytest.approx((0.5, 0.85))
    assert new["iqm_low"] < new["iqm"] < new["iqm_high"]
    assert new["improvement"][0]["probability"] == (15 + 14) / 32
    assert {row["above"]: row["share"] for row in old["profile"]}[0.5] == 0.5
    assert new["normalised_by"][ARM] == {"zero": -500, "one": 0, "source": "given"}
    assert run.aggregate() == found["aggregate"]


def test_compare_joins_a_saved_run_and_an_imported_one(tmp_path, capsys):
    ours = saved({"new": SCORES["new"]})
    lines = ["algorithm,env,seed,episode,reward"] + [
        f"old,{env},{seed},{episode},{score}"
        for env, scores in SCORES["old"].items()
        for seed, score in enumerate(scores[: 4 if env == POLE else 3])
        for episode in range(1, 7)
    ]
    (log := tmp_path / "theirs.csv").write_text("\n".join(lines))
    theirs = tui_rl.import_runs(log)
    words = ["compare", *(run.id for run in (*theirs, ours)), "--score-bounds", BOUNDS]
    found = json.loads(printed(capsys, *words, "--json"))
    assert [row["seeds"] for row in found["aggregate"]] == [{POLE: 4, ARM: 3}, {POLE: 4, ARM: 4}]
    assert [row["rank"] for row in found["aggregate"]] == [2, 1]
    assert {row["rank"] for row in found["summary"] if row["run"] == ours.id} == {1}
    assert tui_rl.compare(theirs, ours, score_bounds=BOUNDS).aggregate() == found["aggregate"]
    text = printed(capsys, *words)
    assert "P(> old)" in text and "3–4" in text and f"the given bounds ({POLE} 0 to 500" in text
    assert execute([*words[:-1], "Pong=0..1"]) == 2


def test_one_command_writes_the_figure_and_the_tables(tmp_path, capsys):
    saved(score_bounds=BOUNDS)
    paths = [tmp_path / name for name in ("figure.pdf", "table.tex", "table.md")]
    printed(capsys, "export", "last", *(f"--to={path}" for path in paths))
    pdf, latex, markdown = (path.read_bytes().decode(errors="replace") for path in paths)
    assert pdf.startswith("%PDF") and "/Type3" not in pdf
    rows = cells(markdown)
    assert rows[:3] == [
        ["", POLE, ARM],
        ["Scored after", "6 episodes", "6 episodes"],
        ["old", "250 ± 205", "−250 ± 205"],  # t(3) = 3.182, and the standard error is 64.5
    ]
    assert rows[-1][:2] == ["new", "4"] and rows[-1][2].startswith("0.85 [")
    assert r"old & 250 $\pm$ 205 & $-$250 $\pm$ 205 \\" in latex
    for text in (latex, markdown):
        assert f"0 and 1 are the given bounds ({POLE} 0 to 500" in text and "4 seeds" in text


def test_a_table_says_what_is_missing(tmp_path):
    scores = SCORES | {"wild": {POLE: [1, np.nan, 3]}, "few": {POLE: [1, 2], ARM: [-9, -8]}}
    text = saved(scores).export(tmp_path / "table.md").read_text()
    assert ["wild", "1 of 3 diverged", "not run"] in cells(text)
    assert "250 ± 205 (4)" in text and f"No aggregate: wild (diverged on {POLE})" in text


def test_a_wild_configuration_does_not_round_the_others_away(tmp_path):
    scores = {"fine": [0.25, 0.26, 0.27], "like": [0.30, 0.35, 0.40], "sure": [0.125] * 3}
    run = saved({name: {POLE: own} for name, own in (scores | {"wild": [1, 2, 900]}).items()})
    found = {row[0]: row[-1] for row in cells(run.export(tmp_path / "table.md").read_text())}
    assert [found[name].removeprefix("≈ ") for name in (*scores, "wild")] == [
        "0.26 ± 0.02",  # t(2) = 4.303
        "0.35 ± 0.12",
        "0.125 ± 0",
        "301 ± 1289",
    ]


def test_equal_scores_have_a_margin_of_exactly_zero(tmp_path):
    run = saved({"still": {POLE: [0.1] * 3}})  # their mean is 0.10000000000000002
    assert cells(run.export(tmp_path / "table.md").read_text())[-1][-1] == "0.1 ± 0"


def test_names_stay_text(tmp_path):
    name = r"[a]|*b*_\input{x}<i>$&%#~^`c`--[d](e)"
    run = saved({name: SCORES["old"], "b": SCORES["new"]})
    shown = cells(run.export(tmp_path / "table.md").read_text())[2][0]
    assert shown == name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    latex = run.export(tmp_path / "table.tex").read_text()
    assert (
        r"{[}a{]}$|${*}b{*}\_\textbackslash{}input\{x\}$<$i$>$\$\&\%\#\textasciitilde{}"
        r"\textasciicircum{}\textasciigrave{}c\textasciigrave{}-{}-{[}d{]}(e) &"
    ) in latex


def test_the_figure_has_each_env_and_then_the_aggregates():
    run = saved({"old": {ARM: SCORES["old"][ARM]}} | {"new": SCORES["new"], "z": SCORES["old"]})
    figure = run.figure()
    assert [axes.get_title("left") for axes in figure.axes] == [
        f"(a) {ARM}",
        f"(b) {POLE}",
        "(c) IQM over 2 envs",
        "(d) Probability of improvement",
        "(e) Performance profile",
    ]
    # With one legend, a colour must mean the same on an env that lacks the first configuration.
    assert [line.get_color() for line in figure.axes[1].lines] == ["C1", "C2"]
    assert "a random policy" in " ".join(figure.get_supxlabel().split())
    assert len(run.figure(chart="curves").axes) == 2


@pytest.mark.parametrize("chart", ["aggregate", "profile"])
@pytest.mark.parametrize(
    "scores",
    [
        {"a": {POLE: [5]}},
        {"a": {POLE: [np.nan], ARM: [1]}, "b": {POLE: [np.nan]}},
        {f"a{k}": {"A": [k, 1e30], "B": [0, 0]} for k in range(14)},
    ],
    ids=["one seed", "no scores", "many"],
)
def test_the_charts_draw_whatever_the_scores(chart, scores, capsys):
    run = saved(scores)
    assert "IQM" in printed(capsys, "show", "last", "--chart", chart)
    assert run.figure(chart=chart).axes


def test_an_aggregate_says_where_a_short_log_cuts_the_others():
    short = Store().add(record(*(configuration([1] * 3, [2] * 3, env=env) for env in (POLE, ARM))))
    figure = tui_rl.compare(saved(), tui_rl.Run(short)).figure()
    assert f"{ARM}: Scores are over the first 3 episodes" in " ".join(
        figure.get_supxlabel().split()
    )


def test_long_names_keep_their_env_and_what_they_are_set_against(capsys):
    run = saved({f"{'long' * 20}{name}": scores for name, scores in SCORES.items()})
    rows = [row for row in printed(capsys, "show", "last").splitlines() if row.startswith("1 ")]
    assert POLE in rows[0] and ARM in rows[1]
    (label,) = run.figure().axes[3].texts
    assert re.match(r"long\S+new\n> long\S+old: 0\.91", label.get_text())
