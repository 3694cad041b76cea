"""The values behind a comparison's findings. A point is a participant, and is not named."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurocause.report.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY

_ACROSS, _LETTERS_ACROSS = 3, 32  # panels in a row, and letters under one
_SLANTED_LETTER = 0.05  # inches, both across and down
_COLOURS = (BLUE, ORANGE, RED, GREEN, PURPLE, SKY)
_MAX_VECTOR_POINTS = 300


def values_plot(values: pd.DataFrame, by: pd.Series, participants: np.ndarray, within: bool) -> Figure:
    """A panel for each column of (rows, findings) `values`, against the rows' groups or scores in `by`.

    If the comparison was `within` the `participants`, lines join their visits, or a score is centred in each.
    """
    count = len(values.columns)
    across, down = min(count, _ACROSS), -(-count // _ACROSS)
    groups = [str(name) for name in by.cat.categories] if isinstance(by.dtype, pd.CategoricalDtype) else []
    longest = max(map(len, groups), default=0)
    is_slanted = len(groups) * longest > _LETTERS_ACROSS
    room = longest * _SLANTED_LETTER if is_slanted else 0
    figure = Figure(figsize=(3 * across + room, (2.6 + room) * down), layout="constrained")
    for position, (name, cells) in enumerate(values.items(), 1):
        axes = figure.add_subplot(down, across, position)
        rows = pd.DataFrame({"value": cells.to_numpy(), "by": by.array, "who": participants}).dropna()
        if groups:
            _by_group(axes, rows, within)
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if is_slanted else {}
            axes.set_xticks(range(len(groups)), groups, **slant)
            axes.set_xlim(-0.6, len(groups) - 0.4)
        else:
            _by_score(axes, rows, within, str(by.name))
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
        axes.set_title(textwrap.fill(str(name), 38), fontsize=9)
    return figure


def _by_group(axes: Axes, rows: pd.DataFrame, within: bool) -> None:
    people = rows.groupby(["who", "by"], observed=False)["value"].mean().unstack()
    # Unless lines join them, points are placed in the order of their values, which says nothing of who they are.
    random, is_dense = np.random.default_rng(0), len(people) > _MAX_VECTOR_POINTS
    if within:
        people = people.sort_values(list(people.columns))
        axes.plot(people.to_numpy().T, color=GREY, linewidth=0.5, alpha=0.35, rasterized=is_dense)
    for place, (_, cells) in enumerate(people.items()):
        own, colour = np.sort(cells.dropna()), _COLOURS[place % len(_COLOURS)]
        if not len(own):
            continue
        spread = np.zeros(len(own)) if within else random.uniform(-0.2, 0.2, len(own))
        axes.scatter(place + spread, own, 9, colour, alpha=0.55, linewidths=0, zorder=3, rasterized=is_dense)
        axes.hlines(own.mean(), place - 0.3, place + 0.3, "black", linewidth=1.6, zorder=4)


def _by_score(axes: Axes, rows: pd.DataFrame, within: bool, score: str) -> None:
    if within:
        rows = rows[rows.duplicated("who", keep=False)]
        points = rows[["by", "value"]] - rows.groupby("who").transform("mean")
    else:
        points = rows.groupby("who").mean()
    points, is_dense = points.sort_values(["by", "value"]), len(points) > _MAX_VECTOR_POINTS
    axes.scatter(points["by"], points["value"], 9, BLUE, alpha=0.55, linewidths=0, rasterized=is_dense)
    if points["by"].nunique() > 1:
        ends = points["by"].to_numpy()[[0, -1]]
        axes.plot(ends, np.polynomial.Polynomial.fit(points["by"], points["value"], 1)(ends), "black", linewidth=1.4)
    axes.set_xlabel(f"{score}, less the participant's mean" if within else score)
