"""Holds the measured figures, judges them against their targets, and prints them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

OURS = "PaidOnce"

Unit = Literal["ms", "per_s", "times", "percent", "mb", "effects", "bytes"]

_WRITTEN: dict[Unit, str] = {
    "ms": "{:,.0f} ms",
    "per_s": "{:,.0f}/s",
    "times": "{:.2f}×",
    "percent": "{:.1f}%",
    "mb": "{:,.0f} MB",
    "effects": "{:g}",
    "bytes": "{:,.0f} B",
}


@dataclass(frozen=True)
class Target:
    relation: Literal["≤", "≥", "="]
    bound: float
    by: Literal["median", "p99", "worst"] = "worst"


@dataclass(frozen=True)
class Figure:
    measure: str
    unit: Unit
    values: Sequence[float]
    target: Target | None = None
    side_by_side: tuple[str, str] | None = None
    """The chart's panel, and its bar there."""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def p99(self) -> float:
        return sorted(self.values)[math.ceil(len(self.values) * 99 / 100) - 1]

    @property
    def worst(self) -> float:
        relation = self.target.relation if self.target else "≥" if self.unit == "per_s" else "≤"
        if self.target and relation == "=":
            bound = self.target.bound
            return max(self.values, key=lambda value: abs(value - bound))
        return min(self.values) if relation == "≥" else max(self.values)

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        judged: float = getattr(self, self.target.by)
        bound = self.target.bound
        return {"≤": judged <= bound, "≥": judged >= bound, "=": judged == bound}[
            self.target.relation
        ]

    def written(self, value: float) -> str:
        is_short = self.unit == "ms" and value < 10
        return f"{value:.1f} ms" if is_short else _WRITTEN[self.unit].format(value)

    def as_json(self) -> dict[str, object]:
        amounts = {"median": self.median, "p99": self.p99, "worst": self.worst}
        return {
            "measure": self.measure,
            "unit": self.unit,
            "samples": len(self.values),
            **{f"{name}_{self.unit}": round(amount, 3) for name, amount in amounts.items()},
            f"target_{self.unit}": self.target and self.target.bound,
            "judged_by": self.target and self.target.by,
            "met": self.met,
        }


def timed(measure: str, seconds: Sequence[float], target_ms: int) -> Figure:
    return Figure(measure, "ms", [duration * 1000 for duration in seconds], Target("≤", target_ms))


def ratios(these: Figure, those: Figure, times: int = 1) -> list[float]:
    """Divide the figures run by run, since a run's two were taken within seconds of each other."""
    return [times * this / that for this, that in zip(these.values, those.values, strict=True)]


def _cells(figure: Figure) -> list[str]:
    cells = [
        figure.measure,
        str(len(figure.values)),
        figure.written(figure.median),
        figure.written(figure.worst),
    ]
    if figure.target is None:
        return [*cells, "", ""]
    target = f"{figure.target.by} {figure.target.relation} {figure.written(figure.target.bound)}"
    verdict = "met" if figure.met else "MISSED"
    return [
        *cells,
        target,
        verdict + f" ({figure.written(figure.p99)})" * (figure.target.by == "p99"),
    ]


def table(figures: Sequence[Figure]) -> str:
    rows = [["", "samples", "median", "worst", "target", ""], *map(_cells, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>><", widths, strict=True)
        ).rstrip()
        for row in rows
    )
