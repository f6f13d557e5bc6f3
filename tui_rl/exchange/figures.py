"""The app's charts, drawn with matplotlib for a report. No display is needed."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from string import ascii_lowercase
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image

from tui_rl.errors import InputError
from tui_rl.exchange.drawing import dashes, draw_chart
from tui_rl.exchange.maps import projection
from tui_rl.runs.labels import short_name
from tui_rl.runs.model import Record
from tui_rl.settings import Count
from tui_rl.views import overall, tuning
from tui_rl.views.charts import OF_A_SEARCH, OF_SAMPLES, OVER_ENVS, charts, shorten_titles
from tui_rl.views.charts.panels import MOST_PANELS, panels_of
from tui_rl.views.charts.plot import Chart, GridMap, Plot
from tui_rl.views.charts.sampled import kinds_of
from tui_rl.views.shown import Shown, shown_of, standings
from tui_rl.views.text import plain
from tui_rl.views.verdict import seed_rule
from tui_rl.views.view import View

STYLE: Any = {
    "text.parse_math": False,  # a name with $ signs is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
}
# An overview is as wide as a page's text, so that its type is printed at this size.
PAGE_WIDTH, ROW_HEIGHT, LINE_HEIGHT, KEY_HEIGHT = 7.0, 1.9, 0.13, 0.17  # inches
PAGE_STYLE: Any = STYLE | {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "lines.linewidth": 1.1,
}
WIDTH = Count("width", None, "", low=100, high=10_000)  # of a small PNG, in pixels
COLOURS = 128  # in its palette
SHORT_TITLED = ("curves", "sweep", *OF_SAMPLES)
LEAST_WIDTH = 4.6  # inches, for the title
TITLE_LETTERS = 12  # in an inch
RETURNS = {"reward": "Return in training", "eval_reward": "Return in evaluation"}
NOTE_SIZE, NOTE_LETTERS = 7, 18.5  # a note's font size, and its letters in an inch


def save(
    records: Sequence[Record], view: View, file: BinaryIO, format: str, width: int | None = None
) -> None:
    """With a `width` in pixels, a PNG also keeps to a palette, which makes it far smaller."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure = draw(records, view)
        if width is None or format != "png":
            return figure.savefig(file, format=format)
        dpi = WIDTH.one(width) / figure.get_figwidth()
        figure.savefig(whole := BytesIO(), format="png", dpi=dpi)
    image = Image.open(whole).convert("RGB")
    image.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(file, format="png", optimize=True)


def _across(count: int, most: int) -> int:
    """How many panels go across, if they are spread evenly over the fewest rows."""
    return math.ceil(count / math.ceil(count / most))


def _layout(found: Sequence[Chart], view: View) -> tuple[int, float, float]:
    """How many panels go across, and the inches of each, across and down."""
    count, first = len(found), found[0]
    most = MOST_PANELS if view.chart in OF_A_SEARCH else 3
    columns = 2 if count == 4 else _across(count, most)
    if isinstance(first, GridMap):
        down, across = np.max([getattr(c, "values", first.values).shape for c in found], axis=0)
        cell = min(0.55, (6.5 if count == 1 else 4.0) / max(down, across))
        return (
            min(columns, 2 if cell * across > 3 else 3),
            max(cell * across, 2) + 0.6,
            cell * down + 0.5,
        )
    if view.chart in ("map", *OF_A_SEARCH):  # small panels
        return (1, 4.6, 3.8) if count == 1 else (columns, 3.0, 2.8)
    return columns, *{1: (6.2, 4.4), 2: (4.6, 4.2)}.get(count, (3.5, 3.5))


def draw(records: Sequence[Record], view: View) -> Figure:
    shown, view = shown_of(records), replace(view, still=True)
    scored = view.chart == "curves" and view.metric == view.score.series and not view.panels
    is_plain = not (view.is_total or view.styling.y_label)
    if view.overview and scored and is_plain and _spans_panels(shown):
        with matplotlib.rc_context(PAGE_STYLE):
            return _overview(shown, view)
    found = charts(shown, view)
    if view.chart in OF_SAMPLES and not any(view.chart in kinds_of(one.config) for one in shown):
        raise InputError(f"There is no {view.chart} chart. {getattr(found[0], 'note', '')}.")
    shared = shorten_titles(found) if view.chart in SHORT_TITLED and len(found) > 1 else []
    shared = [part for part in shared if part != found[0].y_label]
    with matplotlib.rc_context(STYLE):
        columns, width, height = _layout(found, view)
        rows = math.ceil(len(found) / columns)
        size = (max(width * columns, LEAST_WIDTH), height * rows + 0.3 + (0.2 if shared else 0))
        figure = Figure(figsize=size, dpi=160, layout="constrained")
        for place, chart in enumerate(found, 1):
            axes = figure.add_subplot(rows, columns, place, projection=projection(chart))
            if view.chart == "settings":
                chart = replace(chart, title=chart.title.partition(" · ")[0])
            elif len(found) > 1:
                chart = replace(chart, title=textwrap.fill(chart.title, int(TITLE_LETTERS * width)))
            draw_chart(axes, chart, keyed=view.chart != "settings")
        if view.chart == "settings":
            _add_rung_legend(figure, found)
        letters = min(int(11 * figure.get_figwidth()), 110)
        heading = (_title(records), " · ".join(shared))
        wrapped = (row for line in heading for row in textwrap.wrap(line, letters, max_lines=2))
        figure.suptitle("\n".join(wrapped), fontsize=11)
        if view.chart in OF_A_SEARCH:
            _add_note(figure, tuning.remarks(tuning.tunings(shown, view)))
        if view.chart in OVER_ENVS and shown:
            _add_note(figure, _about_aggregates(shown, view))
    return figure


