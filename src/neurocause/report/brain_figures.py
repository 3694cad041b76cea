"""Figures on the brain: a signed map over cuts, and connections in a glass brain."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from scipy import ndimage

from neurocause.explain.maps import region_near
from neurocause.imaging.atlas import Regions
from neurocause.imaging.grid import BRAIN_LEVEL, Grid
from neurocause.report.page import BLUE, GREY, ORANGE, RED, SKY

SIGNED_COLOURS = ("#08306b", BLUE, SKY, "#ffffff", ORANGE, RED, "#8c1500")
_SIGNED = LinearSegmentedColormap.from_list("signed", SIGNED_COLOURS)
_PIXELS_PER_MM = 2


@dataclass(frozen=True)
class BrainMap:
    """Signed `values` over a `brain`, both on the `grid`. Those under the share `faint` of the largest are not drawn.

    `label` says what the values are.
    """

    values: np.ndarray
    brain: np.ndarray
    grid: Grid
    label: str
    regions: Regions | None = None
    faint: float = 0.3

    @property
    def limit(self) -> float:
        return max(float(np.abs(self.values).max()), 1e-30)

    @property
    def peak(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(np.abs(self.values).argmax(), self.values.shape)))

    @property
    def thin_axis(self) -> int | None:
        """That of a slab."""
        extent = self.grid.view.extent
        return int(extent.argmin()) if extent.min() < extent.max() / 4 else None

    def millimetres(self, axis: int, position: int) -> float:
        return float((self.grid.affine @ [position, position, position, 1])[axis])

    def cut_name(self, axis: int, position: int) -> str:
        return f"{'xyz'[axis]} = {self.millimetres(axis, position):z.0f} mm"

    @cached_property
    def window(self) -> tuple[slice, ...]:
        """The box around the brain."""
        inside = np.argwhere((self.brain > BRAIN_LEVEL) | (self.values != 0))
        return tuple(map(slice, (inside.min(axis=0) - 1).clip(min=0), inside.max(axis=0) + 2))

    def plane(self, volume: np.ndarray, axis: int, position: int) -> np.ndarray:
        """A cut through a `volume` on the grid, as it is shown: with left or back on the left."""
        return np.take(volume[self.window], position - self.window[axis].start, axis).T[::-1]

    def picture(self, axis: int, position: int) -> np.ndarray:
        """(rows, columns, 3) colours of one cut."""
        zoom = np.delete(self.grid.view.extent / self.grid.shape, axis)[::-1] * _PIXELS_PER_MM

        def cut(volume: np.ndarray, order: int) -> np.ndarray:
            plane = self.plane(volume, axis, position).astype(np.float32)
            return ndimage.zoom(plane, zoom, order=order, mode="nearest", grid_mode=True)

        # Interpolation would colour voxels beside the significant ones.
        anatomy, shares = cut(self.brain, 1), cut(self.values, 1 if self.faint else 0) / self.limit
        grey = np.where(anatomy > BRAIN_LEVEL, (anatomy / 1.35).clip(0, 1), 1)[..., None]
        strength = ((np.abs(shares) - self.faint) / self.faint).clip(0, 0.95) if self.faint else 0.95 * (shares != 0)
        return grey + strength[..., None] * (_SIGNED((shares + 1) / 2)[..., :3] - grey)


def overlay_plot(shown: BrainMap, width: float = 6.2) -> Figure:
    """Three cuts through the map's peak, or one of a slab, under the name of its region."""
    extent, peak = shown.grid.view.extent * shown.brain[shown.window].shape / shown.grid.shape, shown.peak
    axes = [0, 1, 2] if shown.thin_axis is None else [shown.thin_axis]
    figure = Figure(figsize=(width if len(axes) > 1 else 0.65 * width, 0.36 * width), layout="constrained")
    panels = figure.subplots(1, len(axes), squeeze=False, width_ratios=[extent[int(axis == 0)] for axis in axes])[0]
    for axis, panel in zip(axes, panels, strict=True):
        panel.imshow(shown.picture(axis, peak[axis]), interpolation="none")
        panel.set(title=shown.cut_name(axis, peak[axis]), xticks=[], yticks=[], frame_on=False)
        panel.set_xlabel("back – front" if axis == 0 else "left – right", color=GREY)
    if region := region_near(peak, shown.grid, shown.regions):
        figure.suptitle(f"Peak: {region.replace('_', ' ')}", fontsize=10)
    scale = ScalarMappable(Normalize(-shown.limit, shown.limit), _SIGNED)
    figure.colorbar(scale, ax=panels, shrink=0.85, label=shown.label).formatter.set_scientific(False)  # type: ignore[attr-defined]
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
