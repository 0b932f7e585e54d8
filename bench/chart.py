"""Draws the comparison as an SVG: a panel for each measure, a bar for each median."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

from bench.figures import OURS, Figure

WIDTH, MARGIN = 720, 20
BARS_FROM, LONGEST_BAR = 200, 420
ROW, HEADING = 26, 44

_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1f2430}"
    ".title{font-size:15px;font-weight:600}.note{font-size:13px;font-weight:400;fill:#5b6472}"
)


def _colour(name: str) -> str:
    return "#3056d3" if name == OURS else "#d9822b" if "dj-stripe" in name else "#b6bdc9"


def svg(figures: Sequence[Figure]) -> str:
    panels: dict[str, dict[str, Figure]] = {}
    for figure in figures:
        if figure.side_by_side:
            panels.setdefault(figure.side_by_side[0], {})[figure.side_by_side[1]] = figure
    shapes, y = [], 0
    for title, bars in panels.items():
        y += HEADING
        better = "more is better" if bars[OURS].unit == "per_s" else "less is better"
        note = f'<tspan class="note" dx="10">{better}</tspan>'
        shapes.append(f'<text class="title" x="{MARGIN}" y="{y - 12}">{escape(title)}{note}</text>')
        most = max(bar.median for bar in bars.values())
        for name, figure in bars.items():
            length, line = max(round(LONGEST_BAR * figure.median / most), 1), y + 14
            label = figure.written(figure.median)
            shapes += [
                f'<text x="{BARS_FROM - 10}" y="{line}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{BARS_FROM}" y="{y}" width="{length}" height="18" rx="2" '
                f'fill="{_colour(name)}"/>',
                f'<text x="{BARS_FROM + length + 8}" y="{line}">{label}</text>',
            ]
            y += ROW
    size = f'width="{WIDTH}" height="{y + 12}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 12}">',
            "<title>PaidOnce beside dj-stripe: the medians of one benchmark run</title>",
            f'<style>{_STYLE}</style><rect {size} rx="8" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
