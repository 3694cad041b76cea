"""What every kind of outcome gives to the models and the folds."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

# From (rows, width) scores to their summed loss, and its gradient.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Task:
    """The outcome of some rows. A model gives each row `width` scores, and is fitted to their `loss`."""

    title: ClassVar[str]  # in a message
    classes: Sequence[Any] = ()  # only classes have any
    is_multiplicative: ClassVar[bool] = False  # whether a score is the logarithm of a factor on a rate

    @property
    def width(self) -> int:
        """How many scores a row gets."""
        raise NotImplementedError

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The (rows,) values, under their names in predictions.tsv."""
        raise NotImplementedError

    @property
    def numbers(self) -> list[np.ndarray]:
        """All of it that can change a fit."""
        raise NotImplementedError

    @property
    def strata(self) -> np.ndarray:
        """(rows,) a few large groups of like outcomes, numbered from the mildest. They stand in for classes wherever
        rows are split, or a gap or a scan's length is checked against the outcome."""
        raise NotImplementedError

    @property
    def strata_names(self) -> list[Any]:
        raise NotImplementedError

    @property
    def fine_strata(self) -> np.ndarray:
        """(rows,) smaller groups, which keep the folds of an evaluation alike."""
        return self.strata

    @property
    def codes(self) -> np.ndarray:
        """(rows, columns): the outcome as a design for a regression, with a constant in its span."""
        return np.column_stack([np.ones(len(self)), self.residuals])

    @property
    def residuals(self) -> np.ndarray:
        """(rows, width): how far each row lies from what a model that knows nothing would expect."""
        return -self.loss(np.ones(len(self)))(np.zeros((len(self), self.width)))[1]

    def loss(self, weights: np.ndarray) -> Loss:
        """The negative log likelihood under these (rows,) `weights`. A row with a weight of zero has no say."""
        raise NotImplementedError

    def hinge(self, weights: np.ndarray) -> Loss:
        """A support vector machine's squared loss, under these (rows,) `weights`."""
        raise NotImplementedError

    def __getitem__(self, rows: Any) -> Self:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


class OrderedTask(Task):
    """One whose outcome is an amount, so that a single score says how severe it is."""

    def responses(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, width) responses, and factors on the `weights`, for a model that sees each row by itself.

        The responses are what the (rows, width) `offsets` leave to explain.
        """
        raise NotImplementedError


def quantile_groups(values: np.ndarray, count: int) -> np.ndarray:
    """(rows,) up to `count` groups of nearly equal size, numbered from the lowest `values`. Ties stay together."""
    distinct, sizes = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(len(values), int)
    below = sizes.cumsum()[:-1] / len(values)
    cuts = np.unique(np.abs(below - np.arange(1, count)[:, None] / count).argmin(axis=1))
    return np.searchsorted(distinct[cuts], values)
