"""The simple references for records. (`voxels` is linear.py's logistic regression on a volume.)"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.errors import InputError
from neurocause.models.fields import Fields
from neurocause.models.linear import Logistic
from neurocause.models.targets import Targets


@dataclass(eq=False, repr=False)
class Clinical(Logistic):
    """Logistic regression on a data frame of fields.

    A gap is filled with the training mean and not flagged: which tests were skipped tells how a study
    was run, and often gives the diagnosis away.
    """

    def _fit(self, X: pd.DataFrame, targets: Targets) -> Iterator[np.ndarray]:
        self.fields_ = Fields.fit(_require_table(X), targets)
        return super()._fit(self._terms(X), targets)

    def _scores(self, X: pd.DataFrame, batched: bool = False) -> np.ndarray:
        return super()._scores(self._terms(X))

    def _terms(self, X: pd.DataFrame) -> np.ndarray:
        """With no usable field, everyone gets the classes' shares."""
        return self.fields_.linear_terms(_require_table(X)) if self.fields_.names else np.zeros((len(X), 1))


def _require_table(X: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise InputError("Clinical takes a data frame with named columns. For an array, use Logistic.")
    return X
