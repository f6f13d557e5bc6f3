"""A run as HTML, for a notebook's output cell."""

import base64
import io
from html import escape

from tui_rl.exchange.figures import draw
from tui_rl.runs.model import Record
from tui_rl.views import ranking
from tui_rl.views.listing import headline
from tui_rl.views.picture import Look
from tui_rl.views.view import opening_view, subjects_of

MOST_ROWS = 12


def as_html(record: Record) -> str:
    view, image = opening_view([record]), io.BytesIO()
    draw([record], view).savefig(image, format="png", dpi=100)
    encoded = base64.b64encode(image.getvalue()).decode()
    rows = ranking.standings(subjects_of([record]), view)
    columns = ranking.columns(rows, view, Look(), {})
    lines = ["".join(f"<th>{escape(column.title)}</th>" for column in columns)]
    lines += [
        "".join(f"<td>{escape(str(c.cell(row)))}</td>" for c in columns) for row in rows[:MOST_ROWS]
    ]
    return (  # the classes keep MathJax away from any $ in a name
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(headline(record.header))}</b></p>"
        f'<img alt="chart" src="data:image/png;base64,{encoded}">'
        f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
        f"<p>{escape(ranking.verdict(rows))}</p></div>"
    )
