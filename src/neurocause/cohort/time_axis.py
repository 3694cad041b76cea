"""What a series' numbers say about which of its axes is time.

Time is autocorrelated, but in real scans so is the list of regions, often more: neighbours in an atlas are neighbours
in the brain, or the two sides of one area. What sets time apart is that every step along it is alike. Regions resemble
the next one much or hardly at all, and in the same places in everyone. benchmarks/layouts.py measures the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DECISIVE = 0.3
MIN_SIDE = 20  # a shorter axis shows no pattern, and is too short for time anyway
_MAX_SIDE = 512  # more adds only cost
_UNEVENNESS = 3  # in real series, this weight cancels the autocorrelation of a list of regions
_LEVELS = 0.5
_WHITE = 0.15  # the autocorrelation below which an axis is taken for noise
_MAX_SCANS = 100


@dataclass(frozen=True)
class Evidence:
    """`score` is positive if time runs down the rows. `steps` holds, by axis, each line's correlation with the next."""

    score: float = 0.0
    steps: tuple[np.ndarray, np.ndarray] | None = None
    is_white: bool = True
    has_unrelated_rows: bool = False

    @classmethod
    def of(cls, values: np.ndarray) -> "Evidence":
        rows, columns = _usable_lines(values)
        if min(len(rows), len(columns)) < MIN_SIDE:
            return cls()
        kept = _part(values, rows, columns)
        residuals = _centred(kept)
        squares = residuals**2
        of_columns, of_rows = squares.mean(axis=0), squares.mean(axis=1, keepdims=True)
        if not (of_columns.all() and of_rows.all()):
            return cls()
        scaled = _centred(residuals / np.sqrt(of_columns) / np.sqrt(of_rows))
        down, across = _steps(scaled), _steps(scaled.T)
        score = _levels(kept, of_columns.mean()) - _levels(kept.T, of_columns.mean())
        is_white = bool(max(down.mean(), across.mean()) < _WHITE)
        has_unrelated_rows = bool(score == 0 and abs(down.mean()) < _WHITE / 2)
        if not is_white:
            score += _steadiness(down, len(columns)) - _steadiness(across, len(rows))
        return cls(score, (_in_place(down, rows), _in_place(across, columns)), is_white, has_unrelated_rows)


def support(scans: Sequence[tuple[Evidence, int]]) -> float:
    """For the claim that each scan's regions lie along the axis given with it. Below zero, it speaks against that."""
    judged = [(evidence.score, evidence.steps, axis) for evidence, axis in scans if evidence.steps]
    judged = judged[:: max(1, len(judged) // _MAX_SCANS)]
    if not judged:
        return 0.0
    own = np.median([score if axis == 1 else -score for score, _, axis in judged])
    of_regions = _agreement([steps[axis] for _, steps, axis in judged])
    return float(own + of_regions - _agreement([steps[1 - axis] for _, steps, axis in judged]))


def _usable_lines(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns that are neither censored frames nor missing regions, whichever they are."""
    if min(values.shape) < MIN_SIDE:
        return np.arange(0), np.arange(0)
    is_finite = np.isfinite(values)
    filled = values if is_finite.all() else np.where(is_finite, values, 0)
    rows, columns = (np.flatnonzero(np.ptp(filled, axis=axis) > 0)[:_MAX_SIDE] for axis in (1, 0))
    if not len(rows) or not len(columns):
        return rows[:0], columns[:0]
    kept, gaps = _part(filled, rows, columns), ~_part(is_finite, rows, columns)
    bad_rows, bad_columns = _flat_or_repeated(kept), _flat_or_repeated(kept.T)
    if gaps.any(axis=1).mean() < gaps.any(axis=0).mean():
        bad_rows |= gaps.any(axis=1)
    else:
        bad_columns |= gaps.any(axis=0)
    return rows[~bad_rows], columns[~bad_columns]


def _part(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values if (len(rows), len(columns)) == values.shape else values[rows][:, columns]


def _flat_or_repeated(rows: np.ndarray) -> np.ndarray:
    return (np.ptp(rows, axis=1) == 0) | np.r_[False, (rows[1:] == rows[:-1]).all(axis=1)]


def _centred(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values - values.mean(axis=1, keepdims=True)


def _steps(rows: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.einsum("ij,ij->i", rows[1:], rows[:-1]) / np.maximum(norms[1:] * norms[:-1], np.finfo(float).tiny)


def _steadiness(steps: np.ndarray, samples: int) -> float:
    """The autocorrelation, less how much more it varies from step to step than so few `samples` would make it."""
    by_chance = 2 * np.mean((1 - steps**2) ** 2) / samples
    return float(steps.mean() - _UNEVENNESS * (np.diff(steps).var() - by_chance))


def _levels(values: np.ndarray, fluctuation: float) -> float:
    """Columns that are regions mostly have a baseline each, far above their fluctuation, or have had it taken off."""
    variance = values.mean(axis=0).var()
    has_baselines = variance > 20 * (fluctuation + values.mean(axis=1).var())
    is_centred = variance < 0.01 * fluctuation / len(values)
    return _LEVELS if has_baselines or is_centred else 0.0


def _in_place(steps: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """By the lines' positions in the file, so that a missing region does not shift the rest."""
    placed = np.zeros(min(lines[-1], _MAX_SIDE), dtype=np.float32)
    is_inside = lines[:-1] < len(placed)
    placed[lines[:-1][is_inside]] = (steps - steps.mean())[is_inside]
    return placed


def _agreement(profiles: list[np.ndarray]) -> float:
    """The mean correlation between scans, which counts for less the fewer they are."""
    count, length = len(profiles), min(map(len, profiles))
    if count < 2:
        return 0.0
    stacked = np.array([profile[:length] for profile in profiles], dtype=float)
    units = stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-30)
    products = units @ units.T
    return float((products.sum() - products.trace()) / (count * (count + 1)))
