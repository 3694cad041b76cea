"""One coefficient of a linear model, with a standard error that allows for unequal variances and for families.

With x the tested column and e the values, both less what the covariates explain, and |x| = 1:

    b = x·e        var(b) = Σ_f (x_f · (e_f − b x_f))² / (1 − h_f)

The sum is over families, and h_f is a family's leverage along x_f. For unrelated people with one row each this is the
HC2 sandwich, so two groups give Welch's t. Two visits of each person give the paired t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurocause.statistics.design import Contrast, Design

MIN_FAMILIES = 3  # on each side of a contrast
_NOTHING = 1e-9  # relative to a column's size


class Regression:
    """A `contrast` of a `design`, among the rows that the mask `present` leaves.

    Its arrays are over `rows`, which are sorted by family, and are scaled so that a participant counts once.
    """

    def __init__(self, design: Design, contrast: Contrast, present: np.ndarray) -> None:
        self.design, self.present = design, present
        rows = np.flatnonzero(present & design.complete)
        if design.within:
            rows = rows[np.bincount(design.participants[rows])[design.participants[rows]] > 1]
        self.rows = rows = rows[np.lexsort((design.participants[rows], design.families[rows]))]
        self.is_testable = all(
            len(np.unique(design.families[rows[own[rows]]])) >= MIN_FAMILIES for own in contrast.sides
        )
        self.unexplained = 0.0
        if not self.is_testable:
            return
        self.family_starts, self.family_sizes = _runs(design.families[rows])
        self._first_visits, self._visits = _runs(design.participants[rows])
        self.root_weights = np.repeat(self._visits**-0.5, self._visits)
        nuisance = self._weighted(np.hstack([design.covariates[rows], contrast.others[rows]]))
        axes, sizes, _ = np.linalg.svd(nuisance, full_matrices=False)
        self._nuisance = axes[:, sizes > _NOTHING * len(rows)]
        tested = contrast.tested[rows, None]
        x, size = self.residuals(contrast.tested[:, None])
        self.x, self._x_size = x[:, 0], float(size[0])
        self.is_testable = self._x_size > 0 and self.freedom >= 1
        if self.is_testable:
            # The share of the tested column's variance that the covariates leave.
            self.unexplained = self._x_size**2 / float((self._weighted(tested - tested.mean()) ** 2).sum())

    @property
    def participants(self) -> int:
        return len(np.unique(self.design.participants[self.rows]))

    def residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the covariates leave of (all rows, columns) `values`: at length one, and the lengths, which may be 0."""
        own = values[self.rows].astype(float)
        weighted = self._weighted(own)
        left = weighted - self._nuisance @ (self._nuisance.T @ weighted)
        sizes = np.linalg.norm(left, axis=0)
        sizes[sizes <= _NOTHING * np.linalg.norm(own, axis=0)] = 0
        return np.divide(left, sizes, out=np.zeros_like(left), where=sizes > 0), sizes

    def effects(self, residuals: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (columns,) coefficients and their standard errors, from what `residuals` returned."""
        slopes, variances = self._observed.fit(residuals)
        scale = np.where(sizes > 0, sizes / self._x_size, np.nan)
        return slopes[0] * scale, np.sqrt(variances[0]) * scale

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom of the standard error, were the variances equal."""
        spare = len(self.rows) - self._nuisance.shape[1] - 1 - (len(self._visits) if self.design.within else 0)
        return min(spare, 1 / float(self._observed.constant[0, 0]))

    def sandwich(self, columns: np.ndarray) -> "Sandwich":
        """For (draws, rows) `columns`, each in place of the tested one, at their own precision."""
        nuisance, (first, second) = self._nuisance.astype(columns.dtype), self._pairs
        x = columns - (columns @ nuisance) @ nuisance.T
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), _NOTHING)
        products = x[:, first] * x[:, second]
        products[:, first != second] *= 2
        pair_counts = self.family_sizes * (self.family_sizes + 1) // 2
        hat = (nuisance[first] * nuisance[second]).sum(axis=1)
        shares = np.add.reduceat(x**2, self.family_starts, axis=1)
        by_nuisance = np.add.reduceat(products * hat, pair_counts.cumsum() - pair_counts, axis=1)
        inflation = 1 / np.maximum(1 - shares - by_nuisance / np.maximum(shares, _NOTHING**2), 1e-4)
        return Sandwich(
            x,
            products * np.repeat(inflation, pair_counts, axis=1),
            2 * x * np.repeat(inflation * shares, self.family_sizes, axis=1),
            (inflation * shares**2).sum(axis=1, keepdims=True),
            self._pairs,
        )

    @cached_property
    def _observed(self) -> "Sandwich":
        return self.sandwich(self.x[None])

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row with itself, and with the later rows of its family."""
        positions = np.arange(len(self.rows))
        partners = np.repeat(self.family_starts + self.family_sizes, self.family_sizes) - positions
        first = np.repeat(positions, partners)
        return first, first + np.arange(len(first)) - np.repeat(partners.cumsum() - partners, partners)

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        if self.design.within:
            means = np.add.reduceat(values, self._first_visits) / self._visits[:, None]
            values = values - np.repeat(means, self._visits, axis=0)
        return values * self.root_weights[:, None]


@dataclass(frozen=True)
class Sandwich:
    """var(b) multiplied out in powers of b, so that many tested columns meet many values in three matrix products.

    Each array has a row per tested column. `quadratic` has a column for each of the `pairs` of rows.
    """

    x: np.ndarray
    quadratic: np.ndarray
    linear: np.ndarray
    constant: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]

    def fit(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (draws, columns) slopes of (rows, columns) `residuals`, and their variances."""
        slopes = self.x @ residuals
        variances = self.constant * slopes
        variances -= self.linear @ residuals
        variances *= slopes
        variances += self.quadratic @ (residuals[self.pairs[0]] * residuals[self.pairs[1]])
        return slopes, np.maximum(variances, 1e-14, out=variances)


def _runs(sorted_numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal numbers starts, and its length."""
    starts = np.flatnonzero(np.diff(sorted_numbers, prepend=-1))
    return starts, np.diff(starts, append=len(sorted_numbers))
