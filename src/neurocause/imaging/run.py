"""What becomes of one BOLD run, by whichever route."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from neurocause.cohort.formats.atlas import Atlas
from neurocause.imaging import motion
from neurocause.imaging.carpet import carpet_plot
from neurocause.imaging.overlay import WIDTH, as_jpeg, overlay
from neurocause.imaging.volume import Volume

_DARK = 0.15


@dataclass(frozen=True)
class Run:
    """`series` is (volumes, regions), with NaN for censored volumes; `motion` is (volumes, 6), if known.

    `coverage` is the share of each region that has signal. `amplitude` is a map of the spread over time.
    `slices_corrected` says whether slice timing was, if that is known.
    """

    series: np.ndarray
    coverage: np.ndarray
    motion: np.ndarray | None
    amplitude: Volume | None
    measures: dict[str, float]
    picture: bytes
    notes: list[str] = field(default_factory=list)
    tr: float | None = None
    slices_corrected: bool | None = None


def averaging(labels: np.ndarray, regions: int) -> sparse.csr_array:
    """(regions, voxels): multiplying by it averages each region. One that has no voxel keeps its row."""
    voxels = np.flatnonzero(labels)
    rows = labels[voxels].astype(int) - 1
    weights = 1 / np.bincount(rows, minlength=regions)[rows]
    return sparse.csr_array((weights, (rows, voxels)), shape=(regions, len(labels)))


def is_bright(mean: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Where a mean image has signal, judged by its values in the `brain`."""
    return mean > _DARK * (np.percentile(brain, 90) if brain.size else np.inf)


def coverage_of(atlas: Atlas, signal: Volume) -> np.ndarray:
    """Each region's share that lies in a mask in MNI space, counted on the atlas's own voxels."""
    labels = atlas.labels.ravel()
    covered = signal.holding(signal.voxels.astype(np.uint8)).onto(atlas.labels.shape, atlas.affine, order=0)
    return (np.bincount(labels, covered.ravel()) / np.bincount(labels).clip(min=1))[1:]


def run_picture(mean: Volume, carpet: np.ndarray, parameters: np.ndarray | None, kept: np.ndarray) -> bytes:
    """The `mean` image in MNI space, over the motion and the (volumes, n) voxels of the `carpet`."""
    if not carpet.size:
        return as_jpeg(overlay(mean))
    displacement = None if parameters is None else motion.framewise_displacement(parameters)
    return as_jpeg(overlay(mean), carpet_plot(carpet, displacement, kept, WIDTH))


def motion_measures(parameters: np.ndarray, displacement: np.ndarray, kept: np.ndarray) -> dict[str, float]:
    return {
        "mean_fd": float(np.nanmean(displacement)),
        "movement": motion.largest_movement(parameters),
        "censored": float(1 - kept.mean()),
        "volumes": float(kept.sum()),
    }