def _title(records: Sequence[Record]) -> str:
    headers = {record.header.id: record.header for record in records}
    names = dict.fromkeys(
        "forked" if h.parent and h.parent.id in headers else h.name for h in headers.values()
    )
    envs = dict.fromkeys(short_name(c.env) for record in records for c in record.configs)
    study = records[0].experiment.guide.title if len(records) == 1 else ""
    return plain(f"{', '.join(names)} · {study or ', '.join(envs)}")


def _spans_panels(shown: Sequence[Shown]) -> bool:
    """Whether the same configurations ran on several envs, and not just on one env's settings."""
    return len(panels_of(shown, None)) > 1 and bool(overall.shared_colours(shown))


def _add_rung_legend(figure: Figure, found: Sequence[Chart]) -> None:
    traces = [trace for chart in found if isinstance(chart, Plot) for trace in chart.traces]
    keys = {
        str(t.label): Line2D(
            [], [], c=f"C{t.colour}", marker="o", ls="", alpha=0.3 if t.faint else 1
        )
        for t in traces
        if t.label
    }
    if keys:
        figure.legend(keys.values(), keys, loc="outside right center")


def _about_aggregates(shown: Sequence[Shown], view: View) -> list[str]:
    found = overall.aggregate(shown, view)
    method = (
        f"Seeds on each env: {overall.seeds_of(found.rows, found.tasks)}. Aggregates are of the "
        f"{overall.score_meaning(view.score)}, with 95% stratified bootstrap intervals."
    )
    return [
        method,
        *overall.unnamed_settings(found),
        *overall.remarks(found),
        *seed_rule(standings(shown, view)),
    ]


def _add_note(figure: Figure, sentences: list[str]) -> None:
    """Write a note below the charts, so that the figure explains itself wherever it goes."""
    lines = textwrap.wrap(" ".join(sentences), int(figure.get_figwidth() * NOTE_LETTERS))
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * len(lines))
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=NOTE_SIZE, color="0.25")


def _overview(shown: Sequence[Shown], view: View) -> Figure:
    """Each env's curves, and below them the aggregates, with one legend."""
    curves = [chart for chart in charts(shown, view) if isinstance(chart, Plot)]
    whole = replace(view, zoom=View.zoom, y_zoom=View.y_zoom, y_bounds=None)
    sums = [chart for kind in OVER_ENVS for chart in charts(shown, replace(whole, chart=kind))]
    colours = overall.coloured(overall.aggregate(shown, view))
    rows, across = math.ceil(len(curves) / MOST_PANELS), _across(len(curves), MOST_PANELS)
    heights = [*[ROW_HEIGHT] * rows, max(ROW_HEIGHT, 0.7 + 0.38 * len(colours))]
    figure = Figure(figsize=(PAGE_WIDTH, sum(heights) + 0.3), dpi=220, layout="constrained")
    grid = figure.add_gridspec(rows + 1, math.lcm(across, len(sums)), height_ratios=heights)
    letters = iter(ascii_lowercase)

    def add(chart: Chart, row: int, column: int, columns: int) -> Any:
        width = grid.ncols // columns
        axes = figure.add_subplot(grid[row, column * width : (column + 1) * width])
        title = f"({next(letters)}) {chart.title.partition(' · ')[0]}"
        draw_chart(axes, replace(chart, title=title), keyed=False)
        axes.set_xlabel(chart.x_label[:1].upper() + chart.x_label[1:])
        return axes

    for place, plot in enumerate(curves):
        axes = add(plot, *divmod(place, across), across)
        axes.set_ylabel(RETURNS.get(view.metric, plot.y_label) if place % across == 0 else "")
        axes.set_xlim(right=1.02 * axes.get_xlim()[1])  # the last episode ends just short of it
        ticks = MaxNLocator(7 - across, steps=[1, 2, 2.5, 5, 10])
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=ticks)
    for place, chart in enumerate(sums):
        add(chart, rows, place, len(sums)).xaxis.set_major_formatter(lambda x, _: f"{x:g}")

    keys = {
        overall.name_of(row): Line2D([], [], color=f"C{colour}", linestyle=dashes(colour))
        for row, colour in colours.items()
    }
    if any(plot.threshold is not None for plot in curves):
        keys["solved threshold"] = Line2D([], [], color="grey", linestyle=":", linewidth=1)
    in_a_line = max(min(len(keys), 110 // (max(map(len, keys)) + 8)), 1)
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=in_a_line)
    figure.set_figheight(figure.get_figheight() + KEY_HEIGHT * ((len(keys) - 1) // in_a_line))
    table = shown[0].config.table_of(view.metric)
    unit = "episode" if table and table.axis == "episode" else "point"
    _add_note(figure, [*_about_curves(curves, unit), *_about_aggregates(shown, view)])
    return figure


def _about_curves(curves: Sequence[Plot], unit: str) -> list[str]:
    smoothing = max(plot.title.partition(" · moving average ")[2] for plot in curves)
    traces = [trace for plot in curves for trace in plot.traces]
    average = f" of a {smoothing}-{unit} moving average" if smoothing else ""
    bands = ", with 95% t intervals" if any(trace.kind == "band" for trace in traces) else ""
    sentences = [f"Curves are means over seeds{average}{bands}."]
    if any(trace.trouble_at is not None for trace in traces):
        sentences.append("× marks where a seed diverged, failed or got stuck.")
    return sentences
