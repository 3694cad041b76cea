"""Figures on the brain: a map over slices, and connections in a glass brain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurocause.imaging.grid import BRAIN_LEVEL, Grid
from neurocause.report.page import BLUE, GREY, RED

_FAINT = 0.3  # of the peak; less is not drawn


def overlay_plot(values: np.ndarray, brain: np.ndarray, grid: Grid, label: str) -> Figure:
    """Three cuts through the map's peak, with left on the left. A map with two signs gets two colours."""
    peak, limit = np.unravel_index(np.abs(values).argmax(), values.shape), max(np.abs(values).max(), 1e-30)
    colours = {"cmap": "RdBu_r", "vmin": -limit} if values.min() < 0 else {"cmap": "inferno", "vmin": 0}
    extent = grid.view.extent
    figure = Figure(figsize=(8, 2.7), layout="constrained")
    panels = figure.subplots(1, 3, width_ratios=[max(extent[across], extent.max() / 5) for across in (1, 0, 0)])
    for fixed, axes in enumerate(panels):
        box = _draw_cut(axes, brain, grid, fixed, int(peak[fixed]))
        shown = np.take(values, peak[fixed], fixed).T.astype(float)
        strength = ((np.abs(shown) / limit - _FAINT) / _FAINT).clip(0, 0.9)
        image = axes.imshow(shown, vmax=limit, alpha=strength, **colours, **box)
    figure.colorbar(image, ax=panels, shrink=0.7, label=label)
    return figure


def statistic_plot(values: np.ndarray, brain: np.ndarray, grid: Grid, label: str) -> Figure:
    """A signed map that is zero where nothing was found, in cuts through its peak and along the brain."""
    limit, view = np.abs(values).max(), grid.view
    peak = np.unravel_index(np.abs(values).argmax(), values.shape)
    is_slab = view.extent.min() < view.extent.max() / 4
    cuts = [(axis, int(peak[axis])) for axis in ([int(view.extent.argmin())] if is_slab else [0, 1, 2])]
    if not is_slab:
        levels = np.flatnonzero(values.any(axis=(0, 1)))
        cuts += [(2, int(level)) for level in np.unique(np.quantile(levels, [0.2, 0.5, 0.8], method="nearest"))]
    figure = Figure(figsize=(4.5, 3.8) if is_slab else (8, 2.7 * -(-len(cuts) // 3)), layout="constrained")
    for number, (fixed, position) in enumerate(cuts, 1):
        axes = figure.add_subplot(-(-len(cuts) // 3), min(3, len(cuts)), number)
        box = _draw_cut(axes, brain, grid, fixed, position)
        shown = np.ma.masked_equal(np.take(values, position, fixed).T, 0)
        image = axes.imshow(shown, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.9, **box)
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label=label)
    return figure


def _draw_cut(axes: Axes, brain: np.ndarray, grid: Grid, fixed: int, position: int) -> dict[str, Any]:
    """The `brain` in grey. Returns the arguments by which `imshow` lays a map over it."""
    across, up = (axis for axis in range(3) if axis != fixed)
    low, high = grid.view.low, grid.view.high
    box: dict[str, Any] = {"origin": "lower", "extent": (low[across], high[across], low[up], high[up])}
    anatomy = np.take(brain, position, fixed).T.astype(float)
    axes.imshow(np.ma.masked_less(anatomy, BRAIN_LEVEL), cmap="gray", vmin=0, vmax=1.5, **box)
    axes.set_title(f"{'xyz'[fixed]} = {(grid.affine @ [*[position] * 3, 1])[fixed]:.0f} mm")
    axes.set_xlabel("left – right" if across == 0 else "back – front", color=GREY)
    axes.set(xticks=[], yticks=[], frame_on=False)
    return box


def glass_brain(edges: pd.DataFrame, centres: Mapping[str, np.ndarray]) -> Figure:
    """As in the chord plot, the sign of `weight` gives the colour, and only `arrow` gives an arrowhead."""
    from nilearn.plotting import plot_glass_brain  # slow to import

    figure = Figure(figsize=(8, 2.9))
    display = plot_glass_brain(None, figure=figure, axes=figure.add_axes((0, 0, 1, 1)), colorbar=False)
    for direction, view in display.axes.items():
        plane = [axis for axis in range(3) if "xyz"[axis] != direction]
        for edge in edges.to_dict("records"):
            start, end = centres[edge["source"]][plane], centres[edge["target"]][plane]
            style = {"arrowstyle": "-|>" if edge["arrow"] else "-", "color": RED if edge["weight"] > 0 else BLUE}
            view.ax.annotate("", end, start, arrowprops=style | {"linewidth": 1.8})
            view.ax.plot(*np.column_stack([start, end]), "o", color="black", markersize=3.5, zorder=5)
    return figure
