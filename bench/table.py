"""A row of the benchmark's table."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    figure: float
    baseline: float | None = None
    most_ratio: float | None = None

    def __str__(self) -> str:
        ratio = self.figure / self.baseline if self.baseline else None
        target, met = "", None
        if self.most_ratio is not None:
            target, met = f"ratio ≤ {self.most_ratio:g}", ratio is not None and ratio <= self.most_ratio
        cells = [
            self.measure,
            self.amount(self.figure),
            "" if self.baseline is None else self.amount(self.baseline),
            "" if ratio is None else number(ratio),
            target,
            "" if met is None else "met" if met else "**missed**",
        ]
        return f"| {' | '.join(cells)} |"

    def amount(self, value: float) -> str:
        return f"{number(value)} {self.unit}".strip()


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def p99(values: list[float]) -> float:
    """By nearest rank, so the largest of fewer than 100 values."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]
