"""Linear registration, within one contrast or across two.

The moving image m is explained as a weighted sum of fixed images F, such as tissue maps. Gauss–Newton steps minimise

    ‖m(T x) − F(x) β‖² / ‖m(T x) − mean‖²

over the transform T, with β solved exactly. T changes only by matrix exponentials, whose determinant is
positive, so it can never mirror a brain. Nothing is sampled at random: one input gives one result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import linalg

from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.volume import Volume, shift

_UNITS = np.eye(16).reshape(4, 4, 4, 4)
# What each parameter does to a position, as (parameters, 4, 4). Rotations are about x, y and z.
RIGID = np.array([*_UNITS[:3, 3], *(_UNITS[j, i] - _UNITS[i, j] for i, j in ((1, 2), (2, 0), (0, 1)))])
SCALED = np.array([*RIGID, np.diag([1.0, 1, 1, 0])])
AFFINE = _UNITS[:3].reshape(12, 4, 4)
_MIN_POINTS = 100
_SETTLED_SHARE = 0.02  # of the spacing


@dataclass(frozen=True)
class Stage:
    """Both images are smoothed to `fwhm` and compared every `spacing` millimetres."""

    freedom: np.ndarray
    fwhm: float
    spacing: float
    steps: int = 25


@dataclass(frozen=True)
class Fit:
    """`matrix` takes a position in the fixed images to the moving one. `score` is their multiple correlation."""

    matrix: np.ndarray
    score: float


def register(
    fixed: Sequence[Volume], region: Volume, moving: Volume, starts: Sequence[np.ndarray], stages: Sequence[Stage]
) -> Fit:
    """Compare within the mask `region`. Every start goes through the first stage, and the best one goes on."""
    for stage in stages:
        points = region.thinned(stage.spacing).points()
        design = np.column_stack([np.ones(len(points)), *(each.smoothed(stage.fwhm).at(points) for each in fixed)])
        smooth = moving.smoothed(stage.fwhm)
        gradient = smooth.gradient()
        fits = [_descend(points, design, smooth, gradient, start, stage) for start in starts]
        best = max(fits, key=lambda fit: fit.score)
        starts = [best.matrix]
    if not best.score:
        raise FailedScan("no brain was found that could be aligned")
    return best


def jacobian(slopes: np.ndarray, offsets: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """(points, parameters), from the image's gradient at points that lie at `offsets` from the pivot."""
    homogeneous = np.column_stack([offsets, np.ones(len(offsets))])
    return (slopes[:, :, None] * homogeneous[:, None]).reshape(-1, 12) @ freedom[:, :3].reshape(-1, 12).T


def transform(parameters: np.ndarray, freedom: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    return shift(pivot) @ linalg.expm(np.tensordot(parameters, freedom, 1)) @ shift(-pivot)


def stretch(matrix: np.ndarray) -> float:
    """The largest scale over the smallest: 1 for a transform that keeps shapes."""
    return float(np.linalg.cond(matrix[:3, :3]))


def _descend(
    points: np.ndarray, design: np.ndarray, moving: Volume, gradient: list[Volume], matrix: np.ndarray, stage: Stage
) -> Fit:
    pivot, score = points.mean(axis=0), 0.0
    for _ in range(stage.steps):
        # What lies outside the scan is unknown, not dark.
        seen = moving.covers(apply_affine(matrix, points))
        if seen.sum() < max(_MIN_POINTS, len(points) / 4):
            return Fit(matrix, 0.0)
        here, explains = points[seen], design[seen]
        solver = np.linalg.pinv(explains.T @ explains, hermitian=True) @ explains.T
        there = apply_affine(matrix, here)
        values, spread = _standardised(moving.at(there))
        if not spread:
            return Fit(matrix, 0.0)
        residual = values - explains @ (solver @ values)
        score = float(np.sqrt(max(0, 1 - residual @ residual)))
        slopes = np.column_stack([component.at(there) for component in gradient]) @ matrix[:3, :3]
        change = jacobian(slopes, here - pivot, stage.freedom) / spread
        change -= np.outer(values, values @ change)
        change -= explains @ (solver @ change)
        step = -np.linalg.lstsq(change.T @ change, change.T @ residual)[0]
        # Two different brains leave large residuals, for which a Gauss–Newton step falls short.
        for length in (2, 1, 0.4):
            trial = matrix @ transform(length * step, stage.freedom, pivot)
            moved = apply_affine(trial, here)
            tried, spread = _standardised(moving.at(moved))
            if spread and np.sum((tried - explains @ (solver @ tried)) ** 2) < residual @ residual:
                break
        else:
            break
        matrix = trial
        if np.abs(moved - there).max() < _SETTLED_SHARE * stage.spacing:
            break
    return Fit(matrix, score)


def _standardised(values: np.ndarray) -> tuple[np.ndarray, float]:
    centred = values.astype(float) - values.mean(dtype=float)
    spread = float(np.linalg.norm(centred))
    return centred / (spread or 1), spread
