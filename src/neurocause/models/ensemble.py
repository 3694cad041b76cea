"""A weighted sum of other classifiers' log odds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurocause.models.base import Classifier, Folds
from neurocause.models.calibration import Calibrations, has_part, input_combinations
from neurocause.models.targets import Targets

_MAX_COMBINATIONS = 2**8


@dataclass(eq=False, repr=False)
class Ensemble(Classifier):
    """Takes (rows, members, classes) log odds, NaN where a member lacks its input. Those that it is fitted to must
    come from when each row was held out.

    Parameters
    ----------
    members : tuple of str
        Names of pipelines; by default, those that the cohort allows.
    inner_folds, random_state : int
        The number and seed of the inner splits of the training rows.
    """

    members: tuple[str, ...] = ()
    inner_folds: Folds = 5
    random_state: int = 0

    def fit_members(self, X: np.ndarray, targets: Targets, combinations: np.ndarray | None = None) -> np.ndarray:
        """Fit to the log odds `X` and their `targets`. Returns the (rows, classes) log odds of the rows themselves.

        Each of the (combinations, members) masks in `combinations` is also weighed by itself, for rows that lack the
        other members. By default those are the `input_combinations`.
        """
        log_odds = self.fit_targets(X, targets)
        masks = input_combinations(has_part(X), _MAX_COMBINATIONS) if combinations is None else combinations
        views = (np.where(mask[:, None], X, np.nan) for mask in np.unique(masks, axis=0))
        self.calibrations_ = Calibrations.fit(X, views, targets)
        return log_odds

    def _fit(self, X: np.ndarray, targets: Targets) -> Iterator[np.ndarray]:
        yield X

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        return X
