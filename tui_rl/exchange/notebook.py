"""A run as HTML, for a notebook's output cell."""

import base64
import io
from html import escape

from tui_rl.exchange.figures import draw
from tui_rl.runs.model import Record
from tui_rl.runs.report import notes
from tui_rl.views.shown import shown_of, standings
from tui_rl.views.tables import ranking
from tui_rl.views.tables.listing import headline
from tui_rl.views.tables.verdict import verdicts
from tui_rl.views.terminal.picture import Look
from tui_rl.views.view import opening_view


def as_html(record: Record) -> str:
    view, image = opening_view([record]), io.BytesIO()
    draw([record], view).savefig(image, format="png", dpi=100)
    encoded = base64.b64encode(image.getvalue()).decode()
    rows = standings(shown_of([record]), view)
    columns = ranking.columns(rows, view, Look(), {})
    lines = ["".join(f"<th>{escape(column.title)}</th>" for column in columns)]
    lines += [
        "".join(f"<td>{escape(str(c.cell(row)))}</td>" for c in columns)
        for row in ranking.leading(rows)
    ]
    remarks = dict.fromkeys(
        [*verdicts(rows), *(n for c in record.configs for n in notes(record, c))]
    )
    return (  # the classes keep MathJax away from any $ in a name
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(headline(record.header))}</b></p>"
        f'<img alt="chart" src="data:image/png;base64,{encoded}">'
        f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
        f"{''.join(f'<p>{escape(remark)}</p>' for remark in remarks)}</div>"
    )
