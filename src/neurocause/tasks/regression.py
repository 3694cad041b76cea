"""A number, such as a test's score. A row's one score is in standard deviations of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurocause.errors import InputError
from neurocause.tasks.task import Loss, OrderedTask, quantile_groups

_ROWS_FOR_THIRDS, _PER_FINE_STRATUM, _MAX_FINE_STRATA = 45, 10, 20
_TUBE = 0.1  # standard deviations of error that cost a support vector machine nothing


@dataclass(frozen=True)
class Regression(OrderedTask):
    """A numeric outcome.

    Parameters
    ----------
    values : (rows,) numbers
    limits : (float, float) or None
        The lowest and highest possible values, within which predictions and their intervals are kept.
    """

    values: np.ndarray
    limits: tuple[float, float] | None = None
    title = "a number"

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, dtype=float))
        if self.values.ndim != 1 or not np.isfinite(self.values).all():
            raise InputError("A numeric outcome needs one finite number in each row. Leave out the rows that lack it.")

    @property
    def width(self) -> int:
        return 1

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {"observed": self.values}

    @property
    def numbers(self) -> list[np.ndarray]:
        return [self.values, np.array(self.limits or ())]

    @cached_property
    def strata(self) -> np.ndarray:
        return quantile_groups(self.values, 3 if len(self) >= _ROWS_FOR_THIRDS else 2)

    @property
    def strata_names(self) -> list[str]:
        return ["low", "middle", "high"] if self.strata.max(initial=0) == 2 else ["low", "high"]

    @property
    def fine_strata(self) -> np.ndarray:
        return quantile_groups(self.values, int(np.clip(len(self) // _PER_FINE_STRATUM, 2, _MAX_FINE_STRATA)))

    @property
    def unit(self) -> float:
        """How much of the outcome a score of one stands for."""
        return float(self.values.std()) or 1.0

    @property
    def standardised(self) -> np.ndarray:
        """(rows, 1)."""
        return (self.values[:, None] - self.values.mean()) / self.unit

    def loss(self, weights: np.ndarray) -> Loss:
        return self._squares(weights, 0)

    def hinge(self, weights: np.ndarray) -> Loss:
        return self._squares(weights, _TUBE)

    def responses(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.standardised - offsets, np.ones_like(offsets)

    def _squares(self, weights: np.ndarray, tube: float) -> Loss:
        truth = self.standardised

        def squares(scores: np.ndarray) -> tuple[float, np.ndarray]:
            errors = scores - truth
            errors -= errors.clip(-tube, tube)
            return weights @ errors[:, 0] ** 2 / 2, weights[:, None] * errors

        return squares

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])
