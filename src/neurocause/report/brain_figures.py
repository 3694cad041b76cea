"""Figures on the brain: a map over slices, and connections in a glass brain."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.explain.maps import BRAIN_LEVEL
from neurocause.imaging.grid import Grid
from neurocause.report.page import BLUE, GREY, RED

_FAINT = 0.3  # of the peak; less is not drawn


def overlay_plot(values: np.ndarray, brain: np.ndarray, grid: Grid, label: str) -> Figure:
    """Three cuts through the map's peak, with left on the left. A map with two signs gets two colours."""
    peak, limit = np.unravel_index(np.abs(values).argmax(), values.shape), max(np.abs(values).max(), 1e-30)
    colours = {"cmap": "RdBu_r", "vmin": -limit} if values.min() < 0 else {"cmap": "inferno", "vmin": 0}
    planes, view = [(0, 1, 2), (1, 0, 2), (2, 0, 1)], grid.view
    figure = Figure(figsize=(8, 2.7), layout="constrained")
    panels = figure.subplots(1, 3, width_ratios=[max(view.extent[a], view.extent.max() / 5) for _, a, _ in planes])
    for axes, (fixed, across, up) in zip(panels, planes, strict=True):
        anatomy, shown = (np.take(each, peak[fixed], fixed).T.astype(float) for each in (brain, values))
        box = {"origin": "lower", "extent": (view.low[across], view.high[across], view.low[up], view.high[up])}
        axes.imshow(np.ma.masked_less(anatomy, BRAIN_LEVEL), cmap="gray", vmin=0, vmax=1.5, **box)
        strength = ((np.abs(shown) / limit - _FAINT) / _FAINT).clip(0, 0.9)
        image = axes.imshow(shown, vmax=limit, alpha=strength, **colours, **box)
        axes.set_title(f"{'xyz'[fixed]} = {(grid.affine @ [*peak, 1])[fixed]:.0f} mm")
        axes.set_xlabel("left – right" if across == 0 else "back – front", color=GREY)
        axes.set(xticks=[], yticks=[], frame_on=False)
    figure.colorbar(image, ax=panels, shrink=0.7, label=label)
    return figure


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
