"""Standardising features by the training rows."""

from dataclasses import dataclass

import numpy as np

_CLIP = 6.0


@dataclass(frozen=True)
class Scaling:
    """A missing value becomes the training mean, and no value lies more than six deviations from it."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, weights: np.ndarray, pooled: bool = False) -> "Scaling":
        """With `pooled`, all features share one spread, so that those which hardly vary stay small."""
        total, first, second = np.zeros((3, *values.shape[1:]))
        for row, weight in zip(values, weights, strict=True):
            total += weight * ~np.isnan(row)
            first += weight * np.nan_to_num(row).astype(np.float64)
        mean = first / np.maximum(total, 1e-12)
        for row, weight in zip(values, weights, strict=True):
            second += weight * np.nan_to_num(row - mean) ** 2
        variance = second / np.maximum(total, 1e-12)
        varies = variance > 1e-12 * np.maximum(mean**2, 1e-12)
        if not varies.any():
            return cls(mean * 0, variance * 0)
        spread = np.sqrt(np.full_like(variance, variance[varies].mean()) if pooled else variance)
        return cls(mean * varies, spread * varies)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A feature that did not vary in training is zero."""
        inverse = np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)
        scaled = (values - self.mean.astype(np.float32)) * inverse.astype(np.float32)
        return np.nan_to_num(scaled, copy=False).clip(-_CLIP, _CLIP)
