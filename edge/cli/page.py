"""The parts of a report as one HTML file, which needs no network and no scripts."""

import base64
import io
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from html import escape

import matplotlib
from matplotlib.figure import Figure

from edge.cli.display import cell_text

PLOT_STYLE = {
    "text.parse_math": False,  # Names are the user's, and may hold dollar signs.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
PAGE_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
img { width: 100% }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left; white-space: pre-wrap }
figure { margin: 1.5rem 0 }
.beside { display: flex; gap: .5rem }
.beside > * { flex: 1; min-width: 0 }
.wide { overflow-x: auto }
summary { cursor: pointer }
"""
WIDTH_INCHES = 9


def page(title: str, body: str) -> str:
    """`body` is HTML. All else that this module is given is text."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
        f"<style>{PAGE_STYLE}</style><h1>{escape(title)}</h1>{body}</html>\n"
    )


def plot_style() -> AbstractContextManager[None]:
    """Within which to make figures, and to pass them to `plot`."""
    return matplotlib.rc_context(PLOT_STYLE)  # type: ignore[arg-type]


def plot(title: str, figure: Figure) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return picture(title, "svg+xml", svg.getvalue())


def picture(title: str, kind: str, content: bytes) -> str:
    encoded = base64.b64encode(content).decode()
    return f'<img alt="{escape(title)}" src="data:image/{kind};base64,{encoded}">'


def table(headings: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    cells = ("".join(f"<td>{escape(cell_text(cell))}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'
