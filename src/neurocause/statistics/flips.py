"""The values as they could have been, were they unrelated to the tested column: a wild bootstrap.

Each family's residuals flip their sign together and stay in their rows, so every group keeps its own variance. Beside
the tested column x, the level w of the compared rows is fitted again, and the other covariates are not. With s a
family's sign and e its residuals, the statistic is that of `sandwich.py`:

    b = Σ_f s x·e        c = Σ_f s w·e        var(b) = Σ_f (s x·e − b x·x − c x·w)² / (1 − h_f)
"""

import numpy as np

from neurocause.statistics.sandwich import MIN_VARIANCE, Regression, inflation

_NOTHING = 1e-6  # of residuals whose length is one


class Flips:
    """Of the (rows, columns) `residuals` of a `regression`. What sites differ by is kept, and is not flipped."""

    def __init__(self, regression: Regression, residuals: np.ndarray) -> None:
        x, w = regression.x[:, None], regression.level[:, None]
        families = regression.design.families[regression.rows[regression.family_starts]]

        def by_family(cells: np.ndarray) -> np.ndarray:
            sums = np.zeros((regression.design.families.max() + 1, cells.shape[1]))
            sums[families] = np.add.reduceat(cells, regression.family_starts)
            return sums

        kept = regression.site_means(residuals)
        free = residuals - kept
        # About a plain mean, the steadier group would take on the noise of the other, and the null's tail be too short.
        precisions = 1 / regression.variances(residuals)
        free -= w * (precisions * w * free).sum(axis=0) / np.maximum((precisions * w * w).sum(axis=0), MIN_VARIANCE)

        xx, xw, moving, fixed = by_family(x * x), by_family(x * w), by_family(x * free), by_family(x * kept)
        weights = inflation(xx, xw**2)
        crossed = weights * xx, weights * xw
        self._x, self._w = moving.astype(np.float32), by_family(w * free).astype(np.float32)
        self._crossed = np.array(crossed, dtype=np.float32)
        self._curvature = [float((weights * product).sum()) for product in (xx * xx, xx * xw, xw * xw)]
        self._total = (weights * (moving**2 + fixed**2)).sum(axis=0).astype(np.float32)[:, None]
        self._kept = None
        if np.abs(kept).max() > _NOTHING:
            shifts = [each.sum(axis=0) for each in (fixed, w * kept, crossed[0] * fixed, crossed[1] * fixed)]
            between = 2 * weights * fixed * moving
            self._kept = np.array(shifts, dtype=np.float32)[..., None], between.astype(np.float32)

    def squares(self, signs: np.ndarray) -> np.ndarray:
        """The (columns, draws) squared statistics, for (draws, families) `signs`."""
        sums = [each.T @ signs.T for each in (self._x, self._w, *(self._crossed * self._x))]
        total = self._total
        if self._kept is not None:
            shifts, between = self._kept
            sums = [own + shift for own, shift in zip(sums, shifts, strict=True)]
            total = total + between.T @ signs.T
        (b, c, with_b, with_c), (bb, bc, cc) = sums, self._curvature
        variances = total + b * (bb * b + 2 * (bc * c - with_b)) + c * (cc * c - 2 * with_c)
        return b * b / np.maximum(variances, MIN_VARIANCE, out=variances)
