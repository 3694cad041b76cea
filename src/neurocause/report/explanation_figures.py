"""Figures of what a pipeline goes by."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurocause.report.page import BLUE, GREEN, ORANGE, PURPLE, RED, SKY, panel

_MARKS = list(zip((BLUE, ORANGE, "black", GREEN, PURPLE, SKY), "os^Dv<", strict=True))


def bar_plot(values: pd.Series, label: str, width: float = 5) -> Figure:
    """The first value on top. The colours of the two signs are the chord plot's."""
    figure, axes = panel(width, 0.65 + 0.2 * len(values))
    axes.barh(np.arange(len(values)), values, color=np.where(values > 0, RED, BLUE))
    axes.set_yticks(np.arange(len(values)), [*map(_shortened, values.index)])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    _plain_ticks(axes)
    return figure


def estimate_plot(estimates: pd.DataFrame, label: str, title: str = "", width: float = 5.4) -> Figure:
    """`estimates` has a `value` with its `low` and `high` for each name. The first is on top."""
    figure, axes = panel(width, 0.9 + 0.24 * len(estimates))
    places, colours = np.arange(len(estimates)), [RED if value > 0 else BLUE for value in estimates["value"]]
    axes.hlines(places, estimates["low"], estimates["high"], colors=colours)
    axes.scatter(estimates["value"], places, c=colours, zorder=3)
    axes.set_yticks(places, [_shortened(name) for name in estimates.index])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set(xlabel=label, title=title, ylim=(len(estimates) - 0.4, -0.6))
    _plain_ticks(axes)
    return figure


def _plain_ticks(axes: Axes) -> None:
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(axis="x", style="plain")


def _shortened(name: str) -> str:
    return name if len(name) <= 44 else f"{name[:43]}…"


def embedding_plot(points: pd.DataFrame, classes: Sequence[str], columns: str) -> Figure:
    """`columns` names two or three coordinates."""
    figure = Figure(figsize=(4, 3.6), layout="constrained")
    axes: Any = figure.add_subplot(projection="3d" if len(columns) == 3 else None)
    for number, name in enumerate(classes):
        colour, marker = _MARKS[number % len(_MARKS)]
        # In order of position, so that the file does not hold the order of the table.
        own = points[points["diagnosis"] == name].sort_values(columns[0])
        axes.scatter(*(own[column] for column in columns), s=12, color=colour, marker=marker, alpha=0.75, label=name)
    axes.set(title=f"t-SNE in {len(columns)} dimensions", **{f"{axis}ticklabels": [] for axis in "xyz"[: len(columns)]})
    axes.tick_params(length=0)
    figure.legend(loc="outside lower center", ncols=min(len(classes), 4))
    return figure
