"""A run as HTML, for a notebook's output cell."""

import base64
import io
from collections.abc import Sequence
from html import escape

from tui_rl.exchange.figures import draw
from tui_rl.runs.model import Record
from tui_rl.runs.notes import notes
from tui_rl.views import overall
from tui_rl.views.shown import shown_of, standings
from tui_rl.views.tables import aggregate, ranking
from tui_rl.views.tables.layout import Column, Row
from tui_rl.views.tables.listing import headline
from tui_rl.views.terminal.picture import Look
from tui_rl.views.verdict import verdicts
from tui_rl.views.view import opening_view


def _table(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> str:
    lines = ["".join(f"<th>{escape(column.title)}</th>" for column in columns)]
    lines += ["".join(f"<td>{escape(str(c.cell(row)))}</td>" for c in columns) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def as_html(record: Record) -> str:
    view, image = opening_view([record]), io.BytesIO()
    draw([record], view).savefig(image, format="png", dpi=100)
    encoded = base64.b64encode(image.getvalue()).decode()
    shown = shown_of([record])
    rows = standings(shown, view)
    tables = _table(ranking.columns(rows, view, Look(), {}), ranking.leading(rows))
    said = verdicts(rows)
    if overall.is_worth_summing_up(shown):
        found = overall.aggregate(shown, view)
        tables += _table(aggregate.columns(found, Look()), found.ranked[: ranking.MOST_ROWS])
        said += overall.remarks(found)
    remarks = dict.fromkeys([*said, *(n for c in record.configs for n in notes(record, c))])
    return (  # the classes keep MathJax away from any $ in a name
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(headline(record.header))}</b></p>"
        f'<img alt="chart" src="data:image/png;base64,{encoded}">'
        f"{tables}"
        f"{''.join(f'<p>{escape(remark)}</p>' for remark in remarks)}</div>"
    )
