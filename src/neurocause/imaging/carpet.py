"""How a BOLD run behaves over time: its temporal signal-to-noise ratio, its motion trace and its carpet plot."""

import functools

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import signal

from neurocause.imaging.template import template

_SPACING_MM = 10
_DPI = 100


@functools.cache
def carpet_points() -> np.ndarray:
    """(n, 3) in MNI space, spread evenly over the brain, from its darkest tissue in a T1 to its brightest."""
    mni = template()
    points = mni.brain.thinned(_SPACING_MM).points()
    return points[np.argsort(np.digitize(mni.t1.at(points), [0.45, 0.76]), kind="stable")]


def temporal_snr(voxels: np.ndarray) -> float:
    """The median of each voxel's mean over its standard deviation about a linear trend. `voxels` is (volumes, n)."""
    spread = signal.detrend(voxels, axis=0).std(axis=0, ddof=2)
    return float(np.median(voxels.mean(axis=0)[spread > 0] / spread[spread > 0]))


def carpet_plot(voxels: np.ndarray, displacement: np.ndarray | None, kept: np.ndarray, width: int) -> np.ndarray:
    """(height, `width`, 3) pixels: the (volumes, n) `voxels` before cleaning, under the framewise `displacement`."""
    figure = Figure((width / _DPI, 2.6), _DPI)
    figure.subplots_adjust(left=0.06, right=0.99, bottom=0.15, top=0.96, hspace=0.08)
    if displacement is None:
        carpet = figure.subplots()
    else:
        trace, carpet = figure.subplots(2, sharex=True, height_ratios=[1, 2])
        trace.plot(displacement, color="#0072b2", linewidth=1)
        trace.plot(np.flatnonzero(~kept), np.nan_to_num(displacement[~kept]), ".", color="#d55e00", clip_on=False)
        trace.set_ylim(0, max(0.5, 1.1 * np.nanmax(displacement)))
        trace.set_ylabel("Motion, mm", fontsize=8)
    changes = signal.detrend(voxels, axis=0)
    carpet.imshow((changes / changes.std(axis=0).clip(min=1e-12)).T, "gray", aspect="auto", vmin=-2, vmax=2)
    carpet.set_yticks([])
    carpet.set_xlabel("Volume", fontsize=8)
    carpet.set_ylabel("White, grey, fluid", fontsize=8)
    for axes in figure.axes:
        axes.tick_params(labelsize=8)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
