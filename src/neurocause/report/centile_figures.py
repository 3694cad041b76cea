"""A person's measures on the curves of healthy people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from neurocause.report.page import BLUE, RED
from neurocause.report.words import number

CENTILES = (2.5, 25, 50, 75, 97.5)
_MAX_COLUMNS = 4


@dataclass(frozen=True)
class Chart:
    """A person's `age`, `value` and `centile`, with (`CENTILES`, ages) `curves` for their sex and head size."""

    name: str
    ages: np.ndarray
    curves: np.ndarray
    age: float
    value: float
    centile: float


@dataclass(frozen=True)
class Standing:
    """A person among the class `controls`, `matched` for these beside age.

    `picked_from` is the number of measures of which the `charts` are the least usual, or 0 if they were not picked so.
    `reasons` say why others are missing.
    """

    charts: list[Chart]
    controls: str
    matched: list[str]
    picked_from: int
    reasons: list[str]


def centile_plot(charts: Sequence[Chart]) -> Figure:
    columns = min(len(charts), _MAX_COLUMNS)
    rows = -(-len(charts) // columns)
    figure = Figure(figsize=(2.4 * columns, 2.2 * rows), layout="constrained")
    for place, chart in enumerate(charts, 1):
        axes = figure.add_subplot(rows, columns, place)
        lowest, lower, median, upper, highest = chart.curves
        axes.fill_between(chart.ages, lowest, highest, color=BLUE, alpha=0.15, linewidth=0)
        axes.fill_between(chart.ages, lower, upper, color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(chart.ages, median, color=BLUE, linewidth=1.2)
        axes.plot(chart.age, chart.value, "o", color=RED, markeredgecolor="black")
        axes.set_title(
            f"{chart.name}\n{number(chart.value)}: {in_words(chart.centile)}", fontsize=8.5, parse_math=False
        )
        axes.set_xlabel("Age")
    return figure


def in_words(centile: float) -> str:
    """Norms from a few hundred people cannot tell the far tails apart."""
    return "below centile 1" if centile < 1 else "above centile 99" if centile > 99 else f"centile {centile:.0f}"
