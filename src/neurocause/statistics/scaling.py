"""Standardising features by the training rows."""

from dataclasses import dataclass

import numpy as np

from neurocause.lazy_array import LazyArray

_CLIP = 6.0


@dataclass(frozen=True)
class Scaling:
    """A missing value becomes the training mean, and no value lies more than six deviations from it.

    `mean` and `spread` each have the shape of one row.
    """

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray | LazyArray, weights: np.ndarray, pooled: bool = False) -> "Scaling":
        """From (rows, ...) `values`, in which NaN is missing, and (rows,) `weights`.

        With `pooled`, all features share one spread, so that those which hardly vary stay small.
        """
        total, first, second = np.zeros((3, *values.shape[1:]))
        origin = None
        for row, weight in zip(values, weights, strict=True):
            # Sums about the first row lose no precision, and one pass is enough.
            origin = np.nan_to_num(row).astype(np.float64) if origin is None else origin
            step = row - origin
            gaps = np.isnan(step)
            step[gaps] = 0
            total += np.where(gaps, 0, weight)
            first += weight * step
            second += weight * step * step
        shift = first / np.maximum(total, 1e-12)
        mean, variance = shift + origin, np.maximum(second / np.maximum(total, 1e-12) - shift**2, 0)
        varies = variance > 1e-12 * np.maximum(mean**2, 1e-12)
        if not varies.any():
            return cls(*np.zeros((2, *mean.shape), dtype=np.float32))
        spread = np.sqrt(np.full_like(variance, variance[varies].mean()) if pooled else variance)
        return cls(np.where(varies, mean, 0).astype(np.float32), np.where(varies, spread, 0).astype(np.float32))

    def of_columns(self, columns: slice) -> "Scaling":
        """For these `columns` of the flattened features."""
        return Scaling(self.mean.ravel()[columns], self.spread.ravel()[columns])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Standardise the `values` of one row or of (rows, ...). A feature that did not vary in training is zero."""
        scaled = (values - self.mean) / np.where(self.spread > 0, self.spread, np.inf)
        scaled[np.isnan(scaled)] = 0
        return scaled.clip(-_CLIP, _CLIP, out=scaled)
