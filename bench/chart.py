"""The comparison as an SVG: a panel for each measure, a bar for each contestant's median."""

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
    for it in figures:
        if it.side_by_side:
            panels.setdefault(it.side_by_side[0], {})[it.side_by_side[1]] = it
    shapes, y = [], 0
    for title, bars in panels.items():
        y += HEADING
        better = "more is better" if bars[OURS].unit == "per_s" else "less is better"
        note = f'<tspan class="note" dx="10">{better}</tspan>'
        shapes.append(f'<text class="title" x="{MARGIN}" y="{y - 12}">{escape(title)}{note}</text>')
        most = max(it.median for it in bars.values())
        for name, it in bars.items():
            length, line = max(round(LONGEST_BAR * it.median / most), 1), y + 14
            shapes += [
                f'<text x="{BARS_FROM - 10}" y="{line}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{BARS_FROM}" y="{y}" width="{length}" height="18" rx="2" '
                f'fill="{_colour(name)}"/>',
                f'<text x="{BARS_FROM + length + 8}" y="{line}">{it.written(it.median)}</text>',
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
