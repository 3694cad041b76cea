"""Figures of a cohort's network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from neurocause.report.page import BLUE, GREY, RED, panel

_MAX_TICKS = 30


def matrix_plot(weights: np.ndarray, regions: Sequence[str]) -> Figure:
    """A heat map of (regions, regions) `weights` with row = source, whose axes are named by `regions`."""
    figure, axes = panel(6, 5.2)
    limit = max(np.percentile(np.abs(weights), 99.5), 1e-12)
    image = axes.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
    ticks = range(0, len(regions), -(-len(regions) // _MAX_TICKS))
    axes.set_xticks(ticks, [regions[tick] for tick in ticks], rotation=90, fontsize=7)
    axes.set_yticks(ticks, [regions[tick] for tick in ticks], fontsize=7)
    axes.set(xlabel="Target", ylabel="Source")
    figure.colorbar(image, shrink=0.7, label="Mean weight", extend="both")
    return figure


def chord_plot(edges: pd.DataFrame, regions: Sequence[str]) -> Figure:
    """The regions that `edges` join, on a circle in the order of `regions`.

    `edges` has the columns source, target, weight and arrow. Only an edge whose arrow is true gets an arrowhead.
    """
    joined = {*edges["source"], *edges["target"]}
    shown = [region for region in regions if region in joined]
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(shown)) + 0.5) / len(shown)
    places = dict(zip(shown, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    figure, axes = panel(6, 6)
    for region, angle in zip(shown, angles, strict=True):
        flipped = np.cos(angle) < 0
        axes.plot(*places[region], "o", color=GREY, markersize=4)
        axes.text(
            1.05 * np.cos(angle),
            1.05 * np.sin(angle),
            region,
            rotation=np.degrees(angle) + (180 if flipped else 0),
            rotation_mode="anchor",
            ha="right" if flipped else "left",
            va="center",
            fontsize=9 if len(shown) <= _MAX_TICKS else 6.5,
        )
    for edge in edges.itertuples():
        start, end = 0.97 * places[edge.source], 0.97 * places[edge.target]
        axes.add_patch(
            FancyArrowPatch(
                path=Path([start, 0.22 * (start + end), end], [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
                arrowstyle="-|>" if edge.arrow else "-",
                mutation_scale=13,
                linewidth=0.5 + 2 * abs(edge.weight) / edges["weight"].abs().max(),
                color=RED if edge.weight > 0 else BLUE,
                alpha=0.85,
            )
        )
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
    axes.set_axis_off()
    return figure
