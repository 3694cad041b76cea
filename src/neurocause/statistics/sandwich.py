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
MIN_VARIANCE = 1e-14  # of values whose length is one
_NOTHING = 1e-9  # relative to a column's size


class Regression:
    """A `contrast` of a `design`, among the rows that the mask `present` leaves.

    Its arrays are over `rows`, which are sorted by family, and are scaled so that a participant counts once.
    """

    def __init__(self, design: Design, contrast: Contrast, present: np.ndarray) -> None:
        self.design, self.present, self._contrast = design, present, contrast
        rows = np.flatnonzero(present & design.complete)
        if design.within:
            rows = rows[np.bincount(design.participants[rows])[design.participants[rows]] > 1]
        self.rows = rows = rows[np.lexsort((design.participants[rows], design.families[rows]))]
        self.is_testable = all(
            len(np.unique(design.families[rows[own[rows]]])) >= MIN_FAMILIES for own in contrast.sides
        )
        if not self.is_testable:
            return
        self.family_starts, self.family_sizes = _runs(design.families[rows])
        self._first_visits, self._visits = _runs(design.participants[rows])
        self.root_weights = np.repeat(self._visits**-0.5, self._visits)
        nuisance = self._weighted(np.hstack([design.covariates[rows], contrast.others[rows]]))
        self._nuisance = _axes(nuisance)
        x, size = self.residuals(contrast.tested[:, None])
        self.x, self._x_size = x[:, 0], float(size[0])
        self.is_testable = self._x_size > 0 and self._freedom(np.ones((len(rows), 1)))[0] >= 1

    @property
    def unexplained(self) -> float:
        """The share of the tested column's variance that the covariates leave. What other groups take is not theirs."""
        if not self.is_testable:
            return 0.0
        others = self._contrast.others[self.rows]
        axes = _axes(self._weighted(np.column_stack([np.ones(len(others)), others])))
        tested = self._weighted(self._contrast.tested[self.rows, None])
        return self._x_size**2 / float(((tested - axes @ (axes.T @ tested)) ** 2).sum())

    @cached_property
    def level(self) -> np.ndarray:
        """(rows,): a constant over the compared rows, at length one. Within participants, it may be all zero."""
        level = self._weighted(np.any(self._contrast.sides, axis=0)[self.rows, None].astype(float))[:, 0]
        return level / max(float(np.linalg.norm(level)), _NOTHING)

    @cached_property
    def sites(self) -> np.ndarray:
        """(rows,) numbers. A participant who is compared with themselves is not compared across sites."""
        if self.design.within:
            return np.zeros(len(self.rows), dtype=int)
        return np.unique(self.design.sites[self.rows], return_inverse=True)[1]

    def site_means(self, residuals: np.ndarray) -> np.ndarray:
        """The part of (rows, columns) `residuals` that is each site's mean. It is zero if sites are a covariate."""
        members = (self.sites[:, None] == np.arange(self.sites.max() + 1)) * self.root_weights[:, None]
        members /= np.linalg.norm(members, axis=0)
        return members @ (members.T @ residuals)

    def variances(self, residuals: np.ndarray) -> np.ndarray:
        """(rows, columns): the variance about the fit of each row's group. A score, or a design within, has one."""
        if self.design.within or not self.design.groups:
            return np.ones(residuals.shape)
        groups = np.unique(self.design.by[self.rows], return_inverse=True)[1]
        members = groups == np.arange(groups.max() + 1)[:, None]
        squares = members @ (residuals - np.outer(self.x, self.x @ residuals)) ** 2
        spare = np.maximum(members @ self.root_weights**2 - 1, 1)
        return np.maximum(squares / spare[:, None], MIN_VARIANCE)[groups]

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

    def freedom(self, residuals: np.ndarray) -> np.ndarray:
        """Satterthwaite's (columns,) degrees of freedom of the standard errors. Two groups alone give Welch's."""
        return self._freedom(self.variances(residuals))

    def _freedom(self, variances: np.ndarray) -> np.ndarray:
        spare = len(self.rows) - self._nuisance.shape[1] - 1 - (len(self._visits) if self.design.within else 0)
        parts = np.add.reduceat(self.x[:, None] ** 2 * variances, self.family_starts)
        return np.minimum(spare, parts.sum(axis=0) ** 2 / (self._observed.weights[0] @ parts**2))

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
        weights = inflation(shares, by_nuisance)
        return Sandwich(
            x,
            products * np.repeat(weights, pair_counts, axis=1),
            2 * x * np.repeat(weights * shares, self.family_sizes, axis=1),
            (weights * shares**2).sum(axis=1, keepdims=True),
            weights,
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

    Each array has a row per tested column. `quadratic` has a column for each of the `pairs` of rows, and `weights`
    for each family.
    """

    x: np.ndarray
    quadratic: np.ndarray
    linear: np.ndarray
    constant: np.ndarray
    weights: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]

    def fit(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (draws, columns) slopes of (rows, columns) `residuals`, and their variances."""
        slopes = self.x @ residuals
        variances = self.constant * slopes
        variances -= self.linear @ residuals
        variances *= slopes
        variances += self.quadratic @ (residuals[self.pairs[0]] * residuals[self.pairs[1]])
        return slopes, np.maximum(variances, MIN_VARIANCE, out=variances)


def inflation(shares: np.ndarray, by_nuisance: np.ndarray) -> np.ndarray:
    """1 / (1 − h_f), from each family's x_f·x_f and the squared length of x_f along the other columns."""
    return 1 / np.maximum(1 - shares - by_nuisance / np.maximum(shares, _NOTHING**2), 1e-4)


def _axes(columns: np.ndarray) -> np.ndarray:
    """Orthonormal ones that span the `columns`."""
    axes, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return axes[:, sizes > _NOTHING * len(columns)]


def _runs(sorted_numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal numbers starts, and its length."""
    starts = np.flatnonzero(np.diff(sorted_numbers, prepend=-1))
    return starts, np.diff(starts, append=len(sorted_numbers))
